"""Samples that share an id are one particle's track, which gives its velocity if the file has none."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...geometry.space import Space, norm, places_of, times_of
from ..checks.content import MUCH_NOISE
from ..checks.time_scale import REFUSAL, WARNING
from ..findings import Finding, Level, grade
from ..quantities import OBSERVED
from ..smoothing import smooth
from .frames import Piece

LONGEST_GAP = 5.5  # typical steps; after a longer one an id may belong to another particle
JUMP = 6.0  # times the usual kink in a track
LEAST_JUMP = 0.1  # of a typical step's length
FOLLOWING = 0.2  # the share of their way by which particles may miss where their velocities lead
SCATTERED = 0.5  # jitter, over the spread of all particles, at which the ids follow nothing
NAME_VELOCITY = "if the files hold velocities, name them in data.columns.u and data.columns.v"


def follow_tracks(pieces: list[Piece], space: Space, scaled: bool) -> list[Finding]:
    """The pieces get the columns that their tracks can give, and `id` then numbers the unbroken tracks.

    Unless the pieces are `scaled`, their times, places and velocities need not agree.
    """
    points = np.vstack([piece.points for piece in pieces])
    columns = dict(zip(pieces[0].names, np.vstack([piece.values for piece in pieces]).T, strict=True))
    rows, lengths, cuts = _link(points, columns.pop("id"), _owners(pieces))
    found: dict[str, Array] = {}
    positions_only = "u" not in columns
    if positions_only:
        if not len(rows):
            raise InputError(f"no u and v, and no particle moves under one id; {NAME_VELOCITY}")
        points[rows, 1:], found, findings = _from_positions(points[rows], lengths, space)
    else:
        velocity = np.column_stack([columns[name][rows] for name in space.components])
        factor = _speed_ratio(points[rows], velocity, lengths) if len(rows) else None
        findings = [_time_scale_finding(factor)] if factor and scaled else []
        if not factor:  # such ids number the nodes of a mesh
            rows, lengths, cuts = rows[:0], lengths[:0], 0
    if cuts:
        share = cuts / (cuts + len(rows) - len(lengths))
        message = f"Tracks are cut at {cuts:,} links ({share:.2%}), which seem to join different particles."
        findings.append(Finding("links", grade(share, 0.05, np.inf), message, share))
    if len(rows):
        found["id"] = np.repeat(np.arange(len(lengths)), lengths)
    for name, own in found.items():
        columns[name] = np.full(len(points), np.nan)
        columns[name][rows] = own

    names = tuple(name for name in OBSERVED if name in columns)
    ends = np.cumsum([len(piece.points) for piece in pieces])
    for piece, end in zip(pieces, ends, strict=True):
        own = np.arange(end - len(piece.points), end)
        if positions_only:
            own = own[np.isfinite(columns["u"][own])]
            piece.rejected["in no track"] = len(piece.points) - len(own)
        piece.names, piece.points = names, points[own]
        piece.values = np.column_stack([columns[name][own] for name in names])
    return findings


def _owners(pieces: list[Piece]) -> Array:
    """Files that each hold tracks over the same times, as OpenLPT's do, each number their own."""
    files: dict[Path, set[float]] = defaultdict(set)
    for piece in pieces:
        files[piece.path].update(piece.times)
    spans = [times for times in files.values() if len(times) > 1]
    overlap = sum(map(len, spans)) > len(set[float]().union(*spans))
    overlap |= pieces[0].table.dialect.sorts_tracks
    numbers = {path: number if overlap else 0 for number, path in enumerate(files)}
    return np.repeat([numbers[piece.path] for piece in pieces], [len(piece.points) for piece in pieces])


def _link(points: Array, ids: Array, owners: Array) -> tuple[Array, Array, int]:
    """The rows of the tracks come one track after another, with their lengths and a count of cuts."""
    rows = np.lexsort([times_of(points), ids, owners])
    rows = rows[ids[rows] >= 0]  # trackers mark an unlinked particle with -1

    def links() -> tuple[Array, Array]:
        return (np.diff(ids[rows]) == 0) & (np.diff(owners[rows]) == 0), np.diff(points[rows], axis=0)

    linked, steps = links()
    if (twice := linked & (times_of(steps) == 0)).any():  # nothing tells which of the two goes on
        rows = rows[~(np.r_[twice, False] | np.r_[False, twice])]
        linked, steps = links()
    if not places_of(steps)[linked].any():
        return rows[:0], rows[:0], 0
    linked &= times_of(steps) < LONGEST_GAP * np.median(times_of(steps)[linked])
    wrong = _wrong_links(np.where(linked[:, None], steps, np.nan))
    lengths = np.diff(np.flatnonzero(np.r_[True, ~linked | wrong, True]))
    return rows[np.repeat(lengths > 1, lengths)], lengths[lengths > 1], int(wrong.sum())


def _wrong_links(steps: Array) -> Array:
    """A jump to another particle bends a track one way and straight back, which a real turn does not.

    The first or last link has only one bend, and is wrong if that is far sharper than the next.
    """
    intervals, velocity = times_of(steps), places_of(steps) / steps[:, :1]
    bends = np.diff(velocity, axis=0) * np.minimum(intervals[1:], intervals[:-1])[:, None]
    bends = np.pad(bends, ((2, 2), (0, 0)), constant_values=np.nan)
    sizes = norm(bends)
    if np.isnan(sizes).all():
        return np.zeros(len(steps), bool)
    limit = max(JUMP * np.nanmedian(sizes), LEAST_JUMP * np.nanmedian(norm(places_of(steps))))
    earlier, before, after, later = sizes[:-3], sizes[1:-2], sizes[2:-1], sizes[3:]
    within = (np.minimum(before, after) > limit) & ((bends[1:-2] * bends[2:-1]).sum(axis=1) < 0)
    first = np.isnan(before) & (after > np.fmax(limit, JUMP * later))
    last = np.isnan(after) & (before > np.fmax(limit, JUMP * earlier))
    return within | first | last


def _steps(rows: Array, lengths: Array) -> Array:
    """Each row gets the change to the next of its track, which for the last is zero."""
    steps = np.diff(rows, axis=0, append=rows[-1:])
    steps[np.cumsum(lengths) - 1] = 0
    return steps


def _positions(points: Array, lengths: Array) -> Array:
    """Time counts as the distance that particles cover in it."""
    steps = _steps(points, lengths)
    return points * np.r_[norm(places_of(steps)).sum() / times_of(steps).sum(), np.ones(points.shape[1] - 1)]


def _named(pattern: str, names: tuple[str, ...], vectors: Array) -> dict[str, Array]:
    return dict(zip(map(pattern.format, names), vectors.T, strict=True))


def _from_positions(
    points: Array, lengths: Array, space: Space
) -> tuple[Array, dict[str, Array], list[Finding]]:
    """The smoothed places come with the columns that follow from them."""
    states, sigma, jitter = smooth(times_of(points), places_of(points), lengths, _positions(points, lengths))
    places, velocity, _ = states
    columns = _named("{}", space.components, velocity) | _named("sigma_{}", space.components, sigma)
    columns |= _named("jitter_{}", space.axes, places_of(points) - places)
    source = f"Velocities come from the positions along {len(lengths):,} tracks"
    if np.isnan(jitter).any():
        message = f"{source}, which are too short to tell jitter from motion; that takes four samples."
        return places, columns, [Finding("jitter", "untested", message)]
    share = float(np.median(norm(sigma)) / np.sqrt(len(jitter)) / (np.percentile(norm(velocity), 75) or 1))
    scattered = norm(jitter) > SCATTERED * norm(places_of(points).std(axis=0))
    level: Level = "refused" if scattered else grade(share, MUCH_NOISE, np.inf)
    sizes = ", ".join(f"{size:.2g} in {axis}" for axis, size in zip(space.axes, jitter, strict=True))
    fix = "" if level == "ok" else "; check that an id stays with one particle, or give longer tracks"
    message = f"{source}, whose jitter of {sizes} leaves them uncertain by {share:.1%} of the speed{fix}."
    return places, columns, [Finding("jitter", level, message, float(np.sqrt(np.mean(jitter**2))))]


def _speed_ratio(points: Array, velocity: Array, lengths: Array) -> float | None:
    """Particles move this many times as fast as their velocities say, if they follow those at all."""
    steps, starts = _steps(points, lengths), np.cumsum(lengths) - lengths
    moved = np.add.reduceat(places_of(steps), starts)
    carried = np.add.reduceat((velocity + _steps(velocity, lengths) / 2) * steps[:, :1], starts)
    moved, carried = moved[carried.any(axis=1)], carried[carried.any(axis=1)]
    if not len(moved):
        return None
    factor = float(np.median((moved * carried).sum(axis=1) / (carried**2).sum(axis=1)))
    miss = np.median(norm(moved - factor * carried) / norm(carried))
    return factor if miss < FOLLOWING * factor else None


def _time_scale_finding(factor: float) -> Finding:
    level = grade(max(factor, 1 / factor), WARNING, REFUSAL)
    message = f"Particles move {factor:.3g} times as fast as their velocities say"
    if level != "ok":
        message += (
            f"; multiply data.frame_interval (or the times) by {factor:.3g}, or set data.length_unit and "
            "data.velocity_unit"
        )
    return Finding("time_scale", level, f"{message}.", factor)
