"""How observations are laid out, and all that follows from which of them are neighbours."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array
from ..geometry.space import places_of, times_of
from .stencils import Grid, LocalFit, interpolate_linearly, search_tree, typical_spacing

if TYPE_CHECKING:
    from .observations import Observations

FEW_PER_FRAME = 500
POOL = 200_000  # vectors that stand for a whole record of tracks
FEWEST_INSTANTS, MOST_OWN_TIMES = 201, 1000
REACH = 1.5  # local spacings, or frame intervals, within which a vector supports a point
NEIGHBOUR = 4  # the distance from a vector to this neighbour is its local spacing


class Sampling(ABC):
    """Vectors are neighbours if they belong to one group and their `positions` are close."""

    pooled: bool  # whether a group holds vectors of different times

    def __init__(self, observations: "Observations") -> None:
        self.data = observations
        self._tree: Callable[[int], Any] = lru_cache(maxsize=128)(self._build_tree)

    @abstractmethod
    def groups(self) -> Iterable[slice]:
        """The rows of every group."""

    @abstractmethod
    def some_groups(self, count: int) -> list[slice]:
        """The rows of about `count` frames' worth of vectors, which stand for the record."""

    @abstractmethod
    def around(self, time: float, count: int) -> slice:
        """The rows that show the flow at `time`: its frame, or `count` vectors about it."""

    @abstractmethod
    def positions(self, points: Array) -> Array:
        """The coordinates in which distances between points are measured."""

    @abstractmethod
    def interpolate(self, points: Array) -> Array:
        """The velocity at `points` by linear interpolation, and NaN outside the vectors."""

    @abstractmethod
    def cycle_time(self, fluctuation: float) -> float:
        """The period of a wave that changes as fast as the flow does; infinite if it cannot be told."""

    def grid_of(self, positions: Array) -> Grid | None:
        return None if self.pooled else Grid.of(positions)

    @cached_property
    def _fullest(self) -> Array:
        return self.data.frame(int(np.diff(self.data.frame_starts).argmax())).places

    @cached_property
    def grid(self) -> Grid | None:
        """The grid of the fullest frame, or None for scattered data."""
        return self.grid_of(self._fullest)

    @cached_property
    def spacing(self) -> float:
        """The typical distance between neighbours."""
        return self.grid.spacing if self.grid else typical_spacing(self._fullest)

    @cached_property
    def interval(self) -> float:
        """The typical time between neighbours, or zero if there is one frame."""
        return float(np.median(np.diff(self.data.times))) if len(self.data.times) > 1 else 0.0

    def instants(self, longest_interval: float = math.inf) -> Array:
        """The times at which to give results. A record without frames chooses them close enough."""
        return self.data.times

    def gradients(self) -> Array:
        """The velocity's derivatives, where `[n, i, j]` is that of component i along axis j."""
        axes = len(self.data.space.axes)
        gradients = np.full((len(self.data), axes, axes), np.nan)
        for rows in self.groups():
            positions, velocity = self.positions(self.data.points[rows]), self.data.velocity[rows]
            if grid := self.grid_of(positions):
                gradients[rows] = grid.slopes(velocity)
            if (unknown := np.isnan(gradients[rows, 0].sum(axis=1))).any():
                slopes = LocalFit(positions, velocity).slopes(positions[unknown])
                gradients[rows][unknown] = slopes[..., :axes]
        return gradients

    def noise(self, names: Iterable[str] | None = None) -> float:
        """The standard deviation of the noise in one component of the velocity, or of other quantities."""
        columns = [self.data.names.index(name) for name in names or self.data.space.components]
        levels = []
        for group in map(self.data.select, self.some_groups(6)):
            moving = group.select(group.velocity.any(axis=1))  # exact zeros are walls or masks
            positions, values = self.positions(moving.points), moving.values[:, columns]
            grid = self.grid_of(positions)
            levels.append(grid.noise(values) if grid else LocalFit.noise(positions, values))
        finite = [level for level in levels if np.isfinite(level)]
        return float(np.median(finite)) if finite else math.nan

    def supports(self, points: Array) -> Array:
        """Whether each point lies within the data's extent and close to a vector."""
        low, high = self.data.bounds + 1e-6 * np.outer([-1, 1], np.ptp(self.data.bounds, axis=0))
        supported = np.asarray(((points >= low) & (points <= high))[:, self.data.space.varying].all(axis=1))
        supported[supported] = self._near_vectors(points[supported])
        return supported

    def _near_vectors(self, points: Array) -> Array:
        return self._near(-1, points)

    def _build_tree(self, frame: int) -> Any:
        """The search tree of one frame, or for -1 that of all frames together."""
        if frame < 0:
            return search_tree(np.unique(self.positions(self.data.points), axis=0))
        return search_tree(self.data.frame(frame).places)

    def _near(self, frame: int, points: Array) -> Array:
        tree = self._tree(frame)
        distance, nearest = tree.query(self.positions(points))
        near = distance <= self.spacing
        # Only the rest need the local spacing, which is larger in the coarse parts of a CFD mesh.
        vectors, which = np.unique(nearest[~near], return_inverse=True)
        spacing = tree.query(tree.data[vectors], k=[min(NEIGHBOUR + 1, tree.n)])[0][:, 0]
        near[~near] = distance[~near] <= REACH * spacing[which]
        return near


class Frames(Sampling):
    """Each time has a whole field of vectors, on a grid or scattered."""

    pooled = False

    def groups(self) -> Iterable[slice]:
        return map(self.data.frame_rows, range(len(self.data.times)))

    def some_groups(self, count: int) -> list[slice]:
        return [self.data.frame_rows(index) for index in self.data.spread_frames(count)]

    def around(self, time: float, count: int) -> slice:
        return self.data.frame_rows(int(np.abs(self.data.times - time).argmin()))

    def positions(self, points: Array) -> Array:
        return places_of(points)

    def interpolate(self, points: Array) -> Array:
        times, result = self.data.times, np.full(places_of(points).shape, np.nan)
        for t in np.unique(times_of(points).clip(times[0], times[-1])):
            rows, position = times_of(points) == t, np.interp(t, times, np.arange(len(times)))
            shares = {math.ceil(position): position % 1, math.floor(position): 1 - position % 1}
            frames = [(self.data.frame(index), share) for index, share in shares.items() if rows.any()]
            result[rows] = sum(
                share * interpolate_linearly(frame.places, frame.velocity, places_of(points[rows]))
                for frame, share in frames
            )
        return result

    def cycle_time(self, fluctuation: float) -> float:
        # Squared differences grow with the square of the lag, while noise and mismatched positions add
        # the same to every lag, so two lags separate them.
        data, growth = self.data, []
        if len(data.times) < 3:
            return math.inf
        for first in np.unique(np.linspace(0, len(data.times) - 3, 12).astype(int)):
            start = data.frame(first).sample(4000)
            lags, changes = [], []
            for later in map(data.frame, (first + 1, first + 2)):
                nearest = search_tree(later.places).query(start.places)[1]
                changes.append(((later.velocity[nearest] - start.velocity) ** 2).sum(axis=1).mean())
                lags.append(later.times[0] - start.times[0])
            growth.append((changes[1] - changes[0]) / (lags[1] ** 2 - lags[0] ** 2))
        rate = math.sqrt(max(np.mean(growth), 0.0)) / fluctuation
        return math.tau / rate if rate > 0 else math.inf

    def _near_vectors(self, points: Array) -> Array:
        if not self.data.space.clock:
            return self._near(-1, points)
        times, near = self.data.times, np.zeros(len(points), bool)
        after = np.searchsorted(times, times_of(points)).clip(0, len(times) - 1)
        for frames in (after, np.maximum(after - 1, 0)):
            asked = np.flatnonzero(
                ~near & (np.abs(times[frames] - times_of(points)) <= REACH * self.interval)
            )
            asked = asked[np.argsort(frames[asked], kind="stable")]
            for rows in np.split(asked, np.flatnonzero(np.diff(frames[asked])) + 1):
                if len(rows):
                    near[rows] = self._near(int(frames[rows[0]]), points[rows])
        return near


class Tracks(Sampling):
    """Each time has only a few vectors, in changing places, so neighbours are sought in space and time."""

    pooled = True

    def groups(self) -> Iterable[slice]:
        return [slice(None)]

    def some_groups(self, count: int) -> list[slice]:
        return [slice(POOL)]

    def around(self, time: float, count: int) -> slice:
        middle = int(np.searchsorted(times_of(self.data.points), time))
        return slice(max(middle - count // 2, 0), middle + count // 2)

    def positions(self, points: Array) -> Array:
        """Time counts as the distance that the flow covers in it."""
        if not self.data.space.clock:
            return places_of(points)
        return np.column_stack([places_of(points), (times_of(points) - self.data.times[0]) * self.data.speed])

    def interpolate(self, points: Array) -> Array:
        known = self.positions(self.data.points)
        return interpolate_linearly(known, self.data.velocity, self.positions(points))

    def cycle_time(self, fluctuation: float) -> float:
        return math.inf

    @cached_property
    def _pooled_spacing(self) -> float:
        return typical_spacing(self.positions(self.data.points[:POOL]))

    @cached_property
    def spacing(self) -> float:
        return self._pooled_spacing if len(self._fullest) < 10 else typical_spacing(self._fullest)

    @cached_property
    def interval(self) -> float:
        return max(float(np.median(np.diff(self.data.times))), self._pooled_spacing / self.data.speed)

    def instants(self, longest_interval: float = math.inf) -> Array:
        times = self.data.times
        if len(times) <= MOST_OWN_TIMES:
            return times
        needed = 1 + int(np.ptp(times) / min(self.interval, longest_interval))
        return np.linspace(times[0], times[-1], np.clip(needed, FEWEST_INSTANTS, len(times)))


def sampling_of(observations: "Observations") -> Sampling:
    per_frame = len(observations) / max(len(observations.times), 1)
    if per_frame < FEW_PER_FRAME:
        distinct_places = len(np.unique(observations.places[: 20 * FEW_PER_FRAME], axis=0))
        if distinct_places > 3 * per_frame:
            return Tracks(observations)
    return Frames(observations)
