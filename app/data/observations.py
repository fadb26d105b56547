"""The one container for measured velocities."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..arrays import Array
from .findings import Finding
from .grid import Grid
from .neighbours import typical_spacing
from .settings import DataSettings

FEW_PER_FRAME = 500
GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Observations:
    """Valid, finite velocity vectors, sorted by time."""

    points: Array  # (N, 3): t, x, y
    velocity: Array  # (N, 2): u, v
    sources: tuple[Path, ...] = ()
    format: str = "arrays"
    si_units: bool = False  # units were stated, so everything has been converted to SI
    columns: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)  # name and unit, by role
    vectors_read: int = 0
    rejected: Mapping[str, int] = field(default_factory=dict)  # counts by cause
    findings: tuple[Finding, ...] = ()  # what reading itself noticed

    @classmethod
    def from_arrays(cls, points: Array, velocity: Array, **details: Any) -> Self:
        """Observations from rows in any order. Rows that are not finite are rejected."""
        points, velocity = np.asarray(points, np.float64), np.asarray(velocity, np.float64)
        rows = np.flatnonzero(np.isfinite(points).all(axis=1) & np.isfinite(velocity).all(axis=1))
        rows = rows[np.argsort(points[rows, 0], kind="stable")]
        rejected = {"not finite": len(points) - len(rows)} if len(rows) < len(points) else {}
        return cls(points[rows], velocity[rows], vectors_read=len(points), rejected=rejected, **details)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def missing_settings(self) -> list[str]:
        """The keys of `[data]` without which the scales are unknown."""
        return [finding.name for finding in self.findings if finding.name in DataSettings.model_fields]

    def select(self, rows: Array | slice) -> Self:
        """The vectors picked by a mask, indices or a slice, still sorted by time."""
        if not isinstance(rows, slice):
            rows = np.asarray(rows)
            rows = np.flatnonzero(rows) if rows.dtype == bool else np.sort(rows.astype(np.intp) % len(self))
        return replace(self, points=self.points[rows], velocity=self.velocity[rows])

    @cached_property
    def frame_starts(self) -> Array:
        """The first row of each frame, then the number of rows."""
        t = self.points[:, 0]
        return np.r_[0, np.flatnonzero(t[1:] != t[:-1]) + 1, len(t)] if len(t) else np.zeros(1, int)

    @cached_property
    def times(self) -> Array:
        """The distinct times, ascending."""
        return self.points[self.frame_starts[:-1], 0]

    def frame_rows(self, index: int) -> slice:
        return slice(self.frame_starts[index], self.frame_starts[index + 1])

    def frame(self, index: int) -> Self:
        return self.select(self.frame_rows(index))

    def frames(self) -> Iterator[Self]:
        """The vectors of each time in turn, as views."""
        return map(self.frame, range(len(self.times)))

    def spread_frames(self, count: int) -> Array:
        """The indices of at most `count` frames, spread unevenly so as to meet every phase of a cycle."""
        if count >= len(self.times):
            return np.arange(len(self.times))
        return np.unique(((0.5 + np.arange(count) * GOLDEN_RATIO) % 1 * len(self.times)).astype(int))

    def sample(self, count: int) -> Self:
        """At most `count` vectors, the same ones at every call."""
        if len(self) <= count:
            return self
        return self.select(np.random.default_rng(0).choice(len(self), count, replace=False))

    @cached_property
    def speed(self) -> float:
        """A typical speed of the moving vectors, which neither a few wild ones nor still fluid sways."""
        speeds = np.hypot(*self.sample(100_000).velocity.T)
        upper_quartile, fast = np.percentile(speeds[speeds > 0], [75, 97]) if speeds.any() else (0, 0)
        return float(max(upper_quartile, fast / 3))

    @cached_property
    def stream(self) -> Array:
        """The median velocity along the mean flow, which a wake barely moves; zero in still fluid."""
        velocity = self.sample(100_000).velocity
        mean = velocity.mean(axis=0)
        if np.hypot(*mean) <= self.speed / 4:
            return np.zeros(2)
        direction = mean / np.hypot(*mean)
        return direction * max(np.median(velocity @ direction), self.speed / 4)

    @cached_property
    def sparse(self) -> bool:
        """Whether frames hold a few vectors each, in changing places, and so must be pooled in time."""
        per_frame = len(self) / len(self.times)
        if per_frame >= FEW_PER_FRAME:
            return False
        return len(np.unique(self.points[: 20 * FEW_PER_FRAME, 1:], axis=0)) > 3 * per_frame

    def space_time(self, points: Array | None = None) -> Array:
        """x, y and the distance that the flow covers by time t: one metric for space and time."""
        points = self.points if points is None else points
        return np.column_stack([points[:, 1:], (points[:, 0] - self.times[0]) * self.speed])

    @cached_property
    def _fullest(self) -> Array:
        """The positions in the frame with most vectors."""
        return self.frame(int(np.diff(self.frame_starts).argmax())).points[:, 1:]

    @cached_property
    def grid(self) -> Grid | None:
        """The grid of the fullest frame, or None for scattered data."""
        return None if self.sparse else Grid.of(self._fullest)

    @cached_property
    def spacing(self) -> float:
        """The typical distance between neighbours in a frame, or in space-time if frames are nearly empty."""
        if len(self._fullest) < 10 and self.sparse:
            return typical_spacing(self.space_time(self.points[:200_000]))
        return self.grid.spacing if self.grid else typical_spacing(self._fullest)
