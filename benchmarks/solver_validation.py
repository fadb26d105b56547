"""Checks the immersed-boundary solver against closed forms, published values and a body-fitted solver.

    python -m benchmarks.solver_validation [CHECK ...] [--foil-data FOLDER]

Prints a Markdown table, and exits with 1 if a target is missed. Simulations go through the cache.
"""

import argparse
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.flow.cases import FOIL
from app.geometry import Body
from app.physics.exact import StokesCylinder, TaylorVortex
from app.simulation.grid import Axis, Grid
from app.simulation.jobs import cached_simulation
from app.simulation.plan import plan_simulation
from app.simulation.settings import SimulationSettings
from app.simulation.solver import Solver


class Row(NamedTuple):
    check: str
    measured: str
    target: str = ""
    met: bool = True


def vortex() -> Iterator[Row]:
    exact = TaylorVortex(0.005, radius=0.25, centre=(-0.5, -0.2), stream=(1.0, 0.4))
    errors = []
    for cells in (64, 128, 256):
        axis = Axis(0.8 * np.sinh(np.linspace(-2.2, 2.2, cells + 1)))
        grid = Grid((axis, axis))
        nodes = [np.meshgrid(*grid.nodes(component)) for component in (0, 1, None)]
        initial = [exact.fields(0.0, *nodes[c])[c] - exact.stream[c] for c in (0, 1)]
        (last,) = deque(Solver(grid, [], exact.viscosity, exact.stream, (0.0, 1.0)).steps(initial), maxlen=1)
        u = exact.fields(last.t, *nodes[0])[0] - exact.stream[0]
        p = exact.fields(last.middle, *nodes[2])[2]
        pressure = last.field(None)
        errors.append([relative_error(last.field(0), u), relative_error(pressure - pressure[0, 0], p)])
    for name, error in zip(("velocity", "pressure"), np.transpose(errors), strict=True):
        order = np.log2(error[-2] / error[-1])
        listed = ", ".join(f"{e:.2%}" for e in error)
        check = f"Taylor vortex, {name}: error on 64, 128, 256 stretched cells a side"
        yield Row(check, f"{listed}; order {order:.2f}", "order 2", order > 1.8)


def stokes() -> Iterator[Row]:
    exact = StokesCylinder(viscosity=0.02, diameter=1.0, amplitude=0.01, frequency=1.0)
    surge = {"amplitude": exact.amplitude, "frequency": exact.frequency}
    body = Body(shape="circle", diameter=exact.diameter, surge=surge)
    errors = []
    for resolution in (24, 48):
        settings = SimulationSettings(stream=(0, 0), resolution=resolution, spin_up=3, duration=1, frames=5)
        folder = cached_simulation(plan_simulation([body], exact.viscosity, settings=settings))
        forces, truth = read_csv(folder / "forces.csv"), np.load(folder / "truth.npz")
        u, _, p = exact.fields(truth["t"], truth["x"], truth["y"])
        _, instant, counts = np.unique(truth["t"], return_inverse=True, return_counts=True)
        even = counts[instant] ** -0.5  # the middle instant has more points than the others
        pairs = [(forces["fx"], exact.force(forces["t"]))]
        pairs += [(even * truth["u"], even * u), (even * truth["p"], even * p)]
        errors.append([relative_error(*pair) for pair in pairs])
    for name, (coarse, fine) in zip(("force", "velocity", "pressure"), np.transpose(errors), strict=True):
        check = f"Stokes' oscillating cylinder, {name}: error at resolution 24, 48"
        yield Row(check, f"{coarse:.1%}, {fine:.1%}")


def cylinder() -> Iterator[Row]:
    """The published values and their source are listed in docs/simulation.md."""
    body = Body(shape="circle", diameter=1.0)
    settings = SimulationSettings(stream=(1, 0), duration=20)
    steady = read_csv(cached_simulation(plan_simulation([body], 1 / 40, settings=settings)) / "forces.csv")
    yield near("Cylinder, Re 40: drag coefficient", steady["cd"].mean(), 1.52)
    shedding = read_csv(cached_simulation(plan_simulation([body], 1 / 100, settings=settings)) / "forces.csv")
    t, lift = shedding["t"], shedding["cl"]
    rises = np.flatnonzero((lift[:-1] < 0) & (lift[1:] >= 0))
    crossings = t[rises] - lift[rises] * np.diff(t)[rises] / np.diff(lift)[rises]
    yield near("Cylinder, Re 100: mean drag coefficient", shedding["cd"][rises[0] : rises[-1]].mean(), 1.33)
    yield near("Cylinder, Re 100: Strouhal number", 1 / np.diff(crossings).mean(), 0.165)
    yield Row("Cylinder, Re 100: lift amplitude", f"{np.ptp(lift) / 2:.3f}, against 0.332")


def foil(reference: Path) -> Iterator[Row]:
    folder = cached_simulation(FOIL.simulation_plan())
    for file, span, column, name, limit in (
        ("forces-from-rest.csv", "first two periods", "cl", "lift", 0.03),
        ("forces-from-rest.csv", "first two periods", "cd", "drag", 0.15),
        ("forces.csv", "recorded periods", "cl", "lift", 0.08),
    ):
        ours, theirs = read_csv(folder / file), read_csv(reference / file)
        theirs = theirs[theirs["t"] <= 2]
        error = relative_error(np.interp(theirs["t"], ours["t"], ours[column]), theirs[column])
        yield Row(f"Plunging foil, {span}: error in {name}", f"{error:.1%}", f"{limit:.0%}", error <= limit)
    drag, expected = (read_csv(source / "forces.csv")["cd"].mean() for source in (folder, reference))
    yield Row(
        "Plunging foil: mean drag coefficient", f"{drag:.3f}, against {expected:.3f}", "thrust", drag < 0
    )


def near(check: str, measured: float, published: float) -> Row:
    error = measured / published - 1
    return Row(check, f"{measured:.4g} ({error:+.1%})", f"{published} ± 3%", abs(error) <= 0.03)


def relative_error(values: Array, expected: Array) -> float:
    return float(np.linalg.norm(values - expected) / np.linalg.norm(expected))


def read_csv(path: Path) -> Array:
    return np.genfromtxt(path, delimiter=",", names=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help="vortex, stokes, cylinder or foil; default: all")
    parser.add_argument("--foil-data", type=Path, help="the forces of the body-fitted foil simulation")
    arguments = parser.parse_args()
    checks = {"vortex": vortex(), "stokes": stokes(), "cylinder": cylinder()}
    if arguments.foil_data:
        checks["foil"] = foil(arguments.foil_data)
    if set(arguments.checks) - set(checks):
        parser.error(f"choose from {', '.join(checks)}; foil needs --foil-data")
    print("| Check | Measured | Target |\n|---|---|---|")
    missed = False
    for name in arguments.checks or checks:
        for row in checks[name]:
            print(
                f"| {row.check} | {row.measured} | {row.target}{'' if row.met else ' (missed)'} |", flush=True
            )
            missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
