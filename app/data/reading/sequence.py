"""A recording, in one file, in many or in memory, is read into observations."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..findings import Finding, raise_if_refused, waived
from ..formats import BINARY_READERS, read_tables
from ..formats.opening import MAX_VECTORS, naming, require_within
from ..observations import Observations, Provenance
from ..settings import DataSettings
from .frames import Piece, conflict_findings, make_piece, repeats
from .sources import find_files, in_memory, source_of
from .timing import assign_times

VELOCITY_COLUMNS = ("x", "y", "u", "v")


def read_observations(data: Any, settings: DataSettings | None = None) -> Observations:
    """The data is files, folders, patterns or arrays in memory. It is refused if its scales are unknown."""
    observations = survey_observations(data, settings)
    raise_if_refused(observations.provenance.findings, observations.provenance.sources)
    return observations


def survey_observations(data: Any, settings: DataSettings | None = None) -> Observations:
    """A survey only describes: a missing scale is a finding, and leaves pixels or frame numbers in place."""
    settings = settings or DataSettings()
    files = [] if in_memory(data) else find_files(data)
    pieces = _read_pieces(files or [data], settings)
    first = pieces[0]
    with naming(first.path):
        _refuse_unused_settings(pieces, settings)
    rejected = sum((piece.rejected for piece in pieces), Counter[str]())
    if not any(len(piece.points) for piece in pieces):
        causes = ", ".join(f"{count:,} {cause}" for cause, count in rejected.items())
        with naming(first.path):
            raise InputError(f"no valid vectors ({causes or 'no rows'})")

    needs = first.units.needs.items()
    findings = [Finding(setting, "refused", f"Set data.{setting}: {reason}.") for setting, reason in needs]
    findings += assign_times(pieces, settings)
    findings += {finding.name: finding for piece in reversed(pieces) for finding in piece.findings}.values()
    if first.table.dialect.y_down and not settings.y_down:
        remedy = "set data.y_down = true to turn y and v upward"
        message = f"In {first.table.dialect.name} y usually points down, and so will lift; {remedy}."
        findings.append(Finding("y_axis", "warning", message))
    shared, sharing = _shared_times(pieces)
    points, velocity = _merge(pieces)
    if len(shared):
        rows = np.flatnonzero(np.isin(points[:, 0], shared))
        copies, conflicts = repeats(points[rows], velocity[rows])
        points, velocity = np.delete(points, rows[copies], axis=0), np.delete(velocity, rows[copies], axis=0)
        rejected += Counter(duplicate=len(copies))
        if conflicts:  # this count includes those within each file
            findings = [finding for finding in findings if finding.name != "repeats"]
            findings += conflict_findings(" and ".join(sharing[:2]), conflicts)
    provenance = Provenance(
        sources=tuple(files),
        format=first.table.dialect.name,
        si_units=first.units.stated and not first.units.needs,
        columns={
            role: {"name": first.table.labels.get(role) or None, "unit": first.units.units.get(role)}
            for role in first.table.columns
        },
        vectors_read=len(points) + rejected.total(),
        rejected=dict(rejected),
        findings=waived(findings, settings.waive),
        epoch=first.table.epoch,
    )
    return Observations(points, velocity, space=settings.space, provenance=provenance)


def missing_settings(observations: Observations) -> list[str]:
    """These are the keys of `[data]` without which the scales are unknown."""
    return [
        found.name for found in observations.provenance.findings if found.name in DataSettings.model_fields
    ]


def _read_pieces(sources: list[Any], settings: DataSettings) -> list[Piece]:
    pieces: list[Piece] = []
    lengths = _Lengths()
    total = 0
    for path, source in (source_of(source, "data") for source in sources):
        with naming(path):
            tables = read_tables(source, settings, VELOCITY_COLUMNS)
            for table in tables:
                pieces.append(make_piece(path, table, settings))
                _require_alike(pieces[0], pieces[-1])
                total += len(table.columns["x"])
                require_within(total, MAX_VECTORS, "vectors up to this file")
            # A binary file shows for itself if it is cut, and may well hold fewer frames than the others.
            if len(tables) == 1 and len(sources) > 1 and path.suffix.lower() not in BINARY_READERS:
                lengths.add(path, tables[0].columns["x"], tables[0].columns["y"])
    lengths.require_complete()
    return pieces


def _refuse_unused_settings(pieces: list[Piece], settings: DataSettings) -> None:
    """A setting without effect means that the files are not what the user takes them for."""
    first = pieces[0]
    used = set().union(*(piece.units.used for piece in pieces))
    lengths, speeds = (first.units.units.get(role, "no unit") for role in "xu")
    unused = {
        "pixel_size": "pixel_size" not in used and f"positions have {lengths}, not pixels",
        "pulse_separation": "pulse_separation" not in used
        and "velocity_unit" not in first.units.needs
        and f"vectors have {speeds}, not a displacement such as px/frame",
        "time_unit": first.clock != "t" and "there is no column of times",
        "axes": first.path.suffix.lower() not in BINARY_READERS
        and first.table.dialect.name != "arrays"
        and "a table has no axes",
        "valid_values": not settings.use_flags and "data.use_flags is false",
    }
    for setting, reason in unused.items():
        if reason and getattr(settings, setting) is not None:
            raise InputError(f"data.{setting} is set, but nothing uses it: {reason}; remove the setting")


def _shared_times(pieces: list[Piece]) -> tuple[Array, list[str]]:
    """The times that occur in several pieces come with the files of those pieces."""
    own = [piece.times for piece in pieces]
    times, counts = np.unique(np.concatenate(own), return_counts=True)
    repeats = [(counts[np.searchsorted(times, held)] > 1).any() for held in own]
    paths = [str(piece.path) for piece, repeated in zip(pieces, repeats, strict=True) if repeated]
    return times[counts > 1], list(dict.fromkeys(paths))


def _require_alike(first: Piece, piece: Piece) -> None:
    differences = {
        "its format": piece.table.dialect.name != first.table.dialect.name,
        "whether it holds times": piece.clock != first.clock,
        "its units": (piece.units.stated, piece.units.needs) != (first.units.stated, first.units.needs),
    }
    for what, differs in differences.items():
        if differs:
            raise InputError(f"differs from {first.path} in {what}; give the files of one recording")


class _Lengths:
    """A file that was cut at the end of a line holds only the start of the grid that all others hold."""

    def __init__(self) -> None:
        self.longest = np.empty((0, 2))
        self.rows: dict[Path, int] = {}
        self.one_grid = True

    def add(self, path: Path, x: Array, y: Array) -> None:
        self.rows[path] = len(x)
        if self.one_grid:
            shorter, self.longest = sorted([np.column_stack([x, y]), self.longest], key=len)
            self.one_grid = np.array_equal(shorter, self.longest[: len(shorter)])

    def require_complete(self) -> None:
        for path, rows in self.rows.items():
            if self.one_grid and rows < len(self.longest):
                with naming(path):
                    raise InputError(
                        f"cut short, with {rows:,} of the other files' {len(self.longest):,} rows"
                    )


def _merge(pieces: list[Piece]) -> tuple[Array, Array]:
    """The pieces are dropped as they are copied, so that a long record is in memory only once."""
    end = sum(len(piece.points) for piece in pieces)
    points, velocity = np.empty((end, 3)), np.empty((end, 2))
    while pieces:
        piece = pieces.pop()
        rows = slice(end - len(piece.points), end)
        points[rows], velocity[rows], end = piece.points, piece.values, rows.start
    if (points[1:, 0] < points[:-1, 0]).any():
        order = np.argsort(points[:, 0], kind="stable")
        return points[order], velocity[order]
    return points, velocity
