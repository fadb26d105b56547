"""Where measurements lie near enough to back a prediction."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from ..arrays import Array
from .neighbours import search_tree
from .observations import Observations

REACH = 1.5  # local spacings, or frame intervals
NEIGHBOUR = 4  # the distance from a vector to this neighbour is its local spacing


class Support:
    """`support(points)` is true for rows (t, x, y) within the data's extent and close to a vector."""

    def __init__(self, observations: Observations, steady: bool = False) -> None:
        self.observations, self.steady = observations, steady
        low, high = observations.points.min(axis=0), observations.points.max(axis=0)
        rounding = 1e-6 * (high - low)
        self.low, self.high = low - rounding, high + rounding
        self._tree: Callable[[int], Any] = lru_cache(maxsize=128)(self._build_tree)

    def __call__(self, points: Array) -> Array:
        bounded = slice(int(self.steady), None)
        supported = ((points >= self.low) & (points <= self.high))[:, bounded].all(axis=1)
        rows = np.flatnonzero(supported)
        if self.steady or self.observations.sparse:
            supported[rows] = self._near(-1, self._pooled(points[rows]))
            return supported
        times = self.observations.times
        after = np.searchsorted(times, points[rows, 0]).clip(0, len(times) - 1)
        longest = REACH * np.median(np.diff(times)) if len(times) > 1 else 0.0
        supported[:] = False
        for frames in (after, np.maximum(after - 1, 0)):
            asked = ~supported[rows] & (np.abs(times[frames] - points[rows, 0]) <= longest)
            order = np.flatnonzero(asked)[np.argsort(frames[asked], kind="stable")]
            for group in np.split(order, np.flatnonzero(np.diff(frames[order])) + 1) if len(order) else ():
                supported[rows[group]] = self._near(int(frames[group[0]]), points[rows[group], 1:])
        return supported

    def _pooled(self, points: Array) -> Array:
        return points[:, 1:] if self.steady else self.observations.space_time(points)

    def _build_tree(self, frame: int) -> Any:
        """Of one frame, or for -1 of all of them together."""
        if frame < 0:
            return search_tree(np.unique(self._pooled(self.observations.points), axis=0))
        return search_tree(self.observations.frame(frame).points[:, 1:])

    def _near(self, frame: int, places: Array) -> Array:
        tree = self._tree(frame)
        distance, nearest = tree.query(places)
        near = distance <= self.observations.spacing
        # Only the rest need the local spacing, which is larger in the coarse parts of a CFD mesh.
        vectors, which = np.unique(nearest[~near], return_inverse=True)
        spacing = tree.query(tree.data[vectors], k=[min(NEIGHBOUR + 1, tree.n)])[0][:, 0]
        near[~near] = distance[~near] <= REACH * spacing[which]
        return near
