"""Snapshots are reduced to their mean and covariances, in memory that does not grow with their number.

They are read twice. The first pass keeps a random sample, which shows where the nodes are and what is
usual at each. The second sums the products of the vectors that are no outliers.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations_with_replacement, groupby

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...geometry.space import Space, norm, places_of, points_at, times_of
from ..checks.outliers import SPEED_ALLOWANCE, find_outliers
from ..findings import Finding, Level
from ..observations import Observations, Provenance
from ..quantities import OBSERVED
from ..settings import Crop, DataSettings
from ..stencils import typical_spacing
from .frames import Piece

SAMPLE = 1_000_000  # vectors, or more if that is less than HISTORY frames
HISTORY = 40
THINNING = 0.75  # a sample that has grown too large keeps this share
FEWEST_SAMPLES = 5
LEAST_SHARE = 0.2  # of the typical node's samples; a node seen more rarely is seen only in special moments
ENOUGH_SAMPLES = 100  # these give a variance to 14%, and set the size of bins
PHASES = (8, 32)  # the fewest and the most bins, where the snapshots are not locked to phases
LOCKED = 0.95  # the coherence of snapshots with the phases that they are locked to
# A value is wild this many times the 5% to 95% range beyond that range, or at 6.6 σ of a Gaussian.
FENCE = 1.5


class Sample:
    """Every vector that it is shown has the same chance of being kept."""

    def __init__(self) -> None:
        self.parts: list[Array] = []  # rows of x, y, z and the components
        self.kept = self.seen = 0
        self.rate, self.limit, self.random = 1.0, SAMPLE, np.random.default_rng(0)

    def add(self, piece: Piece) -> Piece:
        """The piece is returned with only a row for each of its times, to be placed in the sequence."""
        times, rows = piece.times, self.random.random(len(piece.points)) < self.rate
        places = np.pad(places_of(piece.points)[rows], ((0, 0), (0, 4 - piece.points.shape[1])))
        self.parts.append(np.hstack([places, piece.velocity[rows]]))
        self.kept, self.seen = self.kept + len(self.parts[-1]), self.seen + len(piece.points)
        self.limit = max(self.limit, HISTORY * len(piece.points) // max(len(times), 1))
        while self.kept > self.limit:
            self.parts = [part[self.random.random(len(part)) < THINNING] for part in self.parts]
            self.kept, self.rate = sum(map(len, self.parts)), THINNING * self.rate
        return replace(piece, points=points_at(times, np.zeros((1, 3))), values=np.empty((len(times), 0)))

    def places_and_velocity(self, axes: int) -> tuple[Array, Array]:
        """In a plane the velocity has a w unless that is missing in places, or is zero."""
        rows = np.vstack(self.parts)
        places, velocity = rows[:, :axes], rows[:, 3:]
        if not (np.isfinite(velocity).all() and velocity[:, -1].any()):
            velocity = velocity[:, :axes]
        whole = np.isfinite(places).all(axis=1) & np.isfinite(velocity).all(axis=1)
        return places[whole], velocity[whole]


class Nodes:
    """The nodes are the places that recur in the snapshots, or else the centres of square or cubic bins."""

    def __init__(self, places: Array, per_bin: float) -> None:
        self.side = 0.0
        self._gather(places)
        if len(self.keys) > len(places) / 2:
            self.side = typical_spacing(places) * per_bin ** (1 / places.shape[1])
            self._gather(self._nearest(places))

    def _gather(self, places: Array) -> None:
        self.lines = [np.unique(column) for column in places.T]
        self.keys, first = np.unique(self._keys(places), return_index=True)
        self.places = places[first]

    def _keys(self, places: Array) -> Array:
        """One number for each place lets a flat search find its node."""
        keys = np.zeros(len(places), np.int64)
        for lines, column in zip(self.lines, places.T, strict=True):
            keys = keys * len(lines) + np.searchsorted(lines, column)
        return keys

    def _nearest(self, places: Array) -> Array:
        return np.round(places / self.side) * self.side if self.side else places

    def locate(self, places: Array) -> tuple[Array, Array]:
        """Each place gets its node, or -1 if it has none, and in a bin its offsets from the centre."""
        nearest = self._nearest(places)
        nodes = np.searchsorted(self.keys, self._keys(nearest)).clip(max=len(self.keys) - 1)
        offsets = (places - nearest) / self.side if self.side else np.empty((len(places), 0))
        return np.where((self.places[nodes] == nearest).all(axis=1), nodes, -1), offsets


class Phases:
    """The phases are those that the snapshots are locked to, or else equal bins. No period gives one."""

    def __init__(self, times: Array, period: float | None) -> None:
        self.period, self.count, self.shift, self.locked = period, 1, 0.0, True
        if period:
            for count in range(1, min(len(times) // FEWEST_SAMPLES, 360) + 1):
                coherence = np.exp(2j * np.pi * count * times / period).mean()
                if abs(coherence) > LOCKED:
                    self.count, self.shift = count, round(float(np.angle(coherence)) / (2 * np.pi), 9) % 1
                    break
            else:
                self.count, self.locked = int(np.clip(len(times) // ENOUGH_SAMPLES, *PHASES)), False
        self.times = (np.arange(self.count) + self.shift) / self.count * (period or 0)

    def locate(self, times: Array) -> tuple[Array, Array]:
        """Each time gets its phase, and in a bin its offset from the centre."""
        turns = times / (self.period or np.inf) * self.count - self.shift
        offsets = np.empty((len(times), 0)) if self.locked else (turns - np.round(turns))[:, None]
        return np.round(turns).astype(int) % self.count, offsets


class Moments:
    """Each cell sums the products of 1, the offsets from its centre, and the components of the velocity."""

    def __init__(self, cells: int, offsets: int, components: int) -> None:
        self.offsets, self.width = offsets, 1 + offsets + components
        self.pairs = list(combinations_with_replacement(range(self.width), 2))
        self.sums = np.zeros((len(self.pairs), cells))

    @property
    def counts(self) -> Array:
        return self.sums[0]

    def add(self, cells: Array, rows: Array) -> None:
        factors = [np.ones(len(cells)), *rows.T]
        for sums, (first, second) in zip(self.sums, self.pairs, strict=True):
            np.add.at(sums, cells, factors[first] * factors[second])

    def statistics(self, cells: Array) -> tuple[Array, Array, Array]:
        """The cells get their means and covariances, and whether their samples lie round their centres.

        The mean flow changes across a bin, which would pass for a fluctuation. So a linear trend in the
        offsets is fitted: the mean is its value at the centre, and the covariances are those about it.
        """
        counts, n = self.counts[cells], self.offsets
        products = np.empty((len(cells), self.width, self.width))
        for sums, (first, second) in zip(self.sums, self.pairs, strict=True):
            products[:, first, second] = products[:, second, first] = sums[cells] / counts
        means = products[:, :1, 1:]
        spread = products[:, 1:, 1:] - means.swapaxes(1, 2) * means
        slopes = np.linalg.solve(spread[:, :n, :n] + 1e-9 * np.eye(n), spread[:, :n, n:])
        unbiasing = counts / (counts - 1 - n)
        covariances = (spread[:, n:, n:] - spread[:, n:, :n] @ slopes) * unbiasing[:, None, None]
        centred = (means[:, 0, :n] ** 2 <= np.diagonal(spread, axis1=1, axis2=2)[:, :n]).all(axis=1)
        return (means[..., n:] - means[..., :n] @ slopes)[:, 0], covariances, np.asarray(centred)


def average(
    pieces: Iterable[Piece], timed: list[Piece], sample: Sample, settings: DataSettings
) -> Observations:
    """The `pieces` are the second pass, and `timed` is what the first left of each, with its times."""
    crop, space = settings.crop, Space(settings.space.axes, clock=False)
    places, velocity = sample.places_and_velocity(len(space.axes))
    # The zones of a file may share a time, while separate runs may each count from zero.
    files = [[piece.times for piece in own] for _, own in groupby(timed, key=lambda piece: piece.path)]
    stamps = np.concatenate([np.unique(np.concatenate(times)) for times in files])
    times = stamps[Crop(t=crop.t).keeps(points_at(stamps, places[:1]))]
    in_view = crop.model_copy(update={"t": None}).keeps(points_at(0, places))
    if not (len(times) and in_view.any()):
        raise crop.refusal(points_at([stamps.min(), stamps.max()], places))
    if len(times) < FEWEST_SAMPLES:
        raise InputError(
            f"data.average needs {FEWEST_SAMPLES} snapshots or more, and there are {len(times)}; "
            "for a mean field set data.steady = true instead"
        )
    places, velocity, components = places[in_view], velocity[in_view], "uvw"[: velocity.shape[1]]

    phases = Phases(times, settings.period)
    share_sampled = sample.kept / sample.seen * len(stamps) / len(times)
    nodes = Nodes(places, max(ENOUGH_SAMPLES * phases.count * share_sampled, HISTORY))
    low, high = _fences(nodes.locate(places)[0], velocity)
    offsets = (len(space.axes) if nodes.side else 0) + (0 if phases.locked else 1)
    moments = Moments(phases.count * len(nodes.keys), offsets, len(components))

    rejected, noise = Counter[str](), None
    for piece, stamped in zip(pieces, timed, strict=True):
        piece.points[:, 0] = stamped.points[np.searchsorted(piece.times, times_of(piece.points)), 0]
        piece = piece.within(space)
        kept = crop.keeps(piece.points)
        values = piece.velocity[kept, : len(components)]
        data = Observations.from_arrays(piece.points[kept], values, names=tuple(components), space=space)
        node, in_space = nodes.locate(data.places)
        phase, in_time = phases.locate(times_of(data.points))
        wild = np.zeros(len(data), bool)
        if settings.remove_outliers and len(data) > 1 and data.speed:
            noise = float(np.nan_to_num(data.sampling.noise())) if noise is None else noise
            wild = find_outliers(data, (), wild, noise, settings.outlier_threshold)
            wild |= ((data.values < low[node]) | (data.values > high[node])).any(axis=1)
        good = (node >= 0) & ~wild
        moments.add((phase * len(nodes.keys) + node)[good], np.hstack([in_space, in_time, data.values])[good])
        rejected.update(cropped=int((~kept).sum()), outlier=int((wild & (node >= 0)).sum()))

    averaged, counts = _results(moments, nodes, phases, components)
    rejected["too few samples"] = sample.seen - rejected.total() - int(counts.sum())
    finding = _finding(len(times), float(np.median(counts)), rejected["outlier"] / sample.seen)
    provenance = Provenance(snapshots=len(times), rejected=rejected, findings=(finding,))
    return replace(averaged, provenance=provenance)


def _fences(nodes: Array, velocity: Array) -> tuple[Array, Array]:
    """Each node gets the lowest and the highest velocity that its own history makes believable."""
    counts = np.bincount(nodes)
    first, last = np.cumsum(counts) - counts, np.cumsum(counts) - 1
    tail = np.minimum(np.maximum(counts // 20, 1), (counts - 1) // 2)
    ordered = np.column_stack([column[np.lexsort([column, nodes])] for column in velocity.T])
    low, high = ordered[first + tail], ordered[last - tail]
    # At the edge of a turbulent region a node is nearly always calm, and its rare gusts are real.
    margin = FENCE * np.maximum(high - low, 2 * SPEED_ALLOWANCE * np.median(norm(velocity)))
    margin[counts < 2 * FEWEST_SAMPLES] = np.inf
    return low - margin, high + margin


def _results(moments: Moments, nodes: Nodes, phases: Phases, components: str) -> tuple[Observations, Array]:
    """The cells that have enough samples become observations, which come with those numbers of samples."""
    typical = np.median(moments.counts[moments.counts > 0]) if moments.counts.any() else 0
    cells = np.flatnonzero(moments.counts >= max(FEWEST_SAMPLES + moments.offsets, LEAST_SHARE * typical))
    means, covariances, centred = moments.statistics(cells)
    if not centred.any():
        raise InputError(
            "no place has enough valid samples at one phase for data.average; give more snapshots"
        )
    columns = dict(zip(components, means.T, strict=True))
    for (i, first), (j, second) in combinations_with_replacement(enumerate(components), 2):
        columns[first + second] = covariances[:, i, j].clip(0 if i == j else -np.inf)
    for name in components[: nodes.places.shape[1]]:
        columns[f"sigma_{name}"] = np.sqrt(columns[2 * name] / moments.counts[cells])
    names = tuple(name for name in OBSERVED if name in columns)
    phase, node = np.divmod(cells[centred], len(nodes.keys))
    points = np.column_stack([phases.times[phase], nodes.places[node]])
    values = np.column_stack([columns[name][centred] for name in names])
    return Observations(points, values, names), moments.counts[cells[centred]]


def _finding(snapshots: int, samples: float, outliers: float) -> Finding:
    level: Level = "ok" if samples >= ENOUGH_SAMPLES / 2 else "warning"
    message = (
        f"The average of {snapshots:,} snapshots, less {outliers:.2%} outliers, has typically {samples:,.0f} "
        f"samples for a vector, which leaves the stresses uncertain by about {np.sqrt(2 / samples):.0%}"
    )
    return Finding("samples", level, message + ("." if level == "ok" else "; give more snapshots."), samples)
