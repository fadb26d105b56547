"""Which vectors are left out of the first part of training, and how well they were predicted then."""

from collections.abc import Mapping

import numpy as np

from ..arrays import Array
from ..data import Observations
from ..geometry.space import norm, places_of, rms_length, times_of
from ..geometry.walls import CHUNK

HELD_OUT_FRAMES, HELD_OUT_PATCHES = 0.05, 0.02
PATCH_WIDTH = 5.0  # spacings between vectors
FRAME, PATCH = 1, 2  # why a vector was held out; 0 if it was not
FALSE_VECTOR = 10  # median errors
COMPARED_FRAMES, COMPARED_POINTS = 8, 3200


def held_out_kinds(data: Observations, low: Array) -> Array:
    """Each vector gets 0, or FRAME or PATCH if it is left out of the first part of training."""
    frames = len(data.times)
    # A random table looked up by frame and cell picks patches without listing every one of them.
    lottery = np.random.default_rng(0).random(65_537) < HELD_OUT_PATCHES
    kinds = np.zeros(len(data), np.int8)
    for start in range(0, len(data), CHUNK):
        points = data.points[start : start + CHUNK]
        cells = ((places_of(points) - low) // (PATCH_WIDTH * data.spacing)).astype(int)
        frame = np.searchsorted(data.times, times_of(points)) if data.space.clock else 0
        ticket = cells @ 257 ** np.arange(cells.shape[1])[::-1] + 7919 * frame
        kinds[start : start + CHUNK][lottery[ticket % len(lottery)]] = PATCH
    if frames >= 8:
        for index in data.spread_frames(max(1, round(HELD_OUT_FRAMES * frames))):
            kinds[data.frame_rows(index)] = FRAME
    return kinds if np.count_nonzero(kinds) < len(kinds) / 2 else np.zeros_like(kinds)


def held_out_errors(
    held: Mapping[str, Array], observations: Observations, scale: float
) -> dict[str, dict[str, float]]:
    """The velocity errors over `scale`, of the network and of linear interpolation from the same vectors."""
    withheld = held["points"][held["kind"] > 0]
    errors, rng = {}, np.random.default_rng(0)
    for name, kind in (("trained", 0), ("frames", FRAME), ("patches", PATCH)):
        rows, baseline = np.flatnonzero(held["kind"] == kind), {}
        if kind and len(rows):
            if not observations.sampling.pooled:  # each frame costs a search
                times = times_of(held["points"][rows])
                rows = rows[np.isin(times, rng.permutation(np.unique(times))[:COMPARED_FRAMES])]
            rows = rng.permutation(rows)[:COMPARED_POINTS]
            seen = _seen_around(times_of(held["points"][rows]), observations, withheld)
            interpolated = seen.sampling.interpolate(held["points"][rows])
            misses = norm(held["predicted"][rows] - held["measured"][rows])
            # Where the network and the neighbours agree, and both are far off, the vector itself is false.
            agree = norm(held["predicted"][rows] - interpolated) < misses / 4
            is_false = agree & (misses > FALSE_VECTOR * np.median(misses))
            if (known := np.isfinite(interpolated).all(axis=1) & ~is_false).any():
                rows = rows[known]
                baseline = {"interpolation": rms_length(interpolated[known] - held["measured"][rows]) / scale}
        if len(rows):
            misses = held["predicted"][rows] - held["measured"][rows]
            errors[name] = {"network": rms_length(misses) / scale, **baseline}
    return errors


def _seen_around(times: Array, data: Observations, withheld: Array) -> Observations:
    """The vectors that were not withheld, or of a plain record just those in the frames beside `times`."""
    import pandas as pd  # `inspect` does without it

    groups = [slice(0, len(data))]
    if not (data.sampling.pooled or data.space.period):
        hidden = np.bincount(np.searchsorted(data.times, times_of(withheld)), minlength=len(data.times))
        left = np.flatnonzero(hidden < np.diff(data.frame_starts))
        beside = data.times[left].searchsorted(times, "right") - 1, data.times[left].searchsorted(times)
        groups = [data.frame_rows(index) for index in np.unique(left.take(beside, mode="clip"))]
    keys = pd.Index(_row_keys(withheld)).unique()
    rows = [own.start + np.flatnonzero(keys.get_indexer(_row_keys(data.points[own])) < 0) for own in groups]
    return data.select(np.concatenate(rows))


def _row_keys(points: Array) -> Array:
    """Each row gets a hash of its bits, which equal rows share."""
    bits = np.ascontiguousarray(points, np.float64).view(np.uint64)
    multipliers = np.random.default_rng(0).integers(2**62, size=bits.shape[1], dtype=np.uint64)
    return (bits ^ (bits >> 29)) @ multipliers
