"""How observations are laid out, and all that follows from which of them are neighbours."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Array
from ..geometry.space import in_box, places_of, times_of
from .stencils import (
    Grid,
    LocalFit,
    Search,
    interpolate_linearly,
    share_on_lines,
    slopes_along_edges,
    typical_spacing,
)

if TYPE_CHECKING:
    from .observations import Observations

FEW_PER_FRAME = {2: 500, 3: 2000}  # vectors in a plane, and in a volume
POOL = 200_000  # vectors that stand for a whole record of tracks
KEPT_SEARCHES = 128  # frames
FEWEST_INSTANTS, MOST_OWN_TIMES = 201, 1000
REACH = 1.5  # local spacings, or frame intervals, within which a vector supports a point
ENOUGH_PHASES = 16  # frames that cover a cycle more closely than this leave no gap in it
STRETCHED = 0.02  # the share of a mesh's nodes whose nearest neighbours lie on a line


class Sampling(ABC):
    """Vectors are neighbours if they belong to one group and their `positions` are close."""

    pooled: bool  # whether a group holds vectors of different times

    def __init__(self, observations: "Observations") -> None:
        # The observations hold their sampling, and a cycle of references would keep their arrays in memory.
        self.data = copy(observations)
        self._searches: dict[int, Search] = {}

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

    @property
    def _is_volume(self) -> bool:
        return len(self.data.space.axes) == 3

    def _interpolate(self, positions: Array, velocity: Array, wanted: Array) -> Array:
        """Triangulating a volume is slow, so it is kept for vectors on a few planes or in thin cells."""
        if self._is_volume and len(positions) > 10 and (self.pooled or not _is_stretched(positions)):
            return LocalFit(positions, velocity, degree=1).interpolate(wanted)
        return interpolate_linearly(positions, velocity, wanted)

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
        times, period = self.data.times, self.data.space.period
        step = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
        if period:  # frames that lie cycles apart may be neighbours in phase
            phases = np.unique(np.round((times - times[0]) / period, 4) % 1)
            step = min(step, period / min(len(phases), ENOUGH_PHASES))
        return step

    def folded(self, times: Array) -> Array:
        """The times of a periodic flow are moved into the cycle that begins with the record."""
        first, period = self.data.times[0], self.data.space.period
        return first + (times - first) % period if period else times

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
            elif not (self.pooled or self._is_volume) and _is_stretched(positions):
                gradients[rows] = slopes_along_edges(positions, velocity)
            if (unknown := np.isnan(sum(gradients[rows, 0].T))).any():
                fit = LocalFit(positions, velocity, degree=1 if self._is_volume else 2)
                wanted = fit.tree.indices[unknown[fit.tree.indices]]  # the tree's order is quickest to search
                gradients[rows][wanted] = fit.slopes(positions[wanted])[..., :axes]
        return gradients

    def noise(self, names: Iterable[str] | None = None, ignored: Array | None = None) -> float:
        """The standard deviation of the noise in one component of the velocity, or of other quantities."""
        columns = [self.data.names.index(name) for name in names or self.data.space.components]
        levels = []
        for rows in self.some_groups(6):
            group = self.data.select(rows)
            used = group.velocity.any(axis=1)  # exact zeros are walls or masks
            moving = group.select(used if ignored is None else used & ~ignored[rows])
            positions, values = self.positions(moving.points), moving.values[:, columns]
            grid = self.grid_of(positions)
            levels.append(grid.noise(values) if grid else LocalFit.noise(positions, values))
        finite = [level for level in levels if np.isfinite(level)]
        return float(np.median(finite)) if finite else math.nan

    def supports(self, points: Array) -> Array:
        """Whether each point lies within the data's extent and close to a vector."""
        low, high = self.data.bounds + 1e-6 * np.outer([-1, 1], np.ptp(self.data.bounds, axis=0))
        bounded = slice(1, None) if self.data.space.period else self.data.space.varying
        supported = in_box(points[:, bounded], low[bounded], high[bounded])
        supported[supported] = self._near_vectors(points.compress(supported, axis=0))
        return supported

    @abstractmethod
    def _near_vectors(self, points: Array) -> Array:
        """Whether each point, which lies within the data's extent, is close to a vector."""

    def _search(self, frame: int) -> Search:
        """The search among one frame's vectors, or for -1 among those of all frames together."""
        if frame not in self._searches:
            if len(self._searches) == KEPT_SEARCHES:
                del self._searches[next(iter(self._searches))]
            positions = self.positions(self.data.points if frame < 0 else self.data.frame(frame).points)
            positions = np.unique(positions, axis=0) if frame < 0 else positions
            self._searches[frame] = Search(positions, self.grid_of(positions))
        return self._searches[frame]

    def _near(self, frame: int, positions: Array) -> Array:
        return self._search(frame).near(positions, self.spacing, REACH)


class Frames(Sampling):
    """Each time has a whole field of vectors, on a grid or scattered."""

    pooled = False

    def groups(self) -> Iterable[slice]:
        return map(self.data.frame_rows, range(len(self.data.times)))

    def some_groups(self, count: int) -> list[slice]:
        return [self.data.frame_rows(index) for index in self.data.spread_frames(count)]

    def around(self, time: float, count: int) -> slice:
        frames, gaps = self._between(np.array([time]))
        return self.data.frame_rows(frames[gaps.argmin(), 0])

    def _between(self, times: Array) -> tuple[Array, Array]:
        """Each time gets the frames before and after it, and how far off they are, as arrays (2, times)."""
        own, times = self.folded(self.data.times), self.folded(times)
        frames = np.argsort(own, kind="stable")
        own = own[frames]
        if period := self.data.space.period:  # the first frame follows the last
            frames, own = np.append(frames, frames[0]), np.append(own, own[0] + period)
        places = np.array([np.searchsorted(own, times, "right") - 1, np.searchsorted(own, times)])
        places = places.clip(0, len(own) - 1)
        return frames[places], np.abs(own[places] - times)

    def positions(self, points: Array) -> Array:
        return places_of(points)

    def interpolate(self, points: Array) -> Array:
        result = np.full(places_of(points).shape, np.nan)
        times = np.unique(times_of(points))
        frames, gaps = self._between(times)
        for t, (before, after), (since, until) in zip(times, frames.T, gaps.T, strict=True):
            if before == after and since and not self.data.space.period:  # beyond the record
                continue
            later, rows = since / (since + until) if since else 0.0, times_of(points) == t
            result[rows] = sum(
                share * self._interpolate_frame(self.data.frame(index), places_of(points[rows]))
                for index, share in ((before, 1 - later), (after, later))
                if share
            )
        return result

    def _interpolate_frame(self, frame: "Observations", wanted: Array) -> Array:
        """A plane's grid is bilinear in its whole cells, so only its holes are triangulated."""
        from scipy.interpolate import interpn

        if self._is_volume or not (grid := self.grid_of(frame.places)):
            return self._interpolate(frame.places, frame.velocity, wanted)
        values = interpn(grid.axes, grid.image(frame.velocity).T, wanted, bounds_error=False)
        if (unknown := np.isnan(values[:, 0])).any() and len(rim := Search(frame.places, grid).rim):
            values[unknown] = interpolate_linearly(frame.places[rim], frame.velocity[rim], wanted[unknown])
        return values

    def cycle_time(self, fluctuation: float) -> float:
        # Squared differences grow with the square of the lag, while noise and mismatched positions add
        # the same to every lag, so two lags separate them.
        data, growth = self.data, []
        longest = data.space.period or math.inf
        if len(data.times) < 3 or np.median(np.diff(data.times)) > longest / 4:
            return longest
        for first in np.unique(np.linspace(0, len(data.times) - 3, 12).astype(int)):
            start, *later = self._at_same_places(first)
            changes = [((velocity - start) ** 2).sum(axis=1) for velocity in later]
            known, lags = np.isfinite(sum(changes)), data.times[first + 1 : first + 3] - data.times[first]
            growth.append((changes[1] - changes[0])[known].sum() / max(known.sum(), 1) / np.ptp(lags**2))
        rate = math.sqrt(max(np.mean(growth), 0.0)) / fluctuation
        return min(math.tau / rate, longest) if rate > 0 else longest

    def _at_same_places(self, first: int) -> list[Array]:
        """The velocity in three successive frames."""
        frames = [self.data.frame(first + lag) for lag in range(3)]
        if self._is_volume and not self.grid:
            # The nearest vector in a volume is far off, or else the same particle that has moved on.
            places = self.data.sample(1000).places
            return [LocalFit(frame.places, frame.velocity).interpolate(places) for frame in frames]
        start = frames[0].sample(4000)
        later = [frames[lag].velocity[self._search(first + lag).nearest(start.places)] for lag in (1, 2)]
        return [start.velocity, *later]

    def _near_vectors(self, points: Array) -> Array:
        if not self.data.space.clock:
            return self._near(0 if len(self.data.times) == 1 else -1, places_of(points))
        near, times = np.zeros(len(points), bool), times_of(points)
        starts = np.flatnonzero(np.diff(times, prepend=np.nan))  # of runs of points that share a time
        for frames, gaps in zip(*self._between(times[starts]), strict=True):
            frames = np.where(gaps <= REACH * self.interval, frames, -1)
            frames = np.repeat(frames, np.diff(starts, append=len(times)))
            asked = np.flatnonzero(~near & (frames >= 0))
            asked = asked[np.argsort(frames[asked], kind="stable")]
            for rows in np.split(asked, np.flatnonzero(np.diff(frames[asked])) + 1):
                if len(rows):
                    near[rows] = self._near(int(frames[rows[0]]), places_of(points.take(rows, axis=0)))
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
        elapsed = self.folded(times_of(points)) - self.data.times[0]
        return np.column_stack([places_of(points), elapsed * self.data.speed])

    def _near_vectors(self, points: Array) -> Array:
        positions = self.positions(points)
        near = self._near(-1, positions)
        if period := self.data.space.period:  # the start of the cycle follows its end
            positions[:, -1] -= period * self.data.speed
            near[~near] = self._near(-1, positions[~near])
        return near

    def interpolate(self, points: Array) -> Array:
        known = self.positions(self.data.points)
        return self._interpolate(known, self.data.velocity, self.positions(points))

    def cycle_time(self, fluctuation: float) -> float:
        return self.data.space.period or math.inf

    @cached_property
    def _pooled_spacing(self) -> float:
        return typical_spacing(self.positions(self.data.points[:POOL]))

    @cached_property
    def spacing(self) -> float:
        return self._pooled_spacing if len(self._fullest) < 10 else typical_spacing(self._fullest)

    @cached_property
    def interval(self) -> float:
        return max(super().interval, self._pooled_spacing / self.data.speed)

    def instants(self, longest_interval: float = math.inf) -> Array:
        times = self.data.times
        if len(times) <= MOST_OWN_TIMES:
            return times
        needed = 1 + int(np.ptp(times) / min(self.interval, longest_interval))
        return np.linspace(times[0], times[-1], np.clip(needed, FEWEST_INSTANTS, len(times)))


def _is_stretched(positions: Array) -> bool:
    return len(positions) > 10 and share_on_lines(positions, 10) > STRETCHED


def sampling_of(observations: "Observations") -> Sampling:
    per_frame = len(observations) / max(len(observations.times), 1)
    few = FEW_PER_FRAME[max(len(observations.space.axes), 2)]
    if per_frame < few:
        distinct_places = len(np.unique(observations.places[: 20 * few], axis=0))
        if distinct_places > 3 * per_frame:
            return Tracks(observations)
    return Frames(observations)
