"""What a network misses, as its misfit to the vectors shows it: fine detail, and a broad acceleration.

A network smooths over the smallest eddies. Whatever of them stands out of the noise is given to a local
basis. What remains is too small to matter as a velocity, but is multiplied by its frequency and its extent
in the pressure. Thousands of vectors show such a broad error well, so its rate of change can be added to
the momentum residual. That brings in the data's noise, whose size is known and which is filtered out again.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import eigh
from scipy.ndimage import distance_transform_edt, gaussian_filter

from ..arrays import Array
from ..geometry import wall_distance
from ..geometry.space import lattice, norm, points_at, times_of
from ..models import Predictor
from . import helmholtz
from .flow import Flow

FEWEST_FRAMES, MOST_FRAMES = 6, 101  # beyond the second, successive frames are pooled
FEWEST_VECTORS, MOST_VECTORS = 2000, 60_000  # in a frame
SEEN_SPACINGS = 1.5  # a node that is farther than this from every vector lies in a hole
CLEAR_OF_WALLS = (1.0, 4.0)  # cells, over which detail fades in: a lattice cannot follow a boundary layer
BANDS = 24  # of wavenumber
MOST_OVERLAP = 16.0  # windows that overlap by 75% put this much more of their noise into long waves
LEAST_DETAIL = 0.02  # of the misfit's energy
CLIPPED = 0.002  # this share of the misfits may be false vectors, and is cut down
MEMORIES = (0.5, 1.0, 2.0, 4.0, 8.0)  # frame intervals, over which an error in pressure may last
NOISE_FACTORS = (1.0, 2.0, 4.0, 8.0)  # overlapping windows share their noise, so less of it averages out
NUGGET = 0.05  # of a rate's noise, which is also given to what lies between the frames


class Misfit(NamedTuple):
    """The measured less the modelled velocity, as `images` (frames, [z,] y, x, components) on even `axes`.

    `seen` marks the nodes near vectors. `variance` is that of the mean of a whole frame's misfits.
    """

    times: Array
    axes: list[Array]
    images: Array
    seen: Array
    variance: float

    @classmethod
    def of(cls, flow: Flow, model: Predictor, axes: list[Array]) -> Self | None:
        """The result is None if the frames are too few or too empty to show a broad error."""
        data, shape = flow.observations, [len(lines) for lines in reversed(axes)]
        count = min(len(data.times), MOST_FRAMES)
        if flow.space.is_mean or count < FEWEST_FRAMES or len(data) < FEWEST_VECTORS * count:
            return None
        low, steps, size = (
            np.array([lines[0] for lines in axes]),
            helmholtz.steps_of(axes),
            int(np.prod(shape)),
        )
        starts = data.frame_starts[np.linspace(0, len(data.times), count + 1).round().astype(int)]
        times, images, seen, variances = [], [], [], []
        for start, end in pairwise(starts):
            rows = start + np.sort(np.random.default_rng(0).permutation(end - start)[:MOST_VECTORS])
            points = data.points[rows]
            misses = flow.measurements.misses(lambda at: flow.equations.velocity(model.sample(at)), rows)
            if flow.trust is not None:
                misses *= np.minimum(flow.trust[rows], 1) ** 2
            sizes = norm(misses)
            misses *= np.minimum(1, np.quantile(sizes, 1 - CLIPPED) / sizes.clip(1e-300))[:, None]
            indices = np.rint((points[:, 1:] - low) / steps).astype(int).T[::-1]
            nodes = np.ravel_multi_index(tuple(indices), shape, mode="clip")
            counts = np.bincount(nodes, minlength=size)
            means = np.column_stack([np.bincount(nodes, column, size) for column in misses.T])
            # A node between vectors takes the nearest one's misfit, and a node in a hole has none.
            gaps, nearest = distance_transform_edt(
                counts.reshape(shape) == 0, steps[::-1], return_indices=True
            )
            filled = (means / counts.clip(1)[:, None])[np.ravel_multi_index(tuple(nearest), shape)]
            seen.append(gaps <= SEEN_SPACINGS * max(data.spacing, flow.region.cell(len(rows))))
            images.append((filled * seen[-1][..., None]).astype(np.float32))
            times.append(times_of(points).mean())
            variances.append(flow.measurements.sharing * np.mean(misses**2) / len(rows))
        return cls(np.array(times), axes, np.array(images), np.array(seen), float(np.mean(variances)))

    def detail(self, flow: Flow) -> Array | None:
        """The part of planar images that is no noise, by Wiener's filter, or None if there is hardly any.

        A flow has no divergence, so the divergent part of the misfit shows the spectrum of the noise.
        """
        steps, shape, nodes = helmholtz.steps_of(self.axes), self.seen.shape[1:], lattice(self.axes)
        reach = CLEAR_OF_WALLS[1] * steps.max()
        heights = np.array(
            [wall_distance(flow.walls, points_at(t, nodes), reach).reshape(shape) for t in self.times]
        )
        trusted = np.interp(heights / steps.max(), CLEAR_OF_WALLS, (0, 1)).astype(np.float32)
        trusted *= (2 * gaussian_filter(self.seen.astype(np.float32), (0, 1, 1), mode="nearest") - 1).clip(0)
        images = self.images * trusted[..., None]

        # The noise is spread over less than the whole lattice if that has holes.
        most_noise = MOST_OVERLAP * flow.noise**2 * np.mean(trusted**2)
        divergent = helmholtz.divergent_waves(images, steps)
        sound = helmholtz.cosine_waves(images - helmholtz.from_divergent_waves(divergent, steps))
        k = np.hypot(*helmholtz.wavenumbers(images, steps))
        bands = (BANDS * k / k.max()).astype(int)
        counts = np.bincount(bands.ravel()).clip(1)
        divergent_power, sound_power = (
            np.bincount(bands.ravel(), power.ravel()) / counts + 1e-300
            for power in (np.mean(divergent**2, axis=0), np.mean(sound**2, axis=0).sum(axis=-1))
        )
        noise = np.minimum(divergent_power, most_noise)
        divergent *= (1 - noise / divergent_power)[bands]
        sound *= (1 - noise / sound_power).clip(0)[bands, None]
        detail = helmholtz.from_cosine_waves(sound) + helmholtz.from_divergent_waves(divergent, steps)
        return detail if np.sum(detail**2) > LEAST_DETAIL * np.sum(self.images**2) else None

    def less(self, detail: Array) -> "Misfit":
        rest = self.images - detail
        return self._replace(
            images=rest, variance=self.variance * float(np.sum(rest**2) / np.sum(self.images**2))
        )

    def on(self, axes: list[Array]) -> "Misfit":
        """The misfit averaged over the cells round the nodes of other axes. `seen` becomes a share."""
        images, seen = self.images, self.seen.astype(np.float32)
        for axis, (old, new) in enumerate(zip(self.axes[::-1], axes[::-1], strict=True), start=1):
            widths = helmholtz.steps_of([old, new])
            overlaps = (widths.mean() - np.abs(new[:, None] - old)).clip(0, widths.min())
            shares = (overlaps / overlaps.sum(axis=1, keepdims=True).clip(1e-300)).astype(np.float32)
            images, seen = (
                np.moveaxis(np.tensordot(shares, each, (1, axis)), 0, axis) for each in (images, seen)
            )
        return self._replace(axes=axes, images=np.ascontiguousarray(images), seen=seen)

    def weights(self, times: Array, derivative: int = 0) -> Array:
        """What each frame contributes to a spline through them all."""
        return CubicSpline(self.times, np.eye(len(self.times)))(times, derivative)

    def accelerations(
        self, t: float, kept: Array, velocity: Array, gradient: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """What the misfit m adds at the `kept` nodes to a flow u's acceleration: m_t + u·∇m + m·∇u.

        The second result is what the last two terms make of a draw of pure noise, as large as the misfit.
        """
        axes, steps = len(self.axes), helmholtz.steps_of(self.axes)[::-1]

        def at_nodes(image: Array) -> Array:
            return image.reshape(len(kept), *image.shape[axes:])[kept]

        def carried(image: Array) -> Array:
            slopes = np.stack(list(np.gradient(image, *steps, axis=range(axes)))[::-1], axis=-1)
            along = np.einsum("nij,nj->ni", at_nodes(slopes), velocity)
            return along + np.einsum("nij,nj->ni", gradient, at_nodes(image))

        miss, rate = (
            np.tensordot(self.weights(np.array(t), order).astype(np.float32), self.images, 1)
            for order in (0, 1)
        )
        seen = self.seen[np.abs(self.times - t).argmin()]
        draw = rng.standard_normal(miss.shape, np.float32)
        noise = draw * seen[..., None] * np.sqrt(self.variance * seen.sum())
        return at_nodes(rate) + carried(miss), carried(noise)

    def filtered(self, times: Array, modes: Array, carried_noise: Array) -> Array:
        """The likeliest signal in each column of `modes`.

        Its noise is the rate of a frame's mean misfit, which is small in slow changes, and the noise that the
        flow carries past, which is not. `carried_noise` is a draw of the second.
        """
        rates, interval = self.weights(times, 1), np.median(np.diff(self.times))
        variance = self.variance + 1e-200
        floors = NUGGET / interval**2 + np.sum(carried_noise**2, axis=0) / (len(self.times) * variance)
        floors = 2 ** np.round(np.log2(floors))  # modes with the same floor are solved together
        lags = np.abs(times[:, None] - times) / interval
        costs, signals = np.zeros(len(NOISE_FACTORS)), np.empty((len(NOISE_FACTORS), *modes.shape))
        for floor in np.unique(floors):
            noise, alike = variance * (rates @ rates.T + floor * np.eye(len(times))), floors == floor
            own_costs, signals[..., alike] = _likeliest(modes[:, alike], noise, lags, variance / interval**2)
            costs += own_costs
        return signals[costs.argmin()]


def _likeliest(series: Array, noise: Array, lags: Array, unit: float) -> tuple[Array, Array]:
    """For each of the `NOISE_FACTORS` on the covariance `noise`, a cost and the signals in `series`.

    A signal is a Gaussian process, with the size and the memory of greatest marginal likelihood.
    """
    sizes, costs, estimates = np.append(0, np.geomspace(1e-3, 1e6, 28)), [], []
    for memory in MEMORIES:
        scaled = np.sqrt(5) * lags / memory
        ratios, axes = eigh(unit * (1 + scaled + scaled**2 / 3) * np.exp(-scaled), noise)
        own, spreads = axes.T @ series, 1 + np.outer(sizes, ratios.clip(0))
        misfits, complexity = (1 / spreads) @ own**2, np.log(spreads).sum(axis=1, keepdims=True)
        cost = np.array(
            [misfits / factor + complexity + len(lags) * np.log(factor) for factor in NOISE_FACTORS]
        )
        costs.append(cost.min(axis=1))
        estimates.append([noise @ axes @ (own * (1 - 1 / spreads[best].T)) for best in cost.argmin(axis=1)])
    memories = np.argmin(costs, axis=0)[None, :, None, :]
    return np.min(costs, axis=0).sum(axis=1), np.take_along_axis(np.array(estimates), memories, axis=0)[0]


def finest_axes(flow: Flow) -> list[Array]:
    """The vectors' own grid if it is even and small enough, or else an even one of about their spacing."""
    if (grid := flow.grid) and grid.x.size * grid.y.size <= MOST_VECTORS:
        even = [np.linspace(lines[0], lines[-1], len(lines)) for lines in grid.axes]
        if all(np.abs(a - b).max() < 0.1 * grid.spacing for a, b in zip(even, grid.axes, strict=True)):
            return even
    count = min(len(flow.observations) / len(flow.observations.times), MOST_VECTORS)
    return flow.region.axes(flow.region.cell(count))
