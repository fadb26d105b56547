"""Reads the tables that go with the data: points to predict at, polygons and motions."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .columns import find_columns
from .formats import naming
from .formats.cells import count_numbers, split_cells
from .formats.layout import find_layout, read_head
from .formats.rows import read_rows
from .labels import PIXELS, split_label
from .settings import Columns
from .units import QUANTITIES, require_comparable, shared_units, to_si


class PointTable:
    """A text table of finite numbers. Besides the usual names of columns it knows any further `names`."""

    def __init__(self, path: Path, names: Collection[str] = ()) -> None:
        head = read_head(path)
        self.path = path
        self.layout = find_layout(head, names)
        self.labels = self.layout.labels or []
        self.first_cells = split_cells(head[self.layout.first_row], self.layout.delimiter)
        self.found = find_columns(self.labels, Columns())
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
        """The rows of these columns, in SI where a unit is stated."""
        factors = np.array(list(si_factors(self.units(columns)).values()))
        for chunk in read_rows(self.path, self.layout, list(columns.values()), finite=True):
            yield chunk * factors


def si_factors(units: dict[str, str | None]) -> dict[str, float]:
    return {name: to_si(unit, QUANTITIES.get(name, name)) if unit else 1.0 for name, unit in units.items()}


def converted_unit(units: dict[str, str | None]) -> str | None:
    """The first unit of length, time or velocity whose conversion to SI changes the numbers."""
    for name, unit in units.items():
        if unit and name in QUANTITIES and (PIXELS.search(unit) or to_si(unit, QUANTITIES[name]) != 1):
            return unit
    return None


def read_points(path: str | Path, columns: tuple[str, ...], si_units: bool = True) -> Iterator[Array]:
    """The named columns of a text table, as finite chunks (n, len(columns)) in the file's order.

    A column that states its unit is converted to SI, which is refused unless the run has `si_units`.
    """
    path = Path(path)
    with naming(path):
        table = PointTable(path, columns)
        if missing := [name for name in columns if name not in table.found]:
            listed = ", ".join(table.labels[:20])
            header = f"line {table.layout.header_line + 1} names {listed}" if listed else "no header"
            raise InputError(
                f"no column {', '.join(missing)} ({header}); the header needs {','.join(columns)}"
            )
        wanted = {name: table.found[name] for name in columns}
        require_comparable(converted_unit(table.units(wanted)), si_units)
        yield from table.chunks(wanted)
