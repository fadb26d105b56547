"""Sampled frames are put on one uniform grid, so that the checks treat gridded and scattered data alike."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...geometry.space import lattice, points_at
from ..observations import Observations
from ..stencils import LocalFit, typical_spacing

RUNS = 6
MOST_GRIDDED_CELLS = 40_000
MOST_SCATTERED_CELLS = {2: 4_000, 3: 12_000}  # in a plane, and in a volume
POOLED_VECTORS = 20_000
RIDDLED = 1.4  # a grid that patching fills by this factor is as good as scattered
REACH = 2.5  # filter widths that must be clear of holes and edges


@dataclass(frozen=True, eq=False)
class Raster:
    time: float
    velocity: Array  # (2, y, x) or (3, z, y, x); holes take the nearest value
    clearance: Array  # distance to the nearest hole or edge, in cells

    def clear(self, width: float) -> Array:
        return self.clearance > REACH * width


class Rasters:
    """Lengths are in cells and speeds in units of the typical speed, so no verdict depends on units."""

    def __init__(self, observations: Observations, ignored: Array, noise: float) -> None:
        self.observations, self.ignored = observations, ignored
        self.noise = noise / observations.speed
        self._cache: dict[float, Raster] = {}

        sample = observations.sample(200_000).places
        low, high = sample.min(axis=0), sample.max(axis=0)
        grid = observations.sampling.grid
        steps = np.array(grid.steps) if grid else np.full(len(low), observations.spacing)
        if observations.sampling.pooled:
            pool = observations.sampling.positions(observations.points[:POOLED_VECTORS])
            steps[:] = typical_spacing(pool) / 2
        most = MOST_GRIDDED_CELLS if grid else MOST_SCATTERED_CELLS[len(low)]
        counts = np.clip((high - low) / np.maximum(steps, (high - low) / most), 2, None)
        excess = (counts.prod() / most) ** (1 / len(low))
        # Scattered vectors have no lines to keep in step with, and a volume no cells to spare.
        coarser = np.ceil(excess) if grid or len(low) == 2 else max(excess, 1)
        counts = np.maximum(np.round(counts / coarser), 2).astype(int)
        self.axes = list(map(np.linspace, low, high, counts + 1))
        self.x, self.y = self.axes[:2]
        self.shape = tuple(counts[::-1] + 1)
        self.cell = float(((high - low) / counts).max())
        self.aspect = ((high - low) / counts / self.cell)[::-1]  # a cell's sides in an image, in cells

    def runs(self, stride: int = 1) -> list[list[Raster]]:
        """A run is three successive frames, or two if there are no more. A few stand for the record."""
        times = self.observations.times
        if self.observations.sampling.pooled:
            step = min(stride * self.cell / self.observations.speed, (times[-1] - times[0]) / 4)
            spread = times[self.observations.spread_frames(RUNS)]
            middles = spread.clip(times[0] + 2 * step, times[-1] - 2 * step)
            return [[self.at(t + shift * step) for shift in (-1, 0, 1)] for t in np.unique(middles)]
        last_start = max(len(times) - 1 - 2 * stride, 0)
        starts = np.unique(np.clip(self.observations.spread_frames(RUNS) - stride, 0, last_start))
        runs = [times[start::stride][:3] for start in starts]
        unbroken = [run for run in runs if len(run) < 3 or np.diff(run).max() < 2.5 * np.diff(run).min()]
        return [[self.at(t) for t in run] for run in unbroken or [run[:2] for run in runs]]

    def at(self, time: float) -> Raster:
        from scipy.ndimage import distance_transform_edt

        if time not in self._cache:
            image = self._resample(time) / self.observations.speed
            known = np.isfinite(image[0])
            filling = distance_transform_edt(~known, return_distances=False, return_indices=True)
            clearance = distance_transform_edt(np.pad(known, 1), self.aspect)[(slice(1, -1),) * known.ndim]
            self._cache[time] = Raster(time, np.nan_to_num(image[:, *filling]), clearance)
        return self._cache[time]

    def filtered(self, image: Array, width: float, along: str = "") -> Array:
        """The image, or its derivative `along` axes such as "xxy", is smoothed over `width` cells."""
        from scipy.ndimage import gaussian_filter

        orders = [along.count(axis) for axis in reversed(self.observations.space.axes)]
        axes = tuple(range(-len(orders), 0))
        smooth = gaussian_filter(image, width / self.aspect, orders, mode="nearest", truncate=5, axes=axes)
        return smooth / np.prod(self.aspect**orders)

    def filtered_noise(self, width: float) -> float:
        """This much noise passes the filter, if it is correlated over about three cells as in PIV."""
        return self.noise * min(1.0, 3 / (2 * np.sqrt(np.pi) * width)) ** (len(self.axes) / 2)

    def _resample(self, time: float) -> Array:
        data, sampling = self.observations, self.observations.sampling
        span = sampling.around(time, POOLED_VECTORS)
        sound = data.select(span).select(~self.ignored[span])
        points, velocity = sound.points, sound.velocity
        if len(points) < 10:
            return np.full((len(self.axes), *self.shape), np.nan)
        if grid := sampling.grid_of(sampling.positions(points)):
            image = _patch(grid.image(velocity))
            if np.isfinite(image[0]).sum() < RIDDLED * len(points):
                for axis, (lines, own) in enumerate(zip(grid.axes, self.axes, strict=True), 1):
                    image = _interpolate(image.swapaxes(-1, -axis), lines, own).swapaxes(-1, -axis)
                return image
        nodes = sampling.positions(points_at(time, lattice(self.axes)))
        fitted = LocalFit(sampling.positions(points), velocity).interpolate(nodes)
        return _patch(fitted.T.reshape(-1, *self.shape))


def _patch(image: Array) -> Array:
    """Holes one cell wide, such as outliers leave, are closed."""
    for _ in range(2):
        low = high = np.full_like(image, np.nan)
        for axis in range(1, image.ndim):
            between, along = np.full_like(image, np.nan), image.swapaxes(0, axis)
            between.swapaxes(0, axis)[1:-1] = (along[2:] + along[:-2]) / 2
            low, high = np.fmin(low, between), np.fmax(high, between)
        image = np.where(np.isnan(image), (low + high) / 2, image)
    return image


def _interpolate(image: Array, axis: Array, targets: Array) -> Array:
    """Values are linear along the last axis, and NaN beyond its ends and across missing columns."""
    place = np.round(np.interp(targets, axis, np.arange(len(axis))), 2)
    below, above = np.floor(place).astype(int), np.ceil(place).astype(int)
    values = image[..., below] + (image[..., above] - image[..., below]) * (place - below)
    steps = np.pad(np.diff(axis), 1, mode="edge")
    across_gap = axis[above] - axis[below] > 2.5 * steps[below]
    beyond = (targets < axis[0] - steps[0] / 4) | (targets > axis[-1] + steps[-1] / 4)
    return np.where(across_gap | beyond, np.nan, values)
