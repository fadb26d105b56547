"""Gives every frame its time: the files' own, or their numbers times the frame interval."""

from itertools import groupby

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .findings import Finding
from .formats import naming
from .frames import Piece
from .numbering import frame_numbers, in_order
from .settings import DataSettings


def assign_times(pieces: list[Piece], settings: DataSettings) -> list[Finding]:
    """Writes times into the pieces. Without a needed interval they stay frame numbers, and a finding asks."""
    _count_from_one_epoch(pieces)
    stamps = np.unique(np.concatenate([distinct_times(piece) for piece in pieces]))
    files = {path: list(group) for path, group in groupby(pieces, key=lambda piece: piece.path)}
    # Exporters that know no time stamp every file alike.
    own_clock = len(stamps) > 1 or len(files) == 1
    if pieces[0].clock == "t" and own_clock:
        return _compare_with_interval(pieces[0], np.diff(stamps), settings)

    findings = []
    if not own_clock:
        numbers, doubts = frame_numbers(list(files), settings.frame_interval)
        for number, group in zip(numbers, files.values(), strict=True):
            for piece in group:
                piece.points[:, 0] = number
        findings += [] if settings.steady else doubts
    elif len(files) > 1 and sum(len(distinct_times(piece)) for piece in pieces) > len(stamps):
        _chain([files[path] for path in in_order(list(files))])

    if settings.frame_interval:
        for piece in pieces:
            piece.points[:, 0] *= settings.frame_interval
    elif len(stamps) * len(files) > 1 and not settings.steady:
        message = "The files hold no times; set data.frame_interval, the time from one frame to the next."
        findings.append(Finding("frame_interval", "refused", message))
    return findings


def _count_from_one_epoch(pieces: list[Piece]) -> None:
    """Files that count from different dates are all counted from the earliest of those dates."""
    if len({piece.epoch for piece in pieces}) == 1:
        return
    import pandas as pd

    dates = [pd.to_datetime(piece.epoch, utc=True, errors="coerce") for piece in pieces]
    for piece, date in zip(pieces, dates, strict=True):
        if pd.isna(date):
            with naming(piece.path):
                raise InputError(
                    f"its times count from '{piece.epoch[:40] or 'no date'}', which cannot be set against "
                    "the other files' dates; give times a unit such as 'seconds since 2024-05-01 10:00:00'"
                )
    earliest = min(dates)
    for piece, date in zip(pieces, dates, strict=True):
        offset = (date - earliest) / pd.Timedelta(seconds=1)
        # Rounding to nanoseconds gives a frame that two files share the same time in both.
        piece.points[:, 0] = np.round(piece.points[:, 0] + offset, 9)


def distinct_times(piece: Piece) -> Array:
    return np.unique(piece.points[:, 0] if piece.clock else piece.points[:1, 0])


def _chain(files: list[list[Piece]]) -> None:
    """Files that each count their frames from the start follow one another."""
    following = 0.0
    for pieces in files:
        numbers = np.concatenate([distinct_times(piece) for piece in pieces])
        if len(numbers):
            for piece in pieces:
                piece.points[:, 0] += following - numbers.min()
            following += np.ptp(numbers) + 1


def _compare_with_interval(first: Piece, steps: np.ndarray, settings: DataSettings) -> list[Finding]:
    if not settings.frame_interval or not len(steps):
        return []
    step = float(np.median(steps))
    if abs(step / settings.frame_interval - 1) < 0.02:
        return []
    clash = f"times are {step:.4g} apart, but data.frame_interval is {settings.frame_interval:.4g}"
    if step == 1 and "t" not in first.units.factors:
        raise InputError(
            f"{first.path}: {clash}; remove the setting, or if the column counts frames name it in "
            "data.columns.frame"
        )
    return [Finding("interval", "warning", f"The files' {clash}; the files' times are used.", step)]
