"""Delimited text: CSV and its kin, OpenPIV, DaVis, PIVlab, Dantec, ParaView and COMSOL."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..columns import find_columns, role_of
from ..limits import MAX_VECTORS, require_within
from ..settings import DataSettings
from ..stencils import Grid
from .dialects import NUMBER, Dialect, identify
from .layout import Layout, find_layout
from .rows import read_rows
from .table import Table

COMSOL_TIME = re.compile(rf"@.*\b(?:t|Time)=({NUMBER})")


def read_text(path: Path, head: list[str], settings: DataSettings, needed: Sequence[str]) -> list[Table]:
    layout = find_layout(head, [name for _, name in settings.columns if isinstance(name, str)])
    header = "\n".join(head[: layout.first_row])
    dialect = identify(header, "text table")
    known = [names.split() for names in dialect.unnamed if len(names.split()) == layout.width]
    labels = layout.labels
    if known and not any(map(role_of, labels or ())):  # PIVlab's line of file names has four cells too
        labels = known[0]
    if labels is None and not any(name for _, name in settings.columns):
        rows = _load(path, layout, range(layout.width), dialect.rows(header))
        return [_unnamed_table(rows, dialect, header)]
    if labels is None:  # the settings number all four, or adjust OpenPIV's order
        labels = [*("" if settings.columns.x else "xyuv"), *[""] * layout.width][: layout.width]

    groups = {}
    for time, indices in _columns_by_time(labels).items():
        found = find_columns([labels[index] for index in indices], settings.columns, needed)
        groups[time] = {role: indices[place] for role, place in found.items()}
    wanted = sorted({index for found in groups.values() for index in found.values()})
    loaded = dict(zip(wanted, _load(path, layout, wanted, dialect.rows(header)).T, strict=True))
    tables = []
    for time, found in groups.items():
        columns = {role: loaded[index] for role, index in found.items()}
        if time is not None:
            columns["t"] = np.full(len(columns["x"]), time)
        names = {role: labels[index] or f"column {index + 1}" for role, index in found.items()}
        tables.append(Table.of(columns, names, dialect, header))
    return tables


def _columns_by_time(labels: list[str]) -> dict[float | None, list[int]]:
    """COMSOL writes its time steps side by side, as `u @ t=0.1`, after the shared coordinates."""
    groups: dict[float | None, list[int]] = {None: []}
    for index, label in enumerate(labels):
        match = COMSOL_TIME.search(label)
        groups.setdefault(float(match[1].replace(",", ".")) if match else None, []).append(index)
    shared = groups.pop(None)
    return {time: shared + indices for time, indices in groups.items()} or {None: shared}


def _load(path: Path, layout: Layout, wanted: Sequence[int], declared: int | None) -> Array:
    chunks, count = [np.empty((0, len(wanted)))], 0
    for chunk in read_rows(path, layout, wanted):
        chunks.append(chunk)
        count += len(chunk)
        require_within(count, MAX_VECTORS, "rows")
    if declared and count < declared:
        raise InputError(f"cut short, with {count:,} of the {declared:,} rows that its header declares")
    return np.concatenate(chunks)


def _unnamed_table(rows: Array, dialect: Dialect, header: str) -> Table:
    """OpenPIV's order, x y u v, and then a mask or a signal-to-noise ratio, told apart by their values."""
    width = rows.shape[1]
    if width < 4 or (width > 4 and not _is_one_gridded_frame(rows)):
        raise InputError(
            f"{width} columns without a header; add one, or number them, as in "
            "data.columns = { t = 1, x = 2, y = 3, u = 4, v = 5 }"
        )
    columns = dict(zip("xyuv", rows.T, strict=False))
    if masks := [column for column in rows.T[4:6] if np.isin(column, (0, 1, 2, 3)).all()]:
        columns["mask"] = np.max(masks, axis=0)
    labels = {role: f"column {number}" for number, role in enumerate("xyuv", 1)}
    return Table.of(columns, labels, dialect if dialect.signature else Dialect("OpenPIV, no header"), header)


def _is_one_gridded_frame(rows: Array) -> bool:
    """Not so if a time or a z comes before the velocities."""
    grid = Grid.of(rows[:, :2])
    return grid is not None and len(grid.x) * len(grid.y) >= len(rows) and len(np.unique(rows[:, 2])) > 1
