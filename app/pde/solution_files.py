"""Solutions in files: a user's further solution to score against, and the names in a run's own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..data.formats import BINARY_READERS, read_tables
from ..data.formats.opening import naming
from ..data.reading import read_points
from ..data.reading.units import converted_unit, require_comparable
from ..data.settings import DataSettings
from ..errors import InputError
from ..geometry.space import points_at
from .problem import Measured, Problem


def reference_name(field: str, fields: Sequence[str]) -> str:
    return "reference" if len(fields) == 1 else f"reference_{field}"


def read_solution_file(path: Path, problem: Problem) -> Measured:
    """The variables and every field, as the columns of a table or as arrays in an .npz or .mat file."""
    names, count = (*problem.variables, *problem.fields), len(problem.variables)
    if path.suffix.lower() in BINARY_READERS:
        with naming(path):
            parts = [_array_rows(path, problem, field) for field in problem.fields]
        rows = np.hstack([parts[0][:, :count], *(part[:, count:] for part in parts)])
    else:
        rows = np.vstack([np.empty((0, len(names))), *read_points(path, names, si_units=False)])
    if not (np.isfinite(rows).all() and rows[:, count:].any()):
        raise InputError(f"{path}: {', '.join(names)} must be finite, and the solution not zero everywhere")
    points = rows[:, :count] if problem.space.clock else points_at(0.0, rows[:, :count])
    if not problem.covers(points):
        raise InputError(f"{path} has points outside the problem's domain, {problem.ranges}")
    return Measured(points, dict(zip(problem.fields, rows.T[count:], strict=True)))


def _array_rows(path: Path, problem: Problem, field: str) -> Array:
    """The readers know velocities, so each field is read in the part of `u`."""
    roles, columns = (*problem.variables, "u"), {} if field == "u" else {"u": field}
    settings = DataSettings.parse({"columns": columns}, "")
    try:  # a square grid has its axes in the order of the variables, in a MAT file too
        order = "tn" if problem.variables == ("t", "x") else "".join(problem.variables)
        tables = read_tables(path, settings.changed(axes=order), roles)
    except InputError:
        tables = read_tables(path, settings, roles)
    require_comparable(converted_unit(tables[0].units), si_units=False)
    return np.vstack([np.column_stack([table.columns[name] for name in roles]) for table in tables])
