"""Reads the rows of a text table in chunks: at C speed if they are regular, else cell by cell."""

import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from math import isfinite
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..columns import role_of
from .cells import count_numbers, is_comment, split_cells, to_number, ungrouped
from .layout import LONGEST_LINE, Layout
from .opening import open_text

CHUNK_CHARACTERS = 2**22
STATUS_WORDS = {"valid": 0.0, "ok": 0.0}  # Dantec; any other word is a kind of rejection


def read_rows(path: Path, layout: Layout, wanted: Sequence[int], finite: bool = False) -> Iterator[Array]:
    """Chunks (n, len(wanted)) of the wanted columns. With `finite`, a missing value is an error."""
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
            cause = (
                "is the file cut short?" if len(cells) < layout.width else "are decimals written with commas?"
            )
            raise InputError(f"line {number} has {len(cells)} cells, not {layout.width}; {cause}")
        for place, (index, value) in enumerate(zip(wanted, values, strict=True)):
            cell = cells[index] if index < len(cells) else ""
            if value is None and role_of(labels[index]) == "status":
                values[place] = STATUS_WORDS.get(cell.lower(), 1.0)
            elif value is None or (finite and not isfinite(value)):
                raise InputError(
                    f"line {number}, column {labels[index]}: '{cell[:40]}' is not a finite number"
                )
            elif mark := re.search("[.,]", ungrouped(cell)):
                marks.setdefault(mark[0], f"'{cell[:40]}' on line {number}")
        rows.append(values)
    if prose and not last:
        raise InputError(prose)
    if len(marks) > 1:
        raise InputError(
            f"{' and '.join(marks.values())} differ in decimal mark; use one, and no thousands separators"
        )
    return np.array(rows, float).reshape(-1, len(wanted))
