"""Particle tracks in two three-dimensional flows that have no body and a known pressure.

python -m benchmarks.volume_flows FLOW FOLDER [--particles N] [--noise FRACTION] [--seed N]

The folder receives `tracks.npz` (flat id, t, x, y, z, u, v, w) and `truth.npz` (flat t, x, y, z, u, v, w, p
at other random places). The density is 1. The noise is Gaussian, as a fraction of the velocity's deviation
in one component. It spares the positions.
"""

import argparse
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy import fft, ndimage

from app.arrays import Array
from app.physics.exact import Beltrami

FRAMES = 21
TRUTH_POINTS = 4_000  # at each frame

BELTRAMI = Beltrami(viscosity=0.02, wavenumber=4.0, stream=(1.0, 0.5, 0.25))
BELTRAMI_SIDE = 2.0  # 1.27 wavelengths, so that the view is not periodic
BELTRAMI_INTERVAL = 0.02

# The stages of the stirring, as nodes along the box's side of 2 pi, and steps. The coarse grid is quick, but
# on it the particles' acceleration misses the momentum balance by 9%, so the record is made on the fine one.
STAGES = ((64, 270), (96, 30))
TURBULENT_VISCOSITY = 0.012
POWER = 0.1  # that stirs a unit mass, and hence the dissipation
STEP = 0.025  # half the frame interval, because a Runge-Kutta step of the particles needs the midpoint
TURBULENT_SIDE = 3.0

Field = Callable[[float, Array], Array]  # from a time and places (n, 3) to values


class SpectralBox:
    """The Navier-Stokes equations in a periodic box of side 2 pi, dealiased by the two-thirds rule.

    A state holds the velocity's Fourier coefficients. Single precision halves the time, and its rounding
    is far below any error that the benchmark measures.
    """

    def __init__(self, nodes: int, viscosity: float) -> None:
        self.nodes, self.viscosity, self.cutoff = nodes, viscosity, nodes / 3
        whole, half = fft.fftfreq(nodes, 1 / nodes), fft.rfftfreq(nodes, 1 / nodes)
        self.k = np.array(np.meshgrid(whole, whole, half, indexing="ij"), dtype=np.float32)
        self.squared = np.sum(self.k**2, axis=0)
        self.inverse = 1 / np.maximum(self.squared, 1)
        self.kept = self.squared < self.cutoff**2

    def to_modes(self, values: Array) -> Array:
        return fft.rfftn(values.astype(np.float32, copy=False), axes=(-3, -2, -1), norm="forward")

    def to_nodes(self, modes: Array) -> Array:
        return fft.irfftn(modes, axes=(-3, -2, -1), norm="forward")

    def solenoidal(self, modes: Array) -> Array:
        return self.kept * (modes - self.k * (np.sum(self.k * modes, axis=0) * self.inverse))

    def energies(self, state: Array) -> Array:
        """Of each mode. Those with a positive third wavenumber stand for their conjugates too."""
        return np.sum(np.abs(state) ** 2, axis=0) * np.where(self.k[2] > 0, 1, 0.5)

    def rate(self, state: Array) -> Array:
        """The acceleration at a fixed place, less its viscous part."""
        vorticity = self.to_nodes(1j * cross(self.k, state))
        return self.solenoidal(self.to_modes(cross(self.to_nodes(state), vorticity)))

    def advance(self, state: Array, step: float) -> Array:
        """One Runge-Kutta step of fourth order, in which the viscous decay is exact."""
        decay = np.exp(-self.viscosity * self.squared * step / 2)
        first = self.rate(state)
        second = self.rate(decay * (state + step / 2 * first))
        third = self.rate(decay * state + step / 2 * second)
        fourth = self.rate(decay * (decay * state + step * third))
        return decay * (decay * (state + step / 6 * first) + step / 3 * (second + third)) + step / 6 * fourth

    def pressure(self, state: Array) -> Array:
        """At the nodes. It keeps the modes that the cutoff keeps, so it balances the computed flow."""
        velocity = self.to_nodes(state)
        stresses = self.to_modes(velocity[:, None] * velocity)
        return self.to_nodes(-np.sum(self.k[:, None] * self.k * stresses, (0, 1)) * self.inverse * self.kept)

    def scales(self, state: Array) -> dict[str, float]:
        energies = self.energies(state)
        variance, dissipation = 2 / 3 * energies.sum(), 2 * self.viscosity * np.sum(self.squared * energies)
        kolmogorov = (self.viscosity**3 / dissipation) ** 0.25
        return {
            "deviation": np.sqrt(variance),
            "integral scale": np.pi / 2 * np.sum(energies * np.sqrt(self.inverse)) / variance,
            "Kolmogorov length": kolmogorov,
            "Kolmogorov time": np.sqrt(self.viscosity / dissipation),
            "Re_lambda": variance * np.sqrt(15 / (self.viscosity * dissipation)),
            "kmax eta": self.cutoff * kolmogorov,
        }


def cross(a: Array, b: Array) -> Array:
    """Along the first axis, where `np.cross` is several times slower."""
    return np.stack([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)])


@lru_cache(maxsize=1)
def stirred(seed: int) -> tuple[SpectralBox, Array]:
    """Random eddies, fed at the largest scales for some three turnovers, so that a cascade develops."""
    box = SpectralBox(STAGES[0][0], TURBULENT_VISCOSITY)
    white = box.to_modes(np.random.default_rng(seed).normal(size=(3, *[box.nodes] * 3)))
    state = box.solenoidal(white * (box.squared > 0) * box.inverse * np.exp(-box.squared / 50))
    # This is about the energy that the stirring sustains, which shortens the transient.
    state *= np.sqrt(2.2 * POWER ** (2 / 3) / box.energies(state).sum())
    for nodes, steps in STAGES:
        wavenumbers, modes = box.k[:, box.kept].astype(int), state[:, box.kept]
        box = SpectralBox(nodes, TURBULENT_VISCOSITY)
        state, large = np.zeros(box.k.shape, np.complex64), box.squared < 2.5**2
        state[:, *wavenumbers] = modes
        for _ in range(steps):
            state[:, large] *= np.sqrt(1 + POWER * STEP / box.energies(state)[large].sum())
            state = box.advance(state, STEP)
    return box, state


def interpolator(values: Array) -> Callable[[Array], Array]:
    """Periodic quintic splines through fields (count, nodes, nodes, nodes) of the box."""
    splines = [ndimage.spline_filter(field, 5, np.float32, "grid-wrap") for field in values]

    def at(places: Array) -> Array:
        indices = places.T * values.shape[-1] / (2 * np.pi)
        return np.column_stack(
            [
                ndimage.map_coordinates(each, indices, float, 5, "grid-wrap", prefilter=False)
                for each in splines
            ]
        )

    return at


def advected(velocity: Field, t: float, places: Array, interval: float) -> Array:
    first = velocity(t, places)
    second = velocity(t + interval / 2, places + interval / 2 * first)
    third = velocity(t + interval / 2, places + interval / 2 * second)
    fourth = velocity(t + interval, places + interval * third)
    return places + interval / 6 * (first + 2 * second + 2 * third + fourth)


def record(
    folder: Path,
    velocity: Field,
    pressure: Field,
    side: float,
    interval: float,
    particles: int,
    noise: float,
    seed: int,
) -> None:
    """Writes what is seen in the cube from 0 to `side`."""
    random = np.random.default_rng(seed)

    def in_view(places: Array) -> Array:
        return np.all((places >= 0) & (places <= side), axis=1)

    places, ids, issued = random.uniform(0, side, (particles, 3)), np.arange(particles), particles
    tracks, truth = [], []
    for t in interval * np.arange(FRAMES):
        seen, probes = velocity(t, places), random.uniform(0, side, (TRUTH_POINTS, 3))
        tracks.append(np.column_stack([ids, np.full(len(ids), t), places, seen]))
        truth.append(
            np.column_stack([np.full(TRUTH_POINTS, t), probes, velocity(t, probes), pressure(t, probes)])
        )
        if len(tracks) == FRAMES:
            break
        # Newcomers drift in from a shell that is seeded as densely as the view, which keeps the view uniform.
        reach = 1.5 * interval * np.abs(seen).max()
        shell = random.uniform(-reach, side + reach, (round(particles * (1 + 2 * reach / side) ** 3), 3))
        places = advected(velocity, t, np.vstack([places, shell[~in_view(shell)]]), interval)
        visible = in_view(places)
        entered = np.count_nonzero(visible[len(ids) :])
        ids = np.r_[ids[visible[: len(ids)]], issued + np.arange(entered)]
        places, issued = places[visible], issued + entered
    ids, *columns = (table := np.vstack(tracks)).T
    table[:, 5:] += random.normal(0, noise * np.sqrt(table[:, 5:].var(axis=0).mean()), (len(table), 3))
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "tracks.npz", id=ids.astype(int), **dict(zip("txyzuvw", columns, strict=True)))
    np.savez(folder / "truth.npz", **dict(zip("txyzuvwp", np.vstack(truth).T, strict=True)))


def beltrami(folder: Path, particles: int = 5_000, noise: float = 0.0, seed: int = 0) -> float:
    """Writes the exact flow, and returns its viscosity."""

    def velocity(t: float, places: Array) -> Array:
        return np.column_stack(BELTRAMI.fields(t, *places.T)[:3])

    def pressure(t: float, places: Array) -> Array:
        return BELTRAMI.fields(t, *places.T)[3]

    record(folder, velocity, pressure, BELTRAMI_SIDE, BELTRAMI_INTERVAL, particles, noise, seed)
    return BELTRAMI.viscosity


def turbulence(folder: Path, particles: int = 5_000, noise: float = 0.0, seed: int = 0) -> float:
    """Writes part of a box of isotropic turbulence, and returns its viscosity.

    The stirring stops before the first frame, since no method could know that force from the tracks.
    """
    box, state = stirred(seed)
    velocities, pressures = [], []
    for step in range(2 * FRAMES - 1):
        velocities.append(interpolator(box.to_nodes(state)))
        if step % 2 == 0:
            pressures.append(interpolator(box.pressure(state)[None]))
        state = box.advance(state, STEP)

    def velocity(t: float, places: Array) -> Array:
        return velocities[round(t / STEP)](places)

    def pressure(t: float, places: Array) -> Array:
        return pressures[round(t / (2 * STEP))](places)

    record(folder, velocity, pressure, TURBULENT_SIDE, 2 * STEP, particles, noise, seed)
    return box.viscosity


FLOWS = {"beltrami": beltrami, "turbulence": turbulence}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flow", choices=FLOWS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--particles", type=int, default=5_000)
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    viscosity = FLOWS[options.flow](options.folder, options.particles, options.noise, options.seed)
    print(f"viscosity {viscosity}")
    if options.flow == "turbulence":
        box, state = stirred(options.seed)
        print(", ".join(f"{name} {value:.3g}" for name, value in box.scales(state).items()))
