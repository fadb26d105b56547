"""The usual way to get pressure from PIV, as a baseline, with its smoothing chosen against the truth.

python -m benchmarks.pressure_poisson VELOCITY.npz TRUTH.npz FLOW.toml

Outliers are removed, gaps and the bodies filled, and the velocity smoothed. Differences of second or fourth
order give the momentum balance, and the pressure is the least-squares integral of that gradient over the
measured fluid: the Poisson equation with Neumann conditions. It is scored only at frames' own times, and
only where it has a value, both of which favour it.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from scipy.interpolate import CubicSpline, RegularGridInterpolator
from scipy.sparse.linalg import splu

from app.arrays import Array
from app.data import Observations
from app.data.checks import check_observations
from app.data.reading import read_observations, read_truth
from app.data.stencils import Grid
from app.diagnostics.accuracy import snapshot_errors
from app.flow.settings import FlowSettings
from app.geometry import Wall, inside_any

SPACE_SMOOTHING = (0, 0.5, 0.75, 1, 1.5, 2)  # Gaussian widths, in cells
TIME_SMOOTHING = (0, 0.4, 0.7)  # in frames
MARGINS = (0, 1, 2, 4)  # cells round bodies and gaps that the integral avoids
SCORED_FRAMES = 11


def gridded(observations: Observations, bodies: Sequence[Wall]) -> tuple[Sequence[Array], Array, Array]:
    """Axes; velocity (2, t, y, x), rigid inside the bodies and filled in the gaps; where it was measured."""
    if (grid := Grid.of(observations.places)) is None:
        sys.exit("the baseline needs vectors on a grid")
    t, y, x = axes = observations.times, grid.y, grid.x
    velocity = np.full((2, len(t), len(y), len(x)), np.nan)
    velocity[:, np.searchsorted(t, observations.points[:, 0]), grid.row, grid.column] = (
        observations.velocity.T
    )
    times, ys, xs = np.meshgrid(*axes, indexing="ij")
    places, solid = np.stack([xs, ys], axis=-1), np.zeros(times.shape, bool)
    for body in bodies:
        inside = body.contains(times, places)
        velocity[:, inside] = body.velocity(times[inside], places[inside]).T
        solid |= inside
    known = np.isfinite(velocity[0])
    for width in (0.7, 2, 6, 20):
        weight = ndimage.gaussian_filter(np.isfinite(velocity[0]).astype(float), (0, width, width))
        mean = ndimage.gaussian_filter(np.nan_to_num(velocity), (0, 0, width, width)) / np.maximum(
            weight, 1e-12
        )
        velocity = np.where(np.isnan(velocity) & (weight > 0.05), mean, velocity)
    lone_gaps = ~known & ~ndimage.binary_opening(~known, np.ones((1, 2, 2)))
    return axes, np.nan_to_num(velocity), (known | lone_gaps) & ~solid


def pressure_gradient(
    axes: Sequence[Array], velocity: Array, frames: Array, viscosity: float, splines: bool
) -> Array:
    def slope(values: Array, axis: int) -> Array:
        along = axes[axis + 3]
        if splines:
            return CubicSpline(along, values, axis=axis)(along, 1)
        return np.gradient(values, along, axis=axis, edge_order=2)

    rate, now = slope(velocity, -3)[:, frames], velocity[:, frames]
    along_x, along_y = slope(now, -1), slope(now, -2)
    diffusion = viscosity * (slope(along_x, -1) + slope(along_y, -2))
    return diffusion - rate - now[0] * along_x - now[1] * along_y


def integrator(axes: Sequence[Array], trusted: Array) -> Callable[[Array], Array]:
    """Least squares over the edges between nodes. Edges that touch untrusted nodes barely count."""
    _, y, x = axes
    index = np.arange(trusted.size).reshape(trusted.shape)
    starts, ends = (
        np.r_[index[:, :-1].ravel(), index[:-1].ravel()],
        np.r_[index[:, 1:].ravel(), index[1:].ravel()],
    )
    identity = sparse.identity(trusted.size, format="csr")
    differences = identity[ends] - identity[starts]
    weighted = differences.T @ sparse.diags(np.where(trusted.flat[starts] & trusted.flat[ends], 1.0, 1e-3))
    factors = splu(
        (weighted @ differences + 1e-10 * identity).tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True}
    )

    def integrate(gradient: Array) -> Array:
        across = (gradient[0, :, 1:] + gradient[0, :, :-1]) / 2 * np.diff(x)
        up = (gradient[1, 1:] + gradient[1, :-1]) / 2 * np.diff(y)[:, None]
        return factors.solve(weighted @ np.r_[across.ravel(), up.ravel()]).reshape(trusted.shape)

    return integrate


def best_error(velocity_file: Path, truth_file: Path, config: Path) -> tuple[float, dict[str, Any]]:
    """The pressure's error in per cent, as `--truth` measures it, and the settings that gave it."""
    settings = FlowSettings.load(config)
    read, bodies = read_observations(velocity_file, settings.data), settings.walls
    fluid = settings.equations(read)
    truth = read_truth(truth_file, read, settings.data, fluid.density)
    observations = check_observations(read, bodies, fluid, settings.data).usable()
    axes, velocity, measured = gridded(observations, bodies)
    t, y, x = axes
    frames = np.unique(np.linspace(1, len(t) - 2, SCORED_FRAMES).round().astype(int))
    wet = ~inside_any(bodies, truth.points)
    gradients = {}
    for space, time in product(SPACE_SMOOTHING, TIME_SMOOTHING):
        smooth = ndimage.gaussian_filter(velocity, (0, time, space, space), mode="nearest")
        for splines in (False, True):
            gradient = fluid.density * pressure_gradient(axes, smooth, frames, fluid.viscosity, splines)
            gradients[space, time, splines] = gradient.astype(np.float32)
    errors = defaultdict(list)
    # The factors of a large grid fill the memory, so they are held for one frame and margin at a time.
    for (k, frame), margin in product(enumerate(frames), MARGINS):
        scored = truth.select(wet & np.isclose(truth.points[:, 0], t[frame], atol=1e-3 * (t[1] - t[0])))
        if not len(scored):
            continue
        integrate = integrator(axes, ndimage.distance_transform_edt(measured[frame]) > margin)
        for choice, gradient in gradients.items():
            pressure = np.where(measured[frame], integrate(gradient[:, k]), np.nan)
            found = RegularGridInterpolator((y, x), pressure, bounds_error=False)(scored.points[:, :0:-1])
            kept = np.isfinite(found)
            own = snapshot_errors(scored.points[kept, 0], {"p": found[kept]}, {"p": scored["p"][kept]}, ["p"])
            errors[*choice, margin].append(own["rRMSE"]["p"])
    best = min(errors, key=lambda choice: np.mean(errors[choice]))
    return float(np.mean(errors[best])), dict(zip(("space", "time", "splines", "margin"), best, strict=True))


if __name__ == "__main__":
    error, choice = best_error(*map(Path, sys.argv[1:4]))
    print(f"Pressure error {error:.2f}% with {choice}")
