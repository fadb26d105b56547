"""The region in which a sampler may put points, and draws from it or from given points."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import InputError

ATTEMPTS = 8
SMALLEST_YIELD = 0.01  # bounds the size of one attempt where little of the box is allowed


class Domain:
    """The box from `low` to `high`, less the points for which `allowed(points)` is false."""

    def __init__(
        self, low: ArrayLike, high: ArrayLike, allowed: Callable[[Array], Array] | None = None
    ) -> None:
        self.low, self.high, self.allowed = np.asarray(low, float), np.asarray(high, float), allowed
        if not (self.low <= self.high).all():
            raise InputError(f"a domain's low corner {self.low} must not lie above its high one, {self.high}")
        self.extent = self.high - self.low

    def contains(self, points: Array) -> Array:
        inside = np.asarray(((points >= self.low) & (points <= self.high)).all(axis=1))
        if self.allowed is not None and inside.any():
            inside[inside] = self.allowed(points[inside])
        return inside

    def reflect(self, points: Array) -> Array:
        """Mirrors the points beyond a face of the box back into it."""
        mirrored = np.where(points < self.low, 2 * self.low - points, points)
        mirrored = np.where(points > self.high, 2 * self.high - points, mirrored)
        return mirrored.clip(self.low, self.high)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Draws `count` uniform points, or fewer if almost none of the box is allowed."""
        found, tried = np.empty((0, len(self.low))), 0
        for _ in range(ATTEMPTS):
            expected_yield = max(len(found) / tried, SMALLEST_YIELD) if tried else 1.0
            size = int(1.1 * (count - len(found)) / expected_yield) + 16
            points = rng.uniform(self.low, self.high, (size, len(self.low)))
            found, tried = np.vstack([found, points[self.contains(points)]]), tried + size
            if len(found) >= count:
                break
        if not len(found):
            raise InputError(f"sampler: none of {tried} random points lies in the allowed part of the domain")
        return found[:count]


def systematic_rows(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Draws `count` rows, each repeated in proportion to its weight to within one."""
    cumulative = np.cumsum(weights, dtype=float)
    return np.searchsorted(cumulative, (np.arange(count) + rng.random()) * (cumulative[-1] / count), "right")
