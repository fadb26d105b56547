"""Reads a recording, in one file or many, into observations."""

from collections import Counter
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .bodyfiles import read_motion, read_vertices  # noqa: F401
from .files import Paths, find_files
from .findings import Finding, raise_if_refused, waived
from .formats import BINARY_READERS, naming, read_tables
from .frames import Piece, make_piece
from .limits import MAX_VECTORS, require_within
from .observations import Observations, Provenance
from .settings import DataSettings
from .timing import assign_times, distinct_times
from .validity import conflict_findings, repeats

VELOCITY_COLUMNS = ("x", "y", "u", "v")


def read_observations(paths: Paths, settings: DataSettings | None = None) -> Observations:
    """The valid vectors in these files, folders or patterns. Refuses data whose scales are not known."""
    observations = survey_observations(paths, settings)
    raise_if_refused(observations.provenance.findings, observations.provenance.sources)
    return observations


def survey_observations(paths: Paths, settings: DataSettings | None = None) -> Observations:
    """For describing only: a missing scale becomes a finding, and leaves pixels or frame numbers in place."""
    settings = settings or DataSettings()
    files = find_files(paths)
    pieces = _read_pieces(files, settings)
    first = pieces[0]
    with naming(first.path):
        _refuse_unused_settings(pieces, settings)
    rejected = sum((piece.rejected for piece in pieces), Counter[str]())
    if not any(len(piece.points) for piece in pieces):
        causes = ", ".join(f"{count:,} {cause}" for cause, count in rejected.items())
        with naming(first.path):
            raise InputError(f"no valid vectors ({causes or 'no rows'})")

    findings = [
        Finding(setting, "refused", f"Set data.{setting}: {reason}.")
        for setting, reason in first.units.needs.items()
    ]
    findings += assign_times(pieces, settings)
    findings += {finding.name: finding for piece in reversed(pieces) for finding in piece.findings}.values()
    if first.dialect.y_down and not settings.y_down:
        message = (
            f"In {first.dialect.name} y usually points down, and so will lift; "
            "set data.y_down = true to turn y and v upward."
        )
        findings.append(Finding("y_axis", "warning", message))
    vectors_read = sum(piece.rows for piece in pieces)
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
        format=first.dialect.name,
        si_units=first.units.stated and not first.units.needs,
        columns={
            role: {"name": label or None, "unit": first.units.units.get(role)}
            for role, label in first.labels.items()
        },
        vectors_read=vectors_read,
        rejected=dict(rejected),
        findings=waived(findings, settings.waive),
    )
    return Observations(points, velocity, space=settings.space, provenance=provenance)


def _read_pieces(files: list[Path], settings: DataSettings) -> list[Piece]:
    pieces: list[Piece] = []
    lengths = _Lengths()
    total = 0
    for path in files:
        with naming(path):
            tables = read_tables(path, settings, VELOCITY_COLUMNS)
            for table in tables:
                pieces.append(make_piece(path, table, settings))
                _require_alike(pieces[0], pieces[-1])
                total += pieces[-1].rows
                require_within(total, MAX_VECTORS, "vectors up to this file")
            # A binary file shows for itself if it is cut, and may well hold fewer frames than the others.
            if len(tables) == 1 and len(files) > 1 and path.suffix.lower() not in BINARY_READERS:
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
        "axes": first.path.suffix.lower() not in BINARY_READERS and "a table has no axes",
        "valid_values": not settings.use_flags and "data.use_flags is false",
    }
    for setting, reason in unused.items():
        if reason and getattr(settings, setting) is not None:
            raise InputError(f"data.{setting} is set, but nothing uses it: {reason}; remove the setting")


def _shared_times(pieces: list[Piece]) -> tuple[Array, list[str]]:
    """The times that occur in several pieces, and the files of those pieces."""
    own = [distinct_times(piece) for piece in pieces]
    times, counts = np.unique(np.concatenate(own), return_counts=True)
    paths = [
        str(piece.path)
        for piece, held in zip(pieces, own, strict=True)
        if (counts[np.searchsorted(times, held)] > 1).any()
    ]
    return times[counts > 1], list(dict.fromkeys(paths))


def _require_alike(first: Piece, piece: Piece) -> None:
    differences = {
        "its format": piece.dialect.name != first.dialect.name,
        "whether it holds times": piece.clock != first.clock,
        "its units": (piece.units.stated, piece.units.needs) != (first.units.stated, first.units.needs),
    }
    for what, differs in differences.items():
        if differs:
            raise InputError(f"differs from {first.path} in {what}; give the files of one recording")


class _Lengths:
    """Notices a file cut at the end of a line: it holds only the start of the grid that all others hold."""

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
    """Empties `pieces` as it copies, so that a long record is in memory only once."""
    end = sum(len(piece.points) for piece in pieces)
    points, velocity = np.empty((end, 3)), np.empty((end, 2))
    while pieces:
        piece = pieces.pop()
        rows = slice(end - len(piece.points), end)
        points[rows], velocity[rows], end = piece.points, piece.velocity, rows.start
    if (points[1:, 0] < points[:-1, 0]).any():
        order = np.argsort(points[:, 0], kind="stable")
        return points[order], velocity[order]
    return points, velocity
