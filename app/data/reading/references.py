"""A reference is read into the units, axes and clock of the observations that it is compared with."""

from contextlib import suppress
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...geometry.space import times_of
from ..formats import read_tables
from ..formats.columns import MissingColumns
from ..formats.opening import naming
from ..formats.table import Table
from ..observations import Observations, Provenance
from ..quantities import DIMENSIONS
from ..settings import Columns, DataSettings
from .sources import source_of
from .timing import seconds_between
from .units import converted, converted_unit, require_comparable, to_si

TAPS_NEED = "taps need a header that names x, y and p or cp, z in a volume, and t if the flow is unsteady"


def read_truth(
    source: Any, observations: Observations, settings: DataSettings | None = None, density: float = 1.0
) -> Observations:
    """The truth has the velocity and the pressure that the source holds. `density` scales a kinematic one."""
    path, source = source_of(source, "truth")
    settings = settings or DataSettings()
    if settings.average:  # the truth of an average is a mean already
        settings = settings.model_copy(update={"average": False, "steady": not settings.period})
    with naming(path):
        try:
            tables = read_tables(source, settings, observations.space.axes)
        except InputError:
            # A reference often comes from another program than the data, and has the usual names.
            usual = settings.model_copy(update={"columns": Columns(), "axes": None})
            if usual == settings:
                raise
            tables = read_tables(source, usual, observations.space.axes)
        fields = (*observations.space.components, "p")
        names = tuple(name for name in fields if all(name in table.columns for table in tables))
        if not names:
            raise InputError(f"holds none of {', '.join(fields[:-1])} and p")
        return _reference(tables, names, observations, settings, density)


def read_taps(
    path: Any, observations: Observations, settings: DataSettings | None = None, density: float = 1.0
) -> Observations:
    """Taps hold p, or else cp. Like bodies they are in the axes of the results, and in their own units."""
    path, source = source_of(path, "taps")
    scales = settings.model_dump(include={"frame_interval", "pixel_size"}) if settings else {}
    own = DataSettings(steady=not observations.space.clock, length_unit="m", **scales)
    with naming(path):
        try:
            tables = read_tables(source, own, observations.space.axes)
        except MissingColumns as error:
            raise InputError(f"no column {', '.join(error.roles) or 'names'}; {TAPS_NEED}") from None
        names = tuple(name for name in ("p", "cp") if all(name in table.columns for table in tables))[:1]
        if not names:
            raise InputError(f"no column p or cp; {TAPS_NEED}")
        taps = _reference(tables, names, observations, own, density)
    if not observations.space.clock:
        times_of(taps.points)[:] = observations.times[0]
    return taps


def _reference(
    tables: list[Table], names: tuple[str, ...], data: Observations, settings: DataSettings, density: float
) -> Observations:
    roles = (*data.space.coordinates, *names)
    rows = np.vstack([_rows(table, roles, data.provenance, settings, density) for table in tables])
    points, values = np.hsplit(rows, [-len(names)])
    reference = Observations.from_arrays(points, values, names=names, space=data.space)
    if not len(reference):
        raise InputError("holds no finite rows")
    return reference


def _rows(
    table: Table, roles: tuple[str, ...], data: Provenance, settings: DataSettings, density: float
) -> Array:
    require_comparable(converted_unit(table.units), data.si_units)
    # The settings correct the units of the data, not those that a reference states for itself.
    stated = {f"{DIMENSIONS.get(role)}_unit" for role, unit in table.units.items() if unit}
    own = dict.fromkeys(stated & set(DataSettings.model_fields))
    columns, units = converted(table, settings.model_copy(update=own))
    for setting, reason in units.needs.items():
        raise InputError(f"set data.{setting}: {reason}")
    if "t" in columns:
        if table.epoch and data.epoch:
            columns["t"] = np.round(columns["t"] + seconds_between(data.epoch, table.epoch), 9)
    elif "frame" in columns and settings.frame_interval:
        columns["t"] = columns["frame"] * settings.frame_interval
    elif not settings.space.clock:
        columns["t"] = np.zeros(len(columns["x"]))
    else:
        raise InputError("holds no times; add a column t, or set data.steady = true")
    if unit := table.units.get("p"):
        factor, kinematic = _pressure_factor(unit)
        require_comparable(unit if factor != 1 else None, data.si_units)
        columns["p"] = columns["p"] * factor * (density if kinematic else 1)
    return np.column_stack([columns[role] for role in roles])


def _pressure_factor(unit: str) -> tuple[float, bool]:
    """A pressure has a factor to SI, and may be per unit density, as OpenFOAM's is."""
    with suppress(InputError):
        return to_si(unit, "kinematic pressure"), True
    return to_si(unit, "pressure"), False
