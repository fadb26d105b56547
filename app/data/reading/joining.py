"""The pieces of a recording are joined into one set of observations."""

from collections import Counter

import numpy as np

from ...arrays import Array
from ...geometry.space import Space, times_of
from ..findings import Finding
from ..observations import Observations, Provenance
from ..quantities import STRESS, UNCERTAINTY, stresses_in
from ..settings import DataSettings
from .frames import Piece
from .overlap import are_views, conflict_finding, merge_repeats, repeats
from .stresses import OTHERWISE


def join(pieces: list[Piece], settings: DataSettings) -> Observations:
    """The pieces become one record, in which the views of a steady flow are one field."""
    count, (shared, sharing) = len(pieces), _shared_times(pieces)
    points, values, names = _merge(pieces)
    rejected, space = Counter[str](), settings.space
    if not (kept := settings.crop.keeps(points)).any():
        raise settings.crop.refusal(points)
    if not kept.all():
        points, values, rejected["cropped"] = points[kept], values[kept], int((~kept).sum())
    measured, findings = _measured(names, values, space)
    if measured != names:
        names, values = measured, values[:, np.isin(names, measured)]
    conflicts = 0
    if len(shared):
        rows = np.flatnonzero(np.isin(times_of(points), shared))
        copies, conflicts = repeats(points[rows], values[rows, : len(space.axes)])
        points, values = np.delete(points, rows[copies], axis=0), np.delete(values, rows[copies], axis=0)
        rejected["duplicate"] = len(copies)

    if settings.steady:
        frames, before = len(np.unique(times_of(points))), len(points)
        one_field = frames > 1 and ("uu" in names or (frames <= count and are_views(points)))
        if one_field:
            times_of(points)[:] = times_of(points)[0]
        if one_field or conflicts:
            points, values, overlap = merge_repeats(points, values)
            findings += overlap
        rejected["merged with another"] = before - len(points)
    elif conflicts:
        findings += [conflict_finding(" and ".join(sharing[:2]), conflicts)]
    provenance = Provenance(rejected=rejected, findings=tuple(findings))
    return Observations(points, values, names, provenance=provenance)


def _shared_times(pieces: list[Piece]) -> tuple[Array, list[str]]:
    """Vectors may repeat at the times of several pieces, or of one with conflicts. Their files come too."""
    own = [np.repeat(piece.times, 2 if piece.conflicts else 1) for piece in pieces]
    times, counts = np.unique(np.concatenate(own), return_counts=True)
    shared = times[counts > 1]
    paths = [str(piece.path) for piece, held in zip(pieces, own, strict=True) if np.isin(held, shared).any()]
    return shared, list(dict.fromkeys(paths))


def _merge(pieces: list[Piece]) -> tuple[Array, Array, tuple[str, ...]]:
    """The pieces are dropped as they are copied, so that a long record is in memory only once."""
    names, end = pieces[0].names, sum(len(piece.points) for piece in pieces)
    points, values = np.empty((end, pieces[0].points.shape[1])), np.empty((end, len(names)))
    while pieces:
        piece = pieces.pop()
        rows = slice(end - len(piece.points), end)
        points[rows], values[rows], end = piece.points, piece.values, rows.start
    if (points[1:, 0] < points[:-1, 0]).any():
        order = np.argsort(points[:, 0], kind="stable")
        points, values = points[order], values[order]
    return points, values, names


def _measured(names: tuple[str, ...], values: Array, space: Space) -> tuple[tuple[str, ...], list[Finding]]:
    """A planar solver writes a w of zeros, and one that has not begun to sample writes such stresses."""
    further = zip(names[2:], values.T[2:], strict=True)
    filled = {name for name, column in further if (np.abs(column) > 0).any()}
    findings, stresses = [], stresses_in(space)
    if filled.intersection(stresses):
        filled.update(stresses)
        if missing := [name for name in stresses if name not in names]:
            filled -= set(STRESS.roles)
            message = (
                "The stresses are left out, since a volume needs all six and there is no "
                f"{' or '.join(missing)}; export it, name it in data.columns.{missing[0]}, {OTHERWISE}."
            )
            findings.append(Finding("stresses", "warning", message))
    errors = {f"sigma_{name}" for name in space.components}
    filled -= set(UNCERTAINTY.roles) - (errors if filled >= errors else set())
    return tuple(name for name in names if name in {*space.components, *filled}), findings
