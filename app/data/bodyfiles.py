"""The two small text files that a body can name: its vertices and its measured motion."""

from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry.motions import LARGEST_BARE_ANGLE
from ..schema import unknown_name
from .formats import naming
from .points import PointTable, converted_unit

MOTION_COLUMNS = ("t", "x", "y", "angle")


def read_vertices(path: Path) -> tuple[list[list[float]], str | None]:
    """The vertices, and any unit that they were converted from. Selig and Lednicer files have no header."""
    with naming(path):
        table = PointTable(path)
        columns = {"x": table.found.get("x", 0), "y": table.found.get("y", 1)}
        named = {"x", "y"} <= set(table.found)
        if not named and (table.layout.width != 2 or columns["x"] == columns["y"]):
            raise InputError(
                f"{table.layout.width} columns, but none named x and y; a polygon needs those two"
            )
        if not named and not all(table.units({axis: index})[axis] for axis, index in columns.items()):
            table.labels = []  # a title of two words, such as `CLARK (smoothed)`
        rows = np.vstack([np.empty((0, 2)), *table.chunks(columns)])
        unit = converted_unit(table.units(columns))
    upper, lower = rows[0]
    is_lednicer = min(upper, lower) >= 2 and upper + lower == len(rows) - 1 and np.abs(rows[1:]).max() < 1.5
    if is_lednicer:
        rows = np.vstack([rows[int(upper) : 0 : -1], rows[int(upper) + 1 :]])
    return rows.tolist(), unit


def read_motion(path: Path) -> tuple[dict[str, list[float]], str | None]:
    """The columns t and any of x, y and the angle in radians, and any unit that they were converted from."""
    with naming(path):
        table = PointTable(path, MOTION_COLUMNS)
        if "t" not in table.found:
            raise InputError("a motion needs a header that names its columns, such as t,x,y,angle_deg")
        wanted = {name: table.found[name] for name in MOTION_COLUMNS if name in table.found}
        # Notes and counters are passed over. Other numbers may be a coordinate that would go missing.
        for index, label in enumerate(table.labels):
            if (
                label
                and index not in (*wanted.values(), table.found.get("frame"))
                and table.holds_numbers(index)
            ):
                raise InputError(unknown_name("column", label, (*MOTION_COLUMNS, "angle_deg", "angle_rad")))
        rows = np.vstack([np.empty((0, len(wanted))), *table.chunks(wanted)])
        columns, units = dict(zip(wanted, rows.T, strict=True)), table.units(wanted)
        if (
            "angle" in columns
            and not units["angle"]
            and (np.abs(columns["angle"]) >= LARGEST_BARE_ANGLE).any()
        ):
            raise InputError("state the unit of column 'angle' by naming it angle_deg or angle_rad")
        return {name: values.tolist() for name, values in columns.items()}, converted_unit(units)
