"""Delimited text includes CSV and the exports of OpenPIV, DaVis, PIVlab, Dantec, ParaView and COMSOL."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import inf, isfinite
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..settings import DataSettings
from .columns import find_columns, require_columns
from .labels import id_number, role_of
from .layout import (
    LONGEST_LINE,
    Layout,
    count_numbers,
    find_layout,
    is_comment,
    split_cells,
    to_number,
    ungrouped,
)
from .opening import BLOCK, MAX_VECTORS, open_text, require_within
from .table import NUMBER, Table, identify
from .unnamed import unnamed_table

COMSOL_TIME = re.compile(rf"@.*\b(?:t|Time)=({NUMBER})")
CHUNK_CHARACTERS = 2**22
STATUS_WORDS = {"valid": 0.0, "ok": 0.0}  # Dantec; any other word is a kind of rejection


def read_text(path: Path, head: list[str], settings: DataSettings, needed: Sequence[str]) -> Iterator[Table]:
    if not any(map(str.strip, head[1:])) and identify(head[0], "").sorts_tracks:
        return  # no track was of this file's kind
    layout = find_layout(head, settings.columns.names)
    header = "\n".join(head[: layout.first_row])
    dialect = identify(header, "text table")
    known = [names.split() for names in dialect.unnamed if len(names.split()) == layout.width]
    labels = layout.labels
    if known and not any(map(role_of, labels or ())):  # PIVlab's line of file names has four cells too
        labels = known[0]
    if labels is None and not settings.columns.given:
        (rows,) = _blocks(path, layout, range(layout.width), dialect.rows(header))
        table = unnamed_table(rows, dialect, header)
        require_columns(table.columns, needed, [f"{layout.width} columns without a header"])
        yield table
        return
    if labels is None:  # the settings number all four, or adjust OpenPIV's order
        labels = [*("" if settings.columns.x else "xyuv"), *[""] * layout.width][: layout.width]

    groups = {}
    for time, indices in _columns_by_time(labels).items():
        found = find_columns([labels[index] for index in indices], settings, needed)
        groups[time] = {role: indices[place] for role, place in found.items()}
    wanted = sorted({index for found in groups.values() for index in found.values()})
    layout = replace(layout, ids=tuple(found["id"] for found in groups.values() if "id" in found))
    in_blocks = settings.average and all(found.keys() & {"t", "frame"} for found in groups.values())
    for rows in _blocks(path, layout, wanted, dialect.rows(header), BLOCK if in_blocks else inf):
        for time, found in groups.items():
            columns = {role: rows[:, wanted.index(index)] for role, index in found.items()}
            if time is not None:
                columns["t"] = np.full(len(rows), time)
            names = {role: labels[index] or f"column {index + 1}" for role, index in found.items()}
            yield Table.of(columns, names, dialect, header)


def _columns_by_time(labels: list[str]) -> dict[float | None, list[int]]:
    """COMSOL writes its time steps side by side, as `u @ t=0.1`, after the shared coordinates."""
    groups: dict[float | None, list[int]] = {None: []}
    for index, label in enumerate(labels):
        match = COMSOL_TIME.search(label)
        groups.setdefault(float(match[1].replace(",", ".")) if match else None, []).append(index)
    shared = groups.pop(None)
    return {time: shared + indices for time, indices in groups.items()} or {None: shared}


def _blocks(
    path: Path, layout: Layout, wanted: Sequence[int], declared: int | None, size: float = inf
) -> Iterator[Array]:
    """The rows come in blocks of at least `size`, and then the rest."""
    chunks, held, count = [np.empty((0, len(wanted)))], 0, 0
    for chunk in read_rows(path, layout, wanted):
        if held >= size:
            yield np.concatenate(chunks)
            chunks, held = [], 0
        chunks.append(chunk)
        held, count = held + len(chunk), count + len(chunk)
        require_within(held, MAX_VECTORS, "rows")
    if declared and count < declared:
        raise InputError(f"cut short, with {count:,} of the {declared:,} rows that its header declares")
    chunks = [np.concatenate(chunks)]  # so that the rows are in memory only once while they are used
    yield chunks[0]


def read_rows(path: Path, layout: Layout, wanted: Sequence[int], finite: bool = False) -> Iterator[Array]:
    """The wanted columns come in chunks of rows. With `finite`, a missing value is an error."""
    with open_text(path) as file:
        line = 1 + sum(1 for _ in islice(file, layout.first_row))
        while text := file.read(CHUNK_CHARACTERS):
            last = len(text) < CHUNK_CHARACTERS
            text += file.readline(LONGEST_LINE)
            chunk = _parse_regular(text, layout, wanted)
            if chunk is None or (finite and not np.isfinite(chunk).all()):
                chunk = _parse_cells(text, line, layout, wanted, finite, last)
            line += text.count("\n")
            if len(chunk):
                yield chunk


def _parse_regular(text: str, layout: Layout, wanted: Sequence[int]) -> Array | None:
    delimiter = layout.delimiter
    if delimiter != "," and "," in text:
        if "." in text:
            return None
        text = text.replace(",", ".")
    # Other columns are read as one character, which still checks every row's width.
    fields = [(str(index), "f8" if index in wanted else "U1") for index in range(layout.width)]
    for fill_empty_cells in (False, True):
        if fill_empty_cells and delimiter:
            if "\n" + delimiter * (layout.width - 1) in text:
                return None
            empty, filled = delimiter * 2, f"{delimiter}nan{delimiter}"
            text = (text + "\n").replace(empty, filled).replace(empty, filled)
            text = text.replace(f"{delimiter}\n", f"{delimiter}nan\n")
        try:
            with warnings.catch_warnings(action="ignore"):  # about a chunk of blank lines
                rows = np.loadtxt(text.split("\n"), fields, None, delimiter, quotechar='"', ndmin=1)
        except ValueError:
            continue
        if text.count('"') % 2 == 0 and "#" not in text:  # an open quote swallows rows; a comment is no row
            return np.column_stack([rows[str(index)] for index in wanted])
    return None


def _parse_cells(
    text: str, first_line: int, layout: Layout, wanted: Sequence[int], finite: bool, last: bool
) -> Array:
    labels = layout.labels or [str(index + 1) for index in range(layout.width)]
    rows, prose = [], None
    marks: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), first_line):
        cells = split_cells(line, layout.delimiter)
        if not any(cells) or is_comment(line) or cells == labels:
            continue
        values = [to_number(cells[index]) if index < len(cells) else None for index in wanted]
        if None in values and not count_numbers(cells) and not re.match(r"\s*[-+.\d]", line):
            prose = prose or f"line {number} is not a row of numbers: '{line[:60]}'"
            continue  # harmless as a closing remark, but not with rows below it
        if prose:
            raise InputError(prose)
        if any(cells[layout.width :]) or len(cells) < len(labels) - (labels[-1] == ""):
            short = len(cells) < layout.width
            cause = "is the file cut short?" if short else "are decimals written with commas?"
            raise InputError(f"line {number} has {len(cells)} cells, not {layout.width}; {cause}")
        for place, (index, value) in enumerate(zip(wanted, values, strict=True)):
            cell = cells[index] if index < len(cells) else ""
            if value is None and role_of(labels[index]) == "status":
                values[place] = STATUS_WORDS.get(cell.lower(), 1.0)
            elif value is None and index in layout.ids:
                values[place] = id_number(cell)
            elif value is None or (finite and not isfinite(value)):
                where = f"line {number}, column {labels[index]}"
                raise InputError(f"{where}: '{cell[:40]}' is not a finite number")
            elif mark := re.search("[.,]", ungrouped(cell)):
                marks.setdefault(mark[0], f"'{cell[:40]}' on line {number}")
        rows.append(values)
    if prose and not last:
        raise InputError(prose)
    if len(marks) > 1:
        examples = " and ".join(marks.values())
        raise InputError(f"{examples} differ in decimal mark; use one, and no thousands separators")
    return np.array(rows, float).reshape(-1, len(wanted))
