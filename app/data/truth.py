"""A reference solution, for scoring only."""

from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .formats import naming, read_tables
from .formats.table import Table
from .frames import converted
from .observations import Observations
from .points import converted_unit
from .settings import Columns, DataSettings
from .units import QUANTITIES, require_comparable, to_si


def read_truth(
    path: str | Path, settings: DataSettings | None = None, density: float = 1.0, si_units: bool = True
) -> Observations:
    """The reference fields in one file, in the same units and axes as the observations.

    The `density` scales a kinematic pressure. Without `si_units`, a file that needs converting is refused.
    """
    path, settings = Path(path), settings or DataSettings()
    with naming(path):
        try:
            tables = read_tables(path, settings, ("x", "y"))
        except InputError:
            # A reference often comes from another program than the data, and has the usual names.
            usual = settings.model_copy(update={"columns": Columns(), "axes": None})
            if usual == settings:
                raise
            tables = read_tables(path, usual, ("x", "y"))
        names = [name for name in "uvp" if all(name in table.columns for table in tables)]
        if not names:
            raise InputError("holds none of u, v and p")
        rows = np.concatenate([_rows(table, names, settings, density, si_units) for table in tables])
        rows = rows[np.isfinite(rows).all(axis=1)]
        if not len(rows):
            raise InputError("holds no finite rows")
    return Observations.from_arrays(rows[:, :3], rows[:, 3:], names=tuple(names), space=settings.space)


def _rows(table: Table, names: list[str], settings: DataSettings, density: float, si_units: bool) -> Array:
    require_comparable(converted_unit(table.units), si_units)
    # The settings correct the units of the data, not those that a reference states for itself.
    own = {
        f"{QUANTITIES[role]}_unit": None for role, unit in table.units.items() if unit and role in QUANTITIES
    }
    columns, units = converted(table, settings.model_copy(update=own))
    for setting, reason in units.needs.items():
        raise InputError(f"set data.{setting}: {reason}")
    if "t" not in columns:
        if "frame" in columns and settings.frame_interval:
            columns["t"] = columns["frame"] * settings.frame_interval
        elif settings.steady:
            columns["t"] = np.zeros(len(columns["x"]))
        else:
            raise InputError("holds no times; add a column t, or set data.steady = true")
    if unit := table.units.get("p"):
        factor, kinematic = _pressure_factor(unit)
        require_comparable(unit if factor != 1 else None, si_units)
        columns["p"] = columns["p"] * factor * (density if kinematic else 1)
    return np.column_stack([columns[role] for role in ("t", "x", "y", *names)])


def _pressure_factor(unit: str) -> tuple[float, bool]:
    """The factor to SI, and whether the pressure is per unit density, as OpenFOAM's is."""
    try:
        return to_si(unit, "kinematic pressure"), True
    except InputError:
        return to_si(unit, "pressure"), False
