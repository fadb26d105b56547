"""The one container for measured and for true values."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..geometry.space import Space, norm, places_of, times_of
from .findings import Finding
from .sampling import Sampling, sampling_of

GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Provenance:
    """Where observations came from, and what reading noticed."""

    sources: tuple[Path, ...] = ()
    format: str = "arrays"
    si_units: bool = False  # units were stated, so everything has been converted to SI
    columns: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)  # name and unit, by role
    vectors_read: int = 0
    snapshots: int = 0  # how many went into an average, if these observations are one
    rejected: Mapping[str, int] = field(default_factory=dict)  # counts by cause
    findings: tuple[Finding, ...] = ()
    epoch: str = ""  # the date that times count from, if the files state one


@dataclass(frozen=True, eq=False)
class Observations:
    """Values of named quantities at points of a space, sorted by time.

    `values` has a column for each of `names`, the velocity's first, and `observations["u"]` is one of them.
    Points and velocities are finite. A further column, such as a stress, is NaN where it alone is missing.
    """

    points: Array
    values: Array
    names: tuple[str, ...] = ("u", "v")
    space: Space = field(default_factory=Space)
    provenance: Provenance = field(default_factory=Provenance)

    @classmethod
    def from_arrays(cls, points: Array, values: Array, **details: Any) -> Self:
        """Observations from rows in any order. Rows that are not finite are left out."""
        points, values = np.asarray(points, np.float64), np.asarray(values, np.float64)
        rows = np.flatnonzero(np.isfinite(points).all(axis=1) & np.isfinite(values).all(axis=1))
        rows = rows[np.argsort(times_of(points)[rows], kind="stable")]
        return cls(points[rows], values[rows], **details)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Array], space: Space) -> Self:
        provenance = Provenance(si_units=bool(stored["si_units"]), epoch=str(stored.get("epoch", "")))
        return cls(stored["points"], stored["values"], tuple(stored["names"].tolist()), space, provenance)

    def stored(self) -> dict[str, Any]:
        """The arrays that a run keeps, so that it never needs the original files again."""
        arrays = {"points": self.points, "values": self.values.astype(np.float32, copy=False)}
        origin = {"si_units": self.provenance.si_units, "epoch": self.provenance.epoch}
        return arrays | origin | {"names": np.array(self.names)}

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, name: str) -> Array:
        return self.values[:, self.names.index(name)]

    @property
    def places(self) -> Array:
        return places_of(self.points)

    @property
    def velocity(self) -> Array:
        return self.values[:, : len(self.space.axes)]

    @cached_property
    def bounds(self) -> Array:
        """The lowest and the highest value of each coordinate."""
        return np.transpose([(column.min(), column.max()) for column in self.points.T])

    @cached_property
    def sampling(self) -> Sampling:
        return sampling_of(self)

    @property
    def spacing(self) -> float:
        return self.sampling.spacing

    def select(self, rows: ArrayLike | slice) -> Self:
        """The observations picked by a mask, indices or a slice, still sorted by time."""
        if isinstance(rows, slice):
            return replace(self, points=self.points[rows], values=self.values[rows])
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else np.sort(rows.astype(np.intp) % len(self))
        return replace(self, points=self.points.take(rows, axis=0), values=self.values.take(rows, axis=0))

    def without(self, causes: Mapping[str, Array]) -> Self:
        """Leaves out the rows that each cause marks, and counts them among the rejected."""
        counts = Counter({cause: int(rows.sum()) for cause, rows in causes.items()})
        kept = self.select(~np.any(list(causes.values()), axis=0)) if counts.total() else self
        rejected = dict(Counter(self.provenance.rejected) + counts)
        return replace(kept, provenance=replace(self.provenance, rejected=rejected))

    def sample(self, count: int) -> Self:
        """Gives at most `count` of the observations, the same ones at every call."""
        if len(self) <= count:
            return self
        return self.select(np.random.default_rng(0).choice(len(self), count, replace=False))

    @cached_property
    def frame_starts(self) -> Array:
        """The first row of each frame, then the number of rows."""
        t = times_of(self.points)
        return np.r_[0, np.flatnonzero(t[1:] != t[:-1]) + 1, len(t)] if len(t) else np.zeros(1, int)

    @cached_property
    def times(self) -> Array:
        """The distinct times, ascending."""
        return times_of(self.points)[self.frame_starts[:-1]]

    def frame_rows(self, index: int) -> slice:
        return slice(self.frame_starts[index], self.frame_starts[index + 1])

    def frame(self, index: int) -> Self:
        return self.select(self.frame_rows(index))

    def spread_frames(self, count: int) -> Array:
        """The indices of at most `count` frames, spread unevenly so as to meet every phase of a cycle."""
        if count >= len(self.times):
            return np.arange(len(self.times))
        return np.unique(((0.5 + np.arange(count) * GOLDEN_RATIO) % 1 * len(self.times)).astype(int))

    @cached_property
    def speed(self) -> float:
        """A typical speed of the moving vectors, which neither a few wild ones nor still fluid sways."""
        speeds = norm(self.sample(100_000).velocity)
        upper_quartile, fast = np.percentile(speeds[speeds > 0], [75, 97]) if speeds.any() else (0, 0)
        return float(max(upper_quartile, fast / 3))

    @cached_property
    def stream(self) -> Array:
        """The median velocity along the mean flow, which a wake barely moves. It is zero in still fluid."""
        velocity = self.sample(100_000).velocity
        mean = velocity.mean(axis=0)
        if norm(mean) <= self.speed / 4:
            return np.zeros_like(mean)
        direction = mean / norm(mean)
        return direction * max(np.median(velocity @ direction), self.speed / 4)
