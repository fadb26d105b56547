"""A file's units give factors to SI, and may call for further settings."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ...arrays import Array
from ...errors import InputError
from ..formats.labels import LENGTH, PIXELS, is_negated
from ..formats.table import Table
from ..quantities import DIMENSIONS, ODD, QUANTITIES, VELOCITY
from ..settings import DataSettings

SETTABLE = ("time", "length", "velocity")  # the settings can state a unit for these dimensions
SI = {
    "time": "s",
    "length": "m",
    "velocity": "m/s",
    "angle": "rad",
    "pressure": "Pa",
    "kinematic pressure": "m**2/s**2",
}
# Starting Pint takes half a second, which the usual exports need not wait for.
USUAL = {(unit, dimension): 1.0 for dimension, unit in SI.items()}
USUAL |= {("mm", "length"): 1e-3, ("deg", "angle"): math.pi / 180}
PER_FRAME = re.compile(r"\s*/\s*(frame|dt)$", re.I)
# Pint evaluates arithmetic, so only words and one-digit powers may reach it.
PLAIN_UNIT = re.compile(r"(?:[^\W\d]+(?:\*\*-?\d)?(?:[ /*]+|$)){1,4}")
RESPELLINGS = {
    r"[{}]|\.$": "",
    "−": "-",
    "°": "deg",
    r"(?<=\w)[.·⋅_](?=[^\W\d])": " ",  # m.s-1
    r"(?<=m)(?=s\^?-1)": " ",  # ms-1
    r"(?<=[a-zA-Z])\^?(-?\d)": r"**\1",
}


@dataclass
class Conversion:
    units: dict[str, str] = field(default_factory=dict)  # by role, as the file or the settings state them
    factors: dict[str, float] = field(default_factory=dict)
    needs: dict[str, str] = field(default_factory=dict)  # setting: why it is needed
    used: set[str] = field(default_factory=set)  # the scales among the settings that were applied

    @property
    def stated(self) -> bool:
        return "x" in self.factors or "u" in self.factors


def converted(table: Table, settings: DataSettings) -> tuple[dict[str, Array], Conversion]:
    """The table's columns are put into SI where it has units, and y is turned up if the settings ask."""
    units, columns = _conversion(table, settings), {}
    for role, values in table.columns.items():
        factor = units.factors.get(role, 1.0) ** QUANTITIES[role].power
        if table.dialect.per_frame and role in VELOCITY.roles:
            factor = units.factors.get("x", 1.0) / (settings.frame_interval or 1.0)
        mirrored = role in ODD and settings.y_down != (settings.flip_v and role != "y")
        if mirrored != is_negated(table.labels.get(role, "")):  # as `-u'v'` and `-Cp` are
            factor = -factor
        columns[role] = values if factor == 1 else values * factor
    return columns, units


def _conversion(table: Table, settings: DataSettings) -> Conversion:
    """Units in the settings replace those of the file."""
    stated = {role: unit for role, unit in table.units.items() if DIMENSIONS.get(role) in SETTABLE}
    if table.dialect.per_frame:  # the velocity's unit follows from that of length
        stated = {role: unit for role, unit in stated.items() if role not in VELOCITY.roles}
    chosen = {role: getattr(settings, f"{DIMENSIONS[role]}_unit") or stated[role] for role in stated}
    units = shared_units(chosen)
    pulse = settings.pulse_separation or table.pulse_separation
    if settings.pixel_size and not units.get("x"):
        implied = {"length": "px", "velocity": "px/frame" if settings.pulse_separation else None}
        units = {role: unit or implied.get(DIMENSIONS[role]) for role, unit in units.items()}
    result = Conversion({role: unit for role, unit in units.items() if unit and unit != "1"})
    for role, unit in result.units.items():
        try:
            result.factors[role] = _factor(unit, DIMENSIONS[role], settings, pulse, result)
        except InputError as error:
            raise InputError(f'{error}; set data.{DIMENSIONS[role]}_unit ("1" if there is none)') from None
    # Beside metres and seconds, a column without a unit is SI too. Beside millimetres it could be either.
    if result.needs or any(factor != 1 for factor in result.factors.values()):
        for role in ("x", "u"):
            if role in units and not units[role]:
                result.needs[f"{DIMENSIONS[role]}_unit"] = f"{role} has no unit, while other columns do"
    return result


def shared_units(units: dict[str, str | None]) -> dict[str, str | None]:
    """A column without a unit takes that of another of its dimension, as y does in `x [mm], y`."""
    stated = {DIMENSIONS.get(role, role): unit for role, unit in reversed(units.items()) if unit}
    return {role: unit or stated.get(DIMENSIONS.get(role, role)) for role, unit in units.items()}


def _factor(
    unit: str, dimension: str, settings: DataSettings, pulse: float | None, result: Conversion
) -> float:
    scale = 1.0
    if dimension != "time" and PIXELS.search(unit):
        result.used.add("pixel_size")
        if settings.pixel_size is None:
            result.needs["pixel_size"] = "the data is in pixels (give metres per pixel)"
        scale, unit = settings.pixel_size or 1.0, PIXELS.sub("m", unit)
    length = PER_FRAME.sub("", unit)
    if dimension == "velocity" and (length != unit or re.fullmatch(LENGTH, unit)):
        result.used.add("pulse_separation")
        if pulse is None:
            reason = "vectors are displacements (give the seconds between a pair's images)"
            result.needs["pulse_separation"] = reason
        return scale * to_si(length, "length") / (pulse or 1.0)
    return scale * to_si(unit, dimension)


def square_root(unit: str) -> str | None:
    """The root of `mm²/s²`, `m2 s-2` or `(m/s)^2` is a unit of speed. Units that are no square have none."""
    spelled = unicodedata.normalize("NFKC", unit).replace("−", "-")
    if whole := re.fullmatch(r"\(?([^()]+)\)(\^|\*\*)?2", spelled):
        return whole[1]
    root, squares = re.subn(r"(\^|\*\*)?\{?(-?)2\}?", lambda power: power[2] and "-1", spelled)
    return root if squares == len(re.findall(r"[^\W\d_]+", spelled)) else None


def converted_unit(units: dict[str, str | None]) -> str | None:
    """This is the first unit of length, time or velocity whose conversion to SI changes the numbers."""
    for name, unit in units.items():
        dimension = DIMENSIONS.get(name)
        if unit and dimension in SETTABLE and (PIXELS.search(unit) or to_si(unit, DIMENSIONS[name]) != 1):
            return unit
    return None


def require_comparable(unit: str | None, si_units: bool) -> None:
    """A file that was converted from `unit` is refused, if the data that it goes with has no units."""
    if unit and not si_units:
        cause = f"the file is in {unit}, but the run has no units, so the two cannot be matched"
        remedy = "write it in the run's own numbers without units, or state the units of the data in [data]"
        raise InputError(f"{cause}; {remedy}")


@cache
def to_si(unit: str, dimension: str) -> float:
    if (unit, dimension) in USUAL:
        return USUAL[unit, dimension]
    if "\ufffd" in unit:
        raise InputError(f"the unit '{unit[:40]}' is not UTF-8 text, so save the file as UTF-8")
    if PIXELS.search(unit):  # Pint would take them for a screen's, at 96 to the inch
        raise InputError(f"'{unit[:40]}' is in pixels, whose size is not known here")
    spelled = unicodedata.normalize("NFKC", unit[:60])
    for pattern, replacement in RESPELLINGS.items():
        spelled = re.sub(pattern, replacement, spelled)
    # In a header of capitals, MM is millimetres and KPA kilopascals.
    for spelling in (re.sub(r"^([hk]?)pa$", r"\1Pa", spelled.lower()), spelled):
        try:
            if PLAIN_UNIT.fullmatch(spelling):
                return float(_registry().Quantity(1.0, spelling).to(SI[dimension]).magnitude)
        except Exception:  # Pint's parser raises many unrelated types
            continue
    raise InputError(f"'{unit[:40]}' is not a unit of {dimension}")


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
