"""What the model's velocity is compared with: each vector, or each particle's displacement."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Array
from ..data import Observations
from ..geometry.space import places_of, times_of

GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)
LONGEST_HALF = 1000  # samples on either side of a displacement's middle


class Measurements(NamedTuple):
    """There is a row for each observation. A `velocity` is the mean of the flow's at `points` ± `reaches`."""

    points: Array
    velocity: Array
    sigmas: Array | None = None  # the uncertainty of each component, where it is known
    reaches: Array | None = None

    @classmethod
    def of(cls, data: Observations) -> Self:
        if "jitter_x" in data.names and "sigma_u" in data.names:
            return cls(*_displacements(data))
        stated = all(f"sigma_{name}" in data.names for name in data.space.components)
        sigmas = _columns(data, "sigma_", data.space.components) if stated else None
        return cls(data.points, data.velocity, sigmas)

    @property
    def sharing(self) -> int:
        """How many successive measurements share their noise, as displacements that overlap do."""
        return 1 if self.reaches is None else 4

    @property
    def typical_sigma(self) -> float:
        stated = np.empty(0) if self.sigmas is None else self.sigmas[self.sigmas > 0]
        return float(np.median(stated)) if len(stated) else 0.0

    def trust(self, floor: float) -> Array | None:
        """Each weight is √(2 / (1 + σ²/σ₀²)), for the median uncertainty σ₀ or else this `floor`.

        None is trusted far beyond the typical one, since uncertainties leave out the errors that all share.
        """
        if self.sigmas is None:
            return None
        return np.sqrt(2 / (1 + np.nan_to_num(self.sigmas / max(self.typical_sigma, floor), nan=1) ** 2))

    def misses(self, velocity_at: Callable[[Array], Array], rows: Array) -> Array:
        """The measured less the modelled velocity in these rows."""
        shifts = [0.0] if self.reaches is None else [-self.reaches[rows], self.reaches[rows]]
        modelled = np.mean([velocity_at(self.points[rows] + shift) for shift in shifts], axis=0)
        return self.velocity[rows] - modelled


def _columns(data: Observations, prefix: str, names: tuple[str, ...]) -> Array:
    return np.column_stack([data[prefix + name] for name in names])


def _displacements(data: Observations) -> list[Array]:
    """A measured displacement over its duration is the mean velocity along the path, taken at Gauss's points.

    A derivative of the positions would be biased wherever it is smoothed or one-sided, and the same bias in
    thousands of tracks does not average out. The error of a displacement is the jitter alone, which does.
    Each spans as many samples as make it about as certain as the smoothed velocity there.
    """
    order = np.lexsort([times_of(data.points), data["id"]])
    points, ids, velocity = data.points[order], data["id"][order], data.velocity[order]
    offsets = _columns(data, "jitter_", data.space.axes)[order]
    sigmas = _columns(data, "sigma_", data.space.components)[order]
    t, rows = times_of(points), np.arange(len(points))
    steps = np.diff(t)[np.diff(ids) == 0]
    step = np.median(steps) if len(steps) else 1.0

    jitter = np.maximum(offsets.std(axis=0), 1e-3 * step * np.nanmedian(sigmas, axis=0))
    wanted = np.mean(jitter / sigmas.clip(1e-30), axis=1) / (np.sqrt(2) * step)
    half = np.nan_to_num(wanted).round().clip(1, LONGEST_HALF).astype(int)
    start = np.maximum(rows - half, np.searchsorted(ids, ids))
    end = np.minimum(rows + half, np.searchsorted(ids, ids, "right") - 1)
    # A sample that the checks have left alone in its track keeps its smoothed velocity.
    alone = (start == end)[:, None]
    duration = np.where(alone, 1, (t[end] - t[start])[:, None])
    measured = places_of(points) + offsets
    chords = np.where(alone, velocity, (measured[end] - measured[start]) / duration)
    sigmas = np.where(alone, sigmas, np.sqrt(2) * jitter / duration)

    early, late = (_on_path(points, velocity, ids, start, end, share) for share in GAUSS)
    return [part[np.argsort(order)] for part in ((early + late) / 2, chords, sigmas, (late - early) / 2)]


def _on_path(points: Array, velocity: Array, ids: Array, start: Array, end: Array, share: float) -> Array:
    """The point at this share of the time from each `start` to its `end`, on a cubic between two samples."""
    t, path = times_of(points), places_of(points)
    wanted = t[start] + share * (t[end] - t[start])
    clock = t - t.min() + 2 * np.ptp(t) * ids.astype(float)  # it rises through one track after another
    before = np.searchsorted(clock, clock + wanted - t, "right") - 1
    before = before.clip(start, np.maximum(end - 1, start))
    after = np.minimum(before + 1, end)
    interval, chord = (t[after] - t[before])[:, None], path[after] - path[before]
    s = (wanted - t[before])[:, None] / np.where(interval > 0, interval, 1)
    bend = (1 - s) * (velocity[before] * interval - chord) - s * (velocity[after] * interval - chord)
    return np.column_stack([wanted, path[before] + s * chord + s * (1 - s) * bend])
