"""A recording, in one file, in many or in memory, is read into observations."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..findings import Finding, printable, raise_if_refused, waived
from ..formats import BINARY_READERS, stream_tables
from ..formats.opening import MAX_VECTORS, naming, require_within
from ..observations import Observations
from ..quantities import QUANTITIES
from ..settings import Crop, DataSettings
from .averaging import Sample, average
from .dimensions import find_dimensions
from .frames import Piece, make_piece
from .joining import join
from .sources import find_files, in_memory, source_of
from .timing import assign_times
from .tracks import follow_tracks

SCALES = ("frame_interval", "pixel_size", "pulse_separation", "length_unit", "velocity_unit")


def read_observations(data: Any, settings: DataSettings | None = None) -> Observations:
    """The data is files, folders, patterns or arrays in memory. It is refused if its scales are unknown."""
    observations = survey_observations(data, settings)
    raise_if_refused(observations.provenance.findings, observations.provenance.sources)
    return observations


def survey_observations(data: Any, settings: DataSettings | None = None) -> Observations:
    """A survey only describes: a missing scale is a finding, and leaves pixels or frame numbers in place."""
    settings = settings or DataSettings()
    files = [] if in_memory(data) else find_files(data)
    sources, sample = files or [data], Sample()
    # Snapshots are read twice instead of being kept, unless their velocities must first come from tracks.
    pieces = [
        sample.add(piece) if settings.average and "u" in piece.names else piece
        for piece in _pieces(sources, settings)
    ]
    if not pieces:
        raise InputError(printable(f"{sources[0]}: holds no tracks"))
    first, as_given = pieces[0], settings
    extents = [piece.extent for piece in pieces if piece.extent]
    dimensions, findings = find_dimensions(extents, first.lacks_w, settings)
    settings = settings.model_copy(update={"dimensions": dimensions})
    space = settings.space
    pieces = [piece.within(space) for piece in pieces]
    with naming(first.path):
        _refuse_unused_settings(pieces, settings)
    rejected = _rejected(pieces)
    if not any(len(piece.points) for piece in pieces):
        causes = ", ".join(f"{count:,} {cause}" for cause, count in rejected.items())
        with naming(first.path):
            raise InputError(f"no valid vectors ({causes or 'no rows'})")

    needs = first.units.needs.items()
    findings += [Finding(setting, "refused", f"Set data.{setting}: {reason}.") for setting, reason in needs]
    findings += assign_times(pieces, settings)
    findings += {finding.name: finding for piece in reversed(pieces) for finding in piece.findings}.values()
    if first.table.dialect.y_down and not settings.y_down:
        remedy = "set data.y_down = true to turn y and v upward"
        message = f"In {first.table.dialect.name} y usually points down, and so will lift; {remedy}."
        findings.append(Finding("y_axis", "warning", message))
    vectors_read = rejected.total() + (sample.seen or sum(len(piece.points) for piece in pieces))

    if "id" in first.names and not sample.seen:
        with naming(first.path):
            findings += follow_tracks(pieces, space, scaled=not _missing(findings))
        rejected = _rejected(pieces)

    if _missing(findings):  # the crop and the period are in units that the vectors do not have yet
        settings = settings.model_copy(update={"crop": Crop(), "period": None})
    if settings.average:
        if sample.seen:
            whole = average(_pieces(sources, as_given), pieces, sample, settings)
        else:
            whole = average(pieces, list(map(sample.add, pieces)), sample, settings)
    else:
        whole = join(pieces, settings)
    provenance = replace(
        whole.provenance,
        sources=tuple(files),
        format=first.table.dialect.name,
        si_units=first.units.stated and not first.units.needs,
        columns={role: _describe(first, role) for role in first.table.columns},
        vectors_read=vectors_read,
        rejected=dict(rejected + Counter(whole.provenance.rejected)),
        findings=waived([*findings, *whole.provenance.findings], settings.waive),
        epoch=first.table.epoch,
    )
    return replace(whole, space=space, provenance=provenance)


def missing_settings(observations: Observations) -> list[str]:
    """These are the keys of `[data]` without which the scales are unknown."""
    return _missing(observations.provenance.findings)


def _missing(findings: Iterable[Finding]) -> list[str]:
    return [finding.name for finding in findings if finding.name in SCALES]


def _rejected(pieces: list[Piece]) -> Counter[str]:
    return sum((piece.rejected for piece in pieces), Counter[str]())


def _describe(piece: Piece, role: str) -> dict[str, str | None]:
    unit = piece.units.units.get(role)
    squared = unit and QUANTITIES[role].power == 2
    return {"name": piece.table.labels.get(role) or None, "unit": f"({unit})²" if squared else unit}


def _pieces(sources: list[Any], settings: DataSettings) -> Iterator[Piece]:
    first, lengths, total = None, _Lengths(), 0
    needed = (*settings.space.axes, *settings.space.components)
    for path, source in (source_of(source, "data") for source in sources):
        with naming(path):
            is_only_table = False
            for index, table in enumerate(stream_tables(source, settings, needed)):
                piece = make_piece(path, table, settings)
                first = first or piece
                _require_alike(first, piece)
                total += 0 if settings.average else len(table.columns["x"])
                require_within(total, MAX_VECTORS, "vectors up to this file")
                yield piece
                is_only_table = index == 0
            # A binary file shows for itself if it is cut, and may well hold fewer frames than the others.
            if is_only_table and len(sources) > 1 and path.suffix.lower() not in BINARY_READERS:
                lengths.add(path, np.column_stack([table.columns[x] for x in "xyz" if x in table.columns]))
    lengths.require_complete()


def _refuse_unused_settings(pieces: list[Piece], settings: DataSettings) -> None:
    """A setting without effect means that the files are not what the user takes them for."""
    first = pieces[0]
    used = set().union(*(piece.units.used for piece in pieces))
    lengths, speeds = (first.units.units.get(role, "no unit") for role in "xu")
    takes_pulses = "pulse_separation" in used or "velocity_unit" in first.units.needs
    has_axes = first.path.suffix.lower() in BINARY_READERS or first.table.dialect.name == "arrays"
    uses = {
        "pixel_size": ("pixel_size" in used, f"positions have {lengths}, not pixels"),
        "pulse_separation": (takes_pulses, f"vectors have {speeds}, not a displacement such as px/frame"),
        "time_unit": (first.clock == "t", "there is no column of times"),
        "axes": (has_axes, "a table has no axes"),
        "valid_values": (settings.use_flags, "data.use_flags is false"),
    }
    for setting, (is_used, reason) in uses.items():
        if not is_used and getattr(settings, setting) is not None:
            raise InputError(f"data.{setting} is set, but nothing uses it: {reason}; remove the setting")
    if settings.crop.z and settings.dimensions == 2:
        raise InputError("data.crop.z is set, but the vectors are a plane; remove the setting")
    if settings.symmetry_axis is not None and settings.dimensions == 3:
        raise InputError("data.symmetry_axis is for a plane, but the vectors fill a volume; remove it")


def _require_alike(first: Piece, piece: Piece) -> None:
    differences = {
        "its format": piece.table.dialect.name != first.table.dialect.name,
        "whether it holds times": piece.clock != first.clock,
        f"its columns ({', '.join(piece.names)})": piece.names != first.names,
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

    def add(self, path: Path, places: Array) -> None:
        self.rows[path] = len(places)
        if self.one_grid:
            shorter, self.longest = sorted([places, self.longest], key=len)
            self.one_grid = not len(shorter) or np.array_equal(shorter, self.longest[: len(shorter)])

    def require_complete(self) -> None:
        for path, rows in self.rows.items():
            if self.one_grid and rows < len(self.longest):
                with naming(path):
                    raise InputError(
                        f"cut short, with {rows:,} of the other files' {len(self.longest):,} rows"
                    )
