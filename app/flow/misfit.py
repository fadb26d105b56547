"""The acceleration that a model misses, as its misfit to the vectors shows it.

An error in velocity too small to matter in training is multiplied by its frequency and its extent in the
pressure. Thousands of vectors show such a broad error well, so its rate of change can be added to the
momentum residual. That brings in the data's noise, whose size is known and which is filtered out again.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import eigh
from scipy.ndimage import distance_transform_edt

from ..arrays import Array
from ..geometry.space import norm, times_of
from ..models import Predictor
from .flow import Flow

FEWEST_FRAMES, MOST_FRAMES = 6, 101  # beyond the second, successive frames are pooled
FEWEST_VECTORS, MOST_VECTORS = 2000, 60_000  # in a frame
CLIPPED = 0.002  # this share of the misfits may be false vectors, and is cut down
MEMORIES = (0.5, 1.0, 2.0, 4.0, 8.0)  # frame intervals, over which an error in pressure may last
NOISE_FACTORS = (1.0, 2.0, 4.0, 8.0)  # overlapping windows share their noise, so less of it averages out
NUGGET = 0.03  # of a rate's noise, which is also given to what lies between the frames


class Misfit(NamedTuple):
    """The measured less the modelled velocity (frames, cells, axes), and the `variance` of one cell's."""

    times: Array
    cells: Array
    gradients: Array
    variance: float

    @classmethod
    def on_lattice(cls, flow: Flow, model: Predictor, edges: list[Array], kept: Array) -> Self | None:
        """The result is None if the frames are too few or too empty to show a broad error."""
        data, shape = flow.observations, [len(lines) - 1 for lines in reversed(edges)]
        count = min(len(data.times), MOST_FRAMES)
        if flow.space.is_mean or count < FEWEST_FRAMES or len(data) < FEWEST_VECTORS * count:
            return None
        steps = np.array([lines[1] - lines[0] for lines in edges])
        starts = data.frame_starts[np.linspace(0, len(data.times), count + 1).round().astype(int)]
        times, images, variances = [], [], []

        def velocity_at(points: Array) -> Array:
            return flow.equations.velocity(model.sample(points, flow.space.components))

        for start, end in pairwise(starts):
            rows = np.sort(start + np.random.default_rng(0).permutation(end - start)[:MOST_VECTORS])
            frame, misses = data.select(rows), flow.measurements.misses(velocity_at, rows)
            if flow.trust is not None:
                misses *= np.minimum(flow.trust[rows], 1) ** 2
            sizes = norm(misses)
            misses *= np.minimum(1, np.quantile(sizes, 1 - CLIPPED) / sizes.clip(1e-300))[:, None]
            indices = ((frame.places - flow.region.low) // steps).astype(int).T[::-1]
            cells = np.ravel_multi_index(tuple(indices), shape, mode="clip")
            counts = np.bincount(cells, minlength=len(kept))
            means = np.column_stack([np.bincount(cells, column, len(kept)) for column in misses.T])
            # A cell between vectors takes the nearest one's misfit, and a cell in a hole has none.
            gaps, nearest = distance_transform_edt(
                counts.reshape(shape) == 0, steps[::-1], return_indices=True
            )
            filled = (means / counts.clip(1)[:, None])[np.ravel_multi_index(tuple(nearest), shape).ravel()]
            images.append(filled * (gaps.ravel() <= 1.5 * data.spacing)[:, None])
            times.append(times_of(frame.points).mean())
            variances.append(flow.measurements.sharing * np.mean(misses**2) * kept.sum() / len(frame))
        stack = np.array(images, np.float32)
        slopes = np.gradient(stack.reshape(count, *shape, -1), *steps[::-1], axis=range(1, 1 + len(shape)))
        gradients = np.stack(list(slopes)[::-1], axis=-1).reshape(*stack.shape, -1)
        return cls(np.array(times), stack[:, kept], gradients[:, kept], float(np.mean(variances)) + 1e-200)

    def weights(self, times: Array, derivative: int = 0) -> Array:
        """What each frame contributes to a spline through them all."""
        return CubicSpline(self.times, np.eye(len(self.times)))(times, derivative)

    def at(self, t: float) -> list[Array]:
        """The misfit, its rate of change and its gradient."""
        value, rate = (self.weights(np.array(t), order).astype(np.float32) for order in (0, 1))
        return [
            np.tensordot(value, self.cells, 1),
            np.tensordot(rate, self.cells, 1),
            np.tensordot(value, self.gradients, 1),
        ]

    def filtered(self, times: Array, modes: Array) -> Array:
        """The likeliest signal in each column of `modes`, whose noise is the rate of one cell's misfit.

        A signal is a Gaussian process, with the size and the memory of greatest marginal likelihood.
        """
        rates, interval = self.weights(times, 1), np.median(np.diff(self.times))
        noise = self.variance * (rates @ rates.T + NUGGET / interval**2 * np.eye(len(times)))
        lags, sizes = np.abs(times[:, None] - times) / interval, np.append(0, np.geomspace(1e-3, 1e6, 28))
        costs, estimates = [], []
        for memory in MEMORIES:
            scaled = np.sqrt(5) * lags / memory
            prior = self.variance / interval**2 * (1 + scaled + scaled**2 / 3) * np.exp(-scaled)
            ratios, axes = eigh(prior, noise)
            own, spreads = axes.T @ modes, 1 + np.outer(sizes, ratios.clip(0))
            misfits, complexity = (1 / spreads) @ own**2, np.log(spreads).sum(axis=1, keepdims=True)
            cost = np.array(
                [misfits / factor + complexity + len(times) * np.log(factor) for factor in NOISE_FACTORS]
            )
            costs.append(cost.min(axis=1))
            estimates.append(
                [noise @ axes @ (own * (1 - 1 / spreads[best].T)) for best in cost.argmin(axis=1)]
            )
        factor = np.min(costs, axis=0).sum(axis=1).argmin()
        memories = np.array(costs)[:, factor].argmin(axis=0)
        return np.array(estimates)[memories, factor, :, np.arange(modes.shape[1])].T
