"""Writes a body's outline and motion as a `[[body]]` table that covers the whole record."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrays import Array
from ...geometry.motions import FEWEST_SAMPLES
from ...geometry.vectors import as_pairs
from ..observations import Observations

POSE = ("x", "y", "angle")
VERTICES = 256  # of an outline in each frame
BRIDGED = 2  # frames in a row for which an outline is interpolated, or a motion in view extrapolated

Table = dict[str, Any]


class Unrecoverable(Exception):
    """A solid cannot be recovered. The message continues a sentence about it."""


def require_frames(count: int) -> None:
    if count < FEWEST_SAMPLES:
        raise Unrecoverable(f"it moves, and shows in {count} frames where a motion needs {FEWEST_SAMPLES}")


def polygon(outline: Array, times: Array, poses: Array, free: Array) -> Table:
    """The vertices have the body's mean orientation, from which the angle counts."""
    x, y, angle = poses.mean(axis=0)
    table = {
        "shape": "polygon",
        "vertices": as_pairs(outline * np.exp(1j * angle)).tolist(),
        "centre": np.where(free[:2], 0.0, (x, y)).tolist(),
    }
    if free.any():
        columns = zip(POSE, (poses - (0, 0, angle)).T, free, strict=True)
        moving = {name: own.tolist() for name, own, moves in columns if moves}
        table["motion"] = {"t": times.tolist()} | moving
    return table


def outlines(times: Array, rings: Array) -> Table:
    columns = {"t": np.repeat(times, rings.shape[1]), "x": rings.real.ravel(), "y": rings.imag.ravel()}
    return {"shape": "outlines", "vertices": columns}


def matched(rings: Sequence[Array]) -> Array:
    """The rings at equal steps along them, each starting where it lies closest to the one before."""
    result: list[Array] = []
    for ring in rings:
        closed = np.append(ring, ring[0])
        arc = np.append(0, np.cumsum(np.abs(np.diff(closed))))
        even = np.interp(np.arange(VERTICES) / VERTICES * arc[-1], arc, closed)
        overlaps = np.fft.ifft(np.fft.fft(result[-1] if result else even) * np.fft.fft(even).conj()).real
        result.append(np.roll(even, overlaps.argmax()))
    return np.array(result)


def covering(known: Array, values: Array, data: Observations, limits: Array) -> tuple[Array, Array]:
    """Times that cover the record without a gap, and the values there.

    A cubic spline bridges gaps, and beyond the known times the values keep their rate of change. The `limits`
    are the most frames that may lack before the first time, between two, and after the last.
    """
    from scipy.interpolate import CubicSpline

    require_frames(len(known))
    step, (first, last) = float(np.median(np.diff(known))), data.times[[0, -1]]
    # The windows into which tracks are pooled are dated by their middles.
    slack = step * (0.01 + data.sampling.pooled)
    before, after = (known[0] - first - slack) / step, (last - known[-1] - slack) / step
    if (np.array([before, np.diff(known).max() / step - 1.5, after]) > limits).any():
        widest = np.diff(known).argmax()
        gap = f"from t = {known[widest]:.6g} to {known[widest + 1]:.6g}"
        span = f"outside t = {known[0]:.6g} to {known[-1]:.6g}"
        lacks = span if before > limits[0] or after > limits[2] else gap
        raise Unrecoverable(f"its outline does not show {lacks}; leave those frames out")
    ends = known
    if known[0] - first > step / 100:
        ends = np.append(first, ends)
    if last - known[-1] > step / 100:
        ends = np.append(ends, last)
    counts = np.maximum(np.round(np.diff(ends) / step).astype(int), 1)
    times = np.interp(np.arange(counts.sum() + 1), np.append(0, np.cumsum(counts)), ends)
    spline, within = CubicSpline(known, values), times.clip(known[0], known[-1])
    rates = np.gradient(values, known, axis=0)[np.where(times < known[0], 0, -1)]
    return times, spline(within) + rates * (times - within)[:, None]


def repeated(known: Array, values: Array, data: Observations) -> tuple[Array, Array]:
    """The values of one cycle are repeated from the cycle before a periodic record to the one after it."""
    if not (period := data.space.period):
        return known, values
    cycles = np.arange(-1, np.ptp(data.times) // period + 2)
    return (known + period * cycles[:, None]).ravel(), np.tile(values, (len(cycles), 1))


def continued(angles: Array, cycle: Array) -> Array:
    """A body that keeps turning goes on from one repeated cycle to the next, and does not spring back."""
    advance = (cycle[-1] - cycle[0]) * len(cycle) / (len(cycle) - 1)
    is_steady = np.all(np.diff(cycle) * advance > 0)
    return angles + advance * (np.arange(len(angles)) // len(cycle)) if is_steady else angles
