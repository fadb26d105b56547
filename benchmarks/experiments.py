"""Wall pressure from turbulent means, by whole commands with their defaults, beside finite differences.

python -m benchmarks.experiments JOB... --data FOLDER --out FOLDER

`--data` holds `hump/`, `curved-step/` and `bump-piv/`. The error is the RMS of Cp along the wall.
One constant is removed, except on the airfoil, whose Cp is against the free stream. The baseline
differentiates the same vectors and stresses on a grid and integrates by least squares, with its smoothing
chosen against the truth.
"""

import argparse
import time
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tomli_w
from scipy import ndimage, sparse
from scipy.interpolate import griddata
from scipy.sparse.linalg import spsolve
from scipy.spatial import Delaunay, KDTree

import app
from app.arrays import Array
from app.data import Observations
from app.data.stencils import Grid
from app.flow.flow import Flow
from app.geometry import inside_any, wall_distance
from app.geometry.space import lattice, norm, points_at
from app.physics.exact import JoukowskiAirfoil

from .measure import job_parser, measure
from .pressure_poisson import integrator

JOBS = ("hump-near", "hump-far", "hump-profiles", "curved-step", "bump-piv", "joukowski")
HUMP_FILES = {
    "hump-near": "piv-near.csv",
    "hump-far": "piv-far.csv",
    "hump-profiles": "measured-profiles.dat",
}
SMOOTHING = (0, 0.5, 1, 1.5, 2, 3)  # Gaussian widths, in cells
MARGINS = (0, 1, 2)  # cells next to the wall that the integral avoids
RASTER = (400, 150)  # rows and columns, for vectors that lie on no grid


class Experiment(NamedTuple):
    vectors: Path
    settings: dict[str, Any]
    truth: pd.DataFrame | None  # x, y and cp on the first wall
    field: Path | None = None  # the true pressure in the fluid


def experiment(job: str, data: Path, out: Path) -> Experiment:
    def tables(folder: str, viscosity: float, speed: float = 1.0, density: float = 1.0) -> dict[str, Any]:
        fluid = {"viscosity": viscosity, "density": density}
        wall = {"file": str((data / folder / "wall.csv").resolve())}
        return {"fluid": fluid, "reference": {"velocity": speed, "length": 1.0}, "wall": [wall]}

    if job == "joukowski":
        return joukowski(out)
    if job == "bump-piv":
        return Experiment(data / job / "mean.csv", tables(job, 1.5e-5, 34.7, 1.2), None)
    if job == "curved-step":
        settings = tables(job, 1 / 13_700)
        settings["wall"].append({"vertices": [[-8.0, 9.52], [16.0, 9.52]]})
        on_wall = pd.read_csv(data / job / "wall-pressure.csv")
        return Experiment(data / job / "mean.csv", settings, on_wall, data / job / "truth.csv")
    truth = pd.read_csv(data / "hump" / "wall-pressure.csv")
    if job == "hump-profiles":
        taps = pd.read_csv(data / "hump" / "measured-taps.dat", sep=r"\s+", skiprows=4, names=["x", "cp"])
        truth = taps[taps["x"].between(0.65, 1.3)].assign(
            y=lambda taps: np.interp(taps["x"], truth["x"], truth["y"])
        )
    return Experiment(data / "hump" / HUMP_FILES[job], tables("hump", 1 / 936_000), truth)


def joukowski(out: Path) -> Experiment:
    """The vectors lie 1.5% of a chord apart and have 0.5% of noise. The stream's speed is not stated."""
    airfoil = JoukowskiAirfoil()
    x, y = lattice([np.arange(-1, 1.2, 0.015), np.arange(-0.6, 0.6, 0.015)]).T
    u, v = airfoil.fields(0, x, y)[:2] + np.random.default_rng(0).normal(0, 0.005, (2, len(x)))
    pd.DataFrame({"x": x, "y": y, "u": u, "v": v}).to_csv(out / "joukowski.csv", index=False)
    field = pd.DataFrame({"x": x, "y": y, "p": airfoil.fields(0, x, y)[2]}).dropna()
    field.to_csv(field_file := out / "joukowski-truth.csv", index=False)
    outline = airfoil.outline()
    truth = pd.DataFrame(outline, columns=["x", "y"]).assign(cp=2 * airfoil.fields(0, *outline.T)[2])
    body = {"shape": "polygon", "vertices": outline.tolist()}
    return Experiment(
        out / "joukowski.csv", {"fluid": {"viscosity": 1e-6}, "body": [body]}, truth, field_file
    )


def gridded(flow: Flow) -> tuple[list[Array], dict[str, Array], Array]:
    """The axes t, y and x; each quantity as an image with its gaps filled; and where it was measured."""
    data = flow.observations
    if grid := Grid.of(data.places):
        x, y, images = grid.x, grid.y, grid.image(data.values)
    else:
        x, y = (
            np.linspace(*ends, count) for ends, count in zip(data.bounds.T[1:], RASTER[::-1], strict=True)
        )
        values = griddata(data.places, data.values, lattice([x, y]))
        values[inside_any(flow.walls, points_at(0.0, lattice([x, y])))] = np.nan
        images = values.T.reshape(-1, len(y), len(x))
    measured = np.isfinite(images).all(axis=0)
    rows, columns = ndimage.distance_transform_edt(~measured, return_distances=False, return_indices=True)
    return [data.times, y, x], dict(zip(data.names, images[:, rows, columns], strict=True)), measured


def finite_differences(flow: Flow, truth: pd.DataFrame) -> tuple[float, float]:
    """The least error of the baseline, and the seconds that one solve takes."""
    started = time.perf_counter()
    axes, images, measured = gridded(flow)
    _, y, x = axes
    errors, seconds = [], 0.0
    for margin in MARGINS:
        trusted = ndimage.distance_transform_edt(measured) > margin
        integrate = integrator(axes, trusted)
        nearest = KDTree(lattice([x, y])[trusted.ravel()]).query(truth[["x", "y"]])[1]
        for width, to_wall in product(SMOOTHING, (0, 1)):
            f = {
                name: ndimage.gaussian_filter(images.get(name, 0 * images["u"]), width, mode="nearest")
                for name in ("u", "v", "uu", "vv", "uv")
            }
            along_y, along_x = (
                {name: np.gradient(f[name], line, axis=axis) for name in f}
                for axis, line in enumerate((y, x))
            )
            gradient = [
                flow.equations.viscosity
                * (np.gradient(along_x[name], x, axis=1) + np.gradient(along_y[name], y, axis=0))
                - f["u"] * along_x[name]
                - f["v"] * along_y[name]
                - along_x[first]
                - along_y[second]
                for name, first, second in (("u", "uu", "uv"), ("v", "uv", "vv"))
            ]
            # The wall takes the nearest node's pressure, with or without that node's normal stress.
            pressure = flow.equations.density * (integrate(np.array(gradient)) + to_wall * f["vv"])
            errors.append(np.std(pressure[trusted][nearest] / flow.dynamic_pressure - truth["cp"]))
            seconds = seconds or time.perf_counter() - started
    return min(errors), seconds


def on_the_mesh(flow: Flow, truth: pd.DataFrame) -> tuple[float, float]:
    """The same baseline on the vectors' own places, which keeps the fine cells of a stretched mesh."""
    data, started = flow.observations, time.perf_counter()
    velocity, along_x, along_y = (
        Observations(
            data.points, np.column_stack([data[name] for name in pair]), space=data.space
        ).sampling.gradients()
        for pair in (("u", "v"), ("uu", "uv"), ("uv", "vv"))
    )
    # The integral is taken of p + vv, which barely changes across a boundary layer.
    gradient = (
        -np.einsum("nij,nj->ni", velocity, data.velocity) - along_x[..., 0] - along_y[..., 1] + along_y[:, 1]
    )
    corners = Delaunay(data.places).simplices
    starts, ends = corners.ravel(), np.roll(corners, 1, axis=1).ravel()
    steps, identity = data.places[ends] - data.places[starts], sparse.identity(len(data), format="csr")
    rises = np.sum(np.nan_to_num(gradient[starts] + gradient[ends]) * steps, axis=1) / 2
    differences, errors = identity[ends] - identity[starts], []
    heights, seconds = wall_distance(flow.walls, data.points) / data.spacing, 0.0
    for margin, power in product((0, 0.5, 1, 2), (0, 1, 2)):
        trusted = heights > margin
        used = trusted[starts] & trusted[ends] & (norm(steps) < 5 * np.quantile(norm(steps), 0.95))
        weighted = differences.T @ sparse.diags(used / norm(steps) ** power)
        pressure = spsolve((weighted @ differences + 1e-9 * identity).tocsc(), weighted @ rises)[trusted]
        on_wall = flow.equations.density * pressure[KDTree(data.places[trusted]).query(truth[["x", "y"]])[1]]
        errors.append(np.std(on_wall / flow.dynamic_pressure - truth["cp"]))
        seconds = seconds or time.perf_counter() - started
    return min(errors), seconds


def baseline(flow: Flow, truth: pd.DataFrame) -> tuple[float, float]:
    methods = [finite_differences] if flow.observations.sampling.grid else [finite_differences, on_the_mesh]
    return min(method(flow, truth) for method in methods)


def run_job(job: str, options: argparse.Namespace) -> None:
    vectors, settings, truth, field = experiment(job, options.data, options.out)
    config, folder = options.out / f"{job}.toml", options.out / job
    config.write_text(tomli_w.dumps(settings | {"data": {"steady": True}}))
    more = ["--seed", options.seed, *(["--truth", field] if field else [])]
    cost = measure("reconstruct", vectors, "--config", config, "--out", folder, *more)
    run = app.open_run(folder)
    parts = [
        f"{job}: {cost}",
        f"verdict {run.verdict.level}",
        f"reference {run.surface['reference'].iloc[0]}",
    ]
    if truth is not None:
        surface = run.surface[run.surface["body"] == 1]
        if job == "joukowski":
            exact = JoukowskiAirfoil().surface_pressure(surface["x"], surface["y"])
            parts.append(f"Cp error {np.sqrt(np.mean((surface['cp'] - 2 * exact) ** 2)):.4f}")
        else:
            parts.append(
                f"Cp error {np.std(np.interp(truth['x'], surface['x'], surface['cp']) - truth['cp']):.4f}"
            )
        parts.append("finite differences {:.4f} in {:.1f} s".format(*baseline(run.task.flow, truth)))  # type: ignore[attr-defined]
    print(", ".join(parts), flush=True)


if __name__ == "__main__":
    parser = job_parser(__doc__, JOBS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for job in options.jobs:
        run_job(job, options)
