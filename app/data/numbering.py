"""Finds each file's place in a sequence from its name, which holds a counter or a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .findings import Finding, printable

WHOLE = re.compile(r"[0-9]+")
NUMBER = re.compile(r"[0-9]+[.,p][0-9]+(?:[eE][-+]?[0-9]{1,3})?|[0-9]+(?:[eE][-+][0-9]{1,2}(?![0-9]))?")
SAME_INTERVAL = 0.02


@dataclass(frozen=True)
class Reading:
    """One way to read the names: the number in each, from 0."""

    numbers: Array
    are_times: bool

    @property
    def steps(self) -> Array:
        return np.diff(np.sort(self.numbers))

    def fits(self, interval: float | None) -> bool:
        """Whether these are times that lie `interval` apart."""
        steps = np.array([self.steps.min(), np.median(self.steps)])
        return bool(self.are_times and interval and (np.abs(steps / interval - 1) < SAME_INTERVAL).any())


def frame_numbers(files: Sequence[Path], interval: float | None) -> tuple[Array, list[Finding]]:
    """Each file's place in frame intervals from 0, so that a missing file leaves a gap, and any doubt."""
    names = _names(files)
    if not any(map(WHOLE.search, names)):
        return np.arange(len(files), dtype=float), []
    if (reading := _best_reading(names, interval)) is None:
        shape = NUMBER.split(names[0])
        stray = next(
            (path for path, name in zip(files, names, strict=True) if NUMBER.split(name) != shape), None
        )
        cause = "hold no times and are not numbered as one sequence; give the files of one recording"
        raise InputError(printable(f"{files[0]} and {stray or files[-1]} {cause}"))
    if interval and reading.fits(interval):
        return reading.numbers / interval, []
    step = float(reading.steps.min())
    if reading.are_times:
        message = (
            f"File names look like times {step:.4g} apart, but data.frame_interval is not {step:.4g}; "
            "the nearest files are taken to be one data.frame_interval apart."
        )
        return reading.numbers / step, [Finding("numbering", "warning", message, step)] if interval else []
    message = (
        f"File numbers rise by {step:g}, so files are taken to be {step:g} times data.frame_interval apart."
    )
    return reading.numbers, [Finding("numbering", "warning", message, step)] if step > 1 else []


def in_order(files: Sequence[Path]) -> list[Path]:
    """The files by their numbers, or as they are if they have none."""
    reading = _best_reading(_names(files), None)
    return [files[index] for index in np.argsort(reading.numbers)] if reading else list(files)


def _names(files: Sequence[Path]) -> list[str]:
    one_folder = len({path.parent for path in files}) == 1
    return [(path.name if one_folder else f"/{path.as_posix()}").lower() for path in files]


def _best_reading(names: list[str], interval: float | None) -> Reading | None:
    if len({tuple(NUMBER.split(name)) for name in names}) > 1:
        return None
    decimal = _read(names, NUMBER)
    has_exponents = any("e" in number for name in names for number in NUMBER.findall(name))
    if decimal and (decimal.fits(interval) or has_exponents or _in_time_folders(names)):
        return decimal
    whole = _read(names, WHOLE)
    if not (decimal and whole):
        return decimal or whole
    # `flow0.9, flow0.10` are steps and `flow0.05, flow0.1` are times: take the reading with fewer gaps.
    spans = [round(reading.numbers.max() / reading.steps.min()) for reading in (whole, decimal)]
    return whole if spans[0] < spans[1] or (spans[0] == spans[1] and whole.steps.min() == 1) else decimal


def _in_time_folders(names: list[str]) -> bool:
    """OpenFOAM names each folder by its time alone."""
    folders = {Path(name).parent.name for name in names}
    return len(folders) == len(names) and all(map(NUMBER.fullmatch, folders))


def _read(names: list[str], number: re.Pattern[str]) -> Reading | None:
    """The first number that tells all names apart, if the others keep step with it."""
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
            return Reading(column - column.min(), not counts or _in_time_folders(names))
    return None
