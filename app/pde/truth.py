"""Reads a user's reference solution of a 1-D problem."""

from pathlib import Path

import numpy as np

from ..arrays import Array
from ..data.formats import BINARY_READERS, read_tables
from ..data.formats.opening import naming
from ..data.reading import read_points
from ..data.reading.units import converted_unit, require_comparable
from ..data.settings import DataSettings
from ..errors import InputError
from .problem import Problem

COLUMNS = ("t", "x", "u")
EDGE_TOLERANCE = 1e-6  # of the domain: files round their coordinates


def read_solution_file(path: Path, problem: Problem) -> Array:
    """The rows (t, x, u), from a table of those columns or from such arrays in an .npz or .mat file."""
    if path.suffix.lower() in BINARY_READERS:
        with naming(path):
            rows = _array_rows(path)
    else:
        rows = np.vstack([np.empty((0, 3)), *read_points(path, COLUMNS, si_units=False)])
    if not (np.isfinite(rows).all() and rows[:, 2].any()):
        raise InputError(f"{path}: t, x and u must be finite, and u not zero everywhere")
    margin = EDGE_TOLERANCE * (problem.high - problem.low)
    if ((rows[:, :2] < problem.low - margin) | (rows[:, :2] > problem.high + margin)).any():
        raise InputError(
            f"{path} has points outside the problem's domain, t in {problem.t} and x in {problem.x}"
        )
    return rows


def _array_rows(path: Path) -> Array:
    try:  # a square grid has time first, in a MAT file too
        tables = read_tables(path, DataSettings(axes="tn"), COLUMNS)
    except InputError:
        tables = read_tables(path, DataSettings(), COLUMNS)
    require_comparable(converted_unit(tables[0].units), si_units=False)
    return np.vstack([np.column_stack([table.columns[name] for name in COLUMNS]) for table in tables])
