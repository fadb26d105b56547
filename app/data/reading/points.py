"""Small text tables go with the data: points to predict at, polygons and motions."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...geometry.motions import ANGLES, COORDINATES, LARGEST_BARE_ANGLE
from ...schema import unknown_name
from ..formats.columns import find_columns
from ..formats.labels import split_label
from ..formats.layout import count_numbers, find_layout, read_head, split_cells
from ..formats.opening import naming
from ..formats.text import read_rows
from ..quantities import DIMENSIONS
from ..settings import DataSettings
from .units import converted_unit, require_comparable, shared_units, to_si

MOTION_COLUMNS = ("t", *COORDINATES)


class PointTable:
    """A text table holds finite numbers, under the usual names of columns or any further `names`."""

    def __init__(self, path: Path, names: Collection[str] = ()) -> None:
        head = read_head(path)
        self.path = path
        self.layout = find_layout(head, names)
        self.labels = self.layout.labels or []
        self.first_cells = split_cells(head[self.layout.first_row], self.layout.delimiter)
        self.found = find_columns(self.labels, DataSettings())
        for name in names:
            indices = [index for index, label in enumerate(self.labels) if split_label(label)[0] == name]
            if name not in self.found and indices:
                if len(indices) > 1:
                    raise InputError(f"more than one {name} column")
                self.found[name] = indices[0]

    def holds_numbers(self, index: int) -> bool:
        return bool(count_numbers(self.first_cells[index : index + 1]))

    def units(self, columns: dict[str, int]) -> dict[str, str | None]:
        labels = self.labels or [""] * self.layout.width
        return shared_units({name: split_label(labels[index])[1] for name, index in columns.items()})

    def chunks(self, columns: dict[str, int]) -> Iterator[Array]:
        """The rows of these columns are in SI where a unit is stated."""
        units = self.units(columns).items()
        factors = [to_si(unit, DIMENSIONS.get(name, "angle")) if unit else 1.0 for name, unit in units]
        for chunk in read_rows(self.path, self.layout, list(columns.values()), finite=True):
            yield chunk * factors

    def rows(self, columns: dict[str, int]) -> Array:
        return np.vstack([np.empty((0, len(columns))), *self.chunks(columns)])


def column_roles(path: Path) -> Collection[str]:
    with naming(path):
        return PointTable(path).found


def read_points(path: str | Path, columns: tuple[str, ...], si_units: bool = True) -> Iterator[Array]:
    """The named columns of a text table come as finite chunks (n, len(columns)), in the file's order.

    A column that states its unit is converted to SI, which is refused unless the run has `si_units`.
    """
    path = Path(path)
    with naming(path):
        table = PointTable(path, columns)
        if missing := [name for name in columns if name not in table.found]:
            listed = ", ".join(table.labels[:20])
            header = f"line {table.layout.header_line + 1} names {listed}" if listed else "no header"
            remedy = f"the header needs {','.join(columns)}"
            raise InputError(f"no column {', '.join(missing)} ({header}); {remedy}")
        wanted = {name: table.found[name] for name in columns}
        require_comparable(converted_unit(table.units(wanted)), si_units)
        yield from table.chunks(wanted)


def read_vertices(path: Path) -> tuple[list[list[float]], str | None]:
    """The vertices come with any unit that they were converted from. Airfoil files have no header."""
    with naming(path):
        table = PointTable(path)
        columns = {"x": table.found.get("x", 0), "y": table.found.get("y", 1)}
        named = {"x", "y"} <= set(table.found)
        if named and "z" in table.found and np.ptp(table.rows({"z": table.found["z"]})):
            columns["z"] = table.found["z"]
        if not named and (table.layout.width != 2 or columns["x"] == columns["y"]):
            width = table.layout.width
            raise InputError(f"{width} columns, but none named x and y; a polygon needs those two")
        if not named and not all(table.units({axis: index})[axis] for axis, index in columns.items()):
            table.labels = []  # a title of two words, such as `CLARK (smoothed)`
        rows = table.rows(columns)
        unit = converted_unit(table.units(columns))
    upper, lower = rows[0, :2]
    is_lednicer = min(upper, lower) >= 2 and upper + lower == len(rows) - 1 and np.abs(rows[1:]).max() < 1.5
    if is_lednicer:
        rows = np.vstack([rows[int(upper) : 0 : -1], rows[int(upper) + 1 :]])
    return rows.tolist(), unit


def read_motion(path: Path) -> tuple[dict[str, list[float]], str | None]:
    """A motion has t and any of the places and angles, with any unit that they were converted from."""
    with naming(path):
        table = PointTable(path, MOTION_COLUMNS)
        if "t" not in table.found:
            raise InputError("a motion needs a header that names its columns, such as t,x,y,angle_deg")
        wanted = {name: table.found[name] for name in MOTION_COLUMNS if name in table.found}
        # Notes and counters are passed over. Other numbers may be a coordinate that would go missing.
        used = (*wanted.values(), table.found.get("frame"))
        for index, label in enumerate(table.labels):
            if label and index not in used and table.holds_numbers(index):
                raise InputError(unknown_name("column", label, (*MOTION_COLUMNS, "angle_deg", "angle_rad")))
        rows = table.rows(wanted)
        columns, units = dict(zip(wanted, rows.T, strict=True)), table.units(wanted)
        for name in ANGLES:
            if name in columns and not units[name] and (np.abs(columns[name]) >= LARGEST_BARE_ANGLE).any():
                raise InputError(f"state the unit of column '{name}' by naming it {name}_deg or {name}_rad")
        return {name: values.tolist() for name, values in columns.items()}, converted_unit(units)
