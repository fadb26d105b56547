"""Every frame gets its time from its file, or from the counter or the time in the file's name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..findings import Finding, printable
from ..formats.opening import naming
from ..settings import DataSettings
from .frames import Piece

WHOLE = re.compile(r"[0-9]+")
NUMBER = re.compile(r"[0-9]+[.,p][0-9]+(?:[eE][-+]?[0-9]{1,3})?|[0-9]+(?:[eE][-+][0-9]{1,2}(?![0-9]))?")
SAME_INTERVAL = 0.02


def assign_times(pieces: list[Piece], settings: DataSettings) -> list[Finding]:
    """The pieces get their times. Without a needed interval they keep frame numbers, and a finding asks."""
    _count_from_one_epoch(pieces)
    stamps = np.unique(np.concatenate([piece.times for piece in pieces]))
    files = {path: list(group) for path, group in groupby(pieces, key=lambda piece: piece.path)}
    # Exporters that know no time stamp every file alike.
    own_clock = len(stamps) > 1 or len(files) == 1
    if pieces[0].clock == "t" and own_clock:
        return _compare_with_interval(pieces[0], np.diff(stamps), settings)

    findings: list[Finding] = []
    times_matter = settings.space.clock or settings.crop.t or "u" not in pieces[0].names
    restarts = len(files) > 1 and sum(len(piece.times) for piece in pieces) > len(stamps)
    if not own_clock:
        # The views of a mean field, and snapshots to average, may have any names.
        numbers = np.arange(len(files), dtype=float)
        if times_matter:
            numbers, findings = _frame_numbers(list(files), settings.frame_interval)
        for number, group in zip(numbers, files.values(), strict=True):
            for piece in group:
                piece.points[:, 0] = number
    elif restarts and not pieces[0].table.dialect.sorts_tracks:
        _chain([files[path] for path in _in_order(list(files))])

    if settings.frame_interval:
        for piece in pieces:
            piece.points[:, 0] *= settings.frame_interval
    elif len(stamps) * len(files) > 1 and times_matter:
        message = "The files hold no times; set data.frame_interval, the time from one frame to the next"
        if not (settings.average or "id" in pieces[0].names):
            message += ", or for unrelated snapshots data.average = true"
        findings.append(Finding("frame_interval", "refused", f"{message}."))
    return findings


def _count_from_one_epoch(pieces: list[Piece]) -> None:
    """Files that count from different dates are all counted from the earliest of those dates."""
    if len({piece.table.epoch for piece in pieces}) == 1:
        return
    offsets = []
    for piece in pieces:
        with naming(piece.path):
            offsets.append(seconds_between(pieces[0].table.epoch, piece.table.epoch))
    earliest, epoch = min(offsets), pieces[np.argmin(offsets)].table.epoch
    for piece, offset in zip(pieces, offsets, strict=True):
        # Rounding to nanoseconds gives a frame that two files share the same time in both.
        piece.points[:, 0] = np.round(piece.points[:, 0] + (offset - earliest), 9)
        piece.table = replace(piece.table, epoch=epoch)


def seconds_between(first: str, second: str) -> float:
    if first == second:
        return 0.0
    import pandas as pd

    start, end = (pd.to_datetime(epoch, utc=True, errors="coerce") for epoch in (first, second))
    if pd.isna(start) or pd.isna(end):
        dates = f"'{second[:40] or 'no date'}' and others from '{first[:40] or 'no date'}'"
        remedy = "give times a unit such as 'seconds since 2024-05-01 10:00:00'"
        raise InputError(f"its times count from {dates}, which cannot be compared; {remedy}")
    return (end - start) / pd.Timedelta(seconds=1)


def _chain(files: list[list[Piece]]) -> None:
    """Files that each count their frames from the start follow one another."""
    following = 0.0
    for pieces in files:
        numbers = np.concatenate([piece.times for piece in pieces])
        if len(numbers):
            for piece in pieces:
                piece.points[:, 0] += following - numbers.min()
            following += np.ptp(numbers) + 1


def _compare_with_interval(first: Piece, steps: Array, settings: DataSettings) -> list[Finding]:
    if not settings.frame_interval or not len(steps):
        return []
    step = float(np.median(steps))
    if abs(step / settings.frame_interval - 1) < SAME_INTERVAL:
        return []
    clash = f"times are {step:.4g} apart, but data.frame_interval is {settings.frame_interval:.4g}"
    if step == 1 and "t" not in first.units.factors:
        remedy = "remove the setting, or if the column counts frames name it in data.columns.frame"
        raise InputError(f"{first.path}: {clash}; {remedy}")
    return [Finding("interval", "warning", f"The files' {clash}; the files' times are used.", step)]


@dataclass(frozen=True)
class Numbering:
    """A numbering is one way to read the names, and gives each a number from 0."""

    numbers: Array
    are_times: bool

    @property
    def steps(self) -> Array:
        return np.diff(np.sort(self.numbers))

    def fits(self, interval: float | None) -> bool:
        """The numbers fit if they are times that lie `interval` apart."""
        steps = np.array([self.steps.min(), np.median(self.steps)])
        return bool(self.are_times and interval and (np.abs(steps / interval - 1) < SAME_INTERVAL).any())


def _frame_numbers(files: Sequence[Path], interval: float | None) -> tuple[Array, list[Finding]]:
    """Each file gets its place in frame intervals from 0, so that a missing file leaves a gap."""
    names = _names(files)
    if not any(map(WHOLE.search, names)):
        return np.arange(len(files), dtype=float), []
    if (numbering := _best_numbering(names, interval)) is None:
        shape = NUMBER.split(names[0])
        strays = (path for path, name in zip(files, names, strict=True) if NUMBER.split(name) != shape)
        cause = "hold no times and are not numbered as one sequence; give the files of one recording"
        raise InputError(printable(f"{files[0]} and {next(strays, files[-1])} {cause}"))
    if interval and numbering.fits(interval):
        return numbering.numbers / interval, []
    step = float(numbering.steps.min())
    if numbering.are_times:
        clash = f"look like times {step:.4g} apart, but data.frame_interval is not {step:.4g}"
        message = f"File names {clash}; the nearest files are taken to be one data.frame_interval apart."
        return numbering.numbers / step, [Finding("numbering", "warning", message, step)] if interval else []
    apart = f"{step:g} times data.frame_interval apart"
    message = f"File numbers rise by {step:g}, so files are taken to be {apart}."
    return numbering.numbers, [Finding("numbering", "warning", message, step)] if step > 1 else []


def _in_order(files: Sequence[Path]) -> list[Path]:
    """The files are sorted by their numbers, if they have any."""
    numbering = _best_numbering(_names(files), None)
    return [files[index] for index in np.argsort(numbering.numbers)] if numbering else list(files)


def _names(files: Sequence[Path]) -> list[str]:
    one_folder = len({path.parent for path in files}) == 1
    return [(path.name if one_folder else f"/{path.as_posix()}").lower() for path in files]


def _best_numbering(names: list[str], interval: float | None) -> Numbering | None:
    if len({tuple(NUMBER.split(name)) for name in names}) > 1:
        return None
    decimal = _read(names, NUMBER)
    has_exponents = any("e" in number for name in names for number in NUMBER.findall(name))
    if decimal and (decimal.fits(interval) or has_exponents or _in_time_folders(names)):
        return decimal
    whole = _read(names, WHOLE)
    if not (decimal and whole):
        return decimal or whole
    # `flow0.9, flow0.10` are steps and `flow0.05, flow0.1` are times: take the numbering with fewer gaps.
    spans = [round(numbering.numbers.max() / numbering.steps.min()) for numbering in (whole, decimal)]
    return whole if spans[0] < spans[1] or (spans[0] == spans[1] and whole.steps.min() == 1) else decimal


def _in_time_folders(names: list[str]) -> bool:
    """OpenFOAM names each folder by its time alone."""
    folders = {Path(name).parent.name for name in names}
    return len(folders) == len(names) and all(map(NUMBER.fullmatch, folders))


def _read(names: list[str], number: re.Pattern[str]) -> Numbering | None:
    """The numbering follows the first number that tells all names apart, if the others keep step with it."""
    found = [number.findall(name) for name in names]
    if len({len(texts) for texts in found}) > 1:
        return None
    table = np.array([[re.sub("[,p]", ".", text) for text in texts] for texts in found], float)
    if not np.isfinite(table).all():
        return None
    for column, texts in zip(table.T, zip(*found, strict=True), strict=True):
        order = np.argsort(column)
        if (np.diff(column[order]) > 0).all() and (np.diff(table[order], axis=0) >= 0).all():
            counts = all(map(WHOLE.fullmatch, texts))
            # A counter is padded throughout or not at all; 05, 1, 15 are the decimals of a time.
            if counts and any(text[0] == "0" and len(text) > min(map(len, texts)) for text in texts[:200]):
                return None
            return Numbering(column - column.min(), not counts or _in_time_folders(names))
    return None
