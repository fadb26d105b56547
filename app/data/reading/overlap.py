"""Vectors may share a time and a place: as copies, as a mistake, or where cameras see one mean field."""

import math

import numpy as np

from ...arrays import Array
from ...geometry.space import places_of, times_of
from ..findings import Finding, Level

ROUNDING = 1e-4  # of the typical component; the two faces of a mesh one cell thick differ by less
SAME_VIEW = 0.9  # the share of the whole view that each frame of a sequence covers
DISAGREEMENT = 0.1  # of the RMS speed; cameras that see one mean field agree better


def repeats(points: Array, velocity: Array) -> tuple[Array, int]:
    """Rows that copy another are listed, and those that share only its time and place are counted."""
    keys = np.sort(points @ np.array([math.e, 1.0, math.pi, math.sqrt(2)])[: points.shape[1]])
    if not (keys[1:] == keys[:-1]).any():  # the usual case, at the cost of one flat sort
        return np.empty(0, int), 0
    order = np.lexsort(np.column_stack([points, velocity]).T[::-1])
    same_place = (np.diff(points[order], axis=0) == 0).all(axis=1)
    velocity = np.nan_to_num(velocity)  # in a plane, w may be missing
    rounding = ROUNDING * np.abs(velocity).sum() / max(velocity.size, 1)
    alike = (np.abs(np.diff(velocity[order], axis=0)) <= rounding).all(axis=1)
    return order[1:][same_place & alike], int(np.count_nonzero(same_place & ~alike))


def conflict_finding(where: str, conflicts: int) -> Finding:
    message = (
        f"{conflicts:,} vectors of {where} repeat the time and place of another, with a different velocity; "
        'mend the times or positions, or if cameras overlap add "repeats" to data.waive.'
    )
    return Finding("repeats", "refused", message, conflicts)


def are_views(points: Array) -> bool:
    """Frames that each cover only a part of the whole are the views of several cameras, or profiles."""
    places, starts = places_of(points), np.unique(times_of(points), return_index=True)[1]
    sides = np.maximum.reduceat(places, starts) - np.minimum.reduceat(places, starts)
    return bool(np.median(sides.prod(axis=1)) < SAME_VIEW * np.ptp(places, axis=0).prod())


def merge_repeats(points: Array, values: Array) -> tuple[Array, Array, list[Finding]]:
    """The vectors at one time and place become their mean, and a finding says how well they agreed."""
    places, group, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    if len(places) == len(points):
        return points, values, []
    group = group.ravel()
    sums, known = np.zeros((2, len(places), values.shape[1]))
    np.add.at(sums, group, np.nan_to_num(values))
    np.add.at(known, group, np.isfinite(values))
    means = sums / np.where(known > 0, known, np.nan)

    velocity = slice(places_of(points).shape[1])
    variance = ((values - means[group])[:, velocity] ** 2).sum() / (len(points) - len(places))
    share = math.sqrt(2 * variance / ((values[:, velocity] ** 2).sum(axis=1).mean() or 1))
    level: Level = "warning" if share > DISAGREEMENT else "ok"
    message = (
        f"{np.count_nonzero(counts > 1):,} places have several vectors, which differ by {share:.1%} of the "
        "speed and are replaced by their mean"
    )
    if level == "warning":
        message += "; check the cameras' positions, or if these are snapshots set data.average = true"
    return places, means, [Finding("overlap", level, f"{message}.", share)]
