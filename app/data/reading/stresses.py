"""A table's statistics become plain covariances and uncertainties, or are refused by name."""

import re
from dataclasses import replace

import numpy as np

from ...errors import InputError
from ..findings import Finding
from ..formats.labels import PIXELS, SPEED, divisor_of, role_of
from ..formats.table import Table
from ..quantities import DEVIATION, PLANAR_STRESSES, STATISTICS, STRESS, UNCERTAINTY
from ..settings import DataSettings
from .units import square_root

VARIANCES = dict(zip(DEVIATION.roles, STRESS.roles, strict=False))
OTHERWISE = "or set data.use_stresses = false"


def with_plain_statistics(table: Table, settings: DataSettings) -> tuple[Table, list[Finding]]:
    """The statistics that can be used are kept, and a finding names those that cannot."""
    if table.columns.keys().isdisjoint(STATISTICS):
        return table, []
    columns = {role: values for role, values in table.columns.items() if role not in STATISTICS}
    units, labels, findings = {role: table.units[role] for role in columns}, dict(table.labels), []

    sources = _sources(table, settings)
    if cause := _why_unusable(table, sources, settings):
        findings.append(Finding("stresses", "warning", f"The stresses are left out, since {cause}."))
    elif not settings.average:
        for role, source in sources.items():
            label, values = table.labels[source], table.columns[source]
            is_deviation = source in VARIANCES or role_of(label) in VARIANCES
            columns[role] = np.square(values) if is_deviation else values
            units[role], labels[role] = _unit(table, source, is_deviation, settings), label

    errors = [role for role in UNCERTAINTY.roles if role in table.columns]
    if errors[:2] == UNCERTAINTY.roles[:2] and all(_is_speed(table, role) for role in errors):
        # Programs write zero or a negative mark where they have no estimate.
        columns |= {role: np.where(table.columns[role] > 0, table.columns[role], np.nan) for role in errors}
        units |= {role: table.units[role] for role in errors}
    elif errors:
        message = (
            f"'{table.labels[errors[0]][:40]}' is left out: uncertainties are used if they are given for "
            "every component, in a unit of velocity."
        )
        findings.append(Finding("uncertainty", "ok", message))
    return replace(table, columns=columns, units=units, labels=labels), findings


def _sources(table: Table, settings: DataSettings) -> dict[str, str]:
    """Each stress comes from its own column, or else from that of an RMS value."""
    sources = {role: role for role in STRESS.roles if role in table.columns}
    for deviation, variance in VARIANCES.items():
        if deviation in table.columns and (variance not in sources or getattr(settings.columns, deviation)):
            sources[variance] = deviation
    return sources


def _why_unusable(table: Table, sources: dict[str, str], settings: DataSettings) -> str | None:
    missing = [role for role in PLANAR_STRESSES if role not in sources]
    if settings.average and not missing:
        raise InputError(f"holds stresses, so it is no snapshot; remove data.average, {OTHERWISE}")
    if settings.average or not sources:
        return None
    if not (settings.steady or settings.period):
        return (
            "they belong to an average: set data.steady = true for a mean flow, data.period for phase "
            f"averages, {OTHERWISE}"
        )
    if missing:
        held = ", ".join(f"'{table.labels[source][:40]}'" for source in sources.values())
        return (
            f"there is no {' or '.join(missing)} beside {held}; export it, name it in "
            f"data.columns.{missing[0]}, {OTHERWISE}"
        )
    return None


def _unit(table: Table, role: str, is_deviation: bool, settings: DataSettings) -> str | None:
    """A stress has for its unit the speed whose square it is in."""
    label, unit, velocity = table.labels[role], table.units[role], table.labels["u"]
    # A bare name is taken to be scaled as the velocity is, and one in the settings is taken on trust.
    stated = divisor_of(label) or unit
    if stated and divisor_of(label) != divisor_of(velocity) and not getattr(settings.columns, role):
        raise InputError(
            f"'{label[:40]}' is not scaled as '{velocity[:40]}' is; give the stresses in the square of the "
            f"velocity's unit, {OTHERWISE}"
        )
    if unit is None or is_deviation:
        return unit
    if root := square_root(unit):
        return root
    if role in VARIANCES.values() and re.fullmatch(SPEED, unit, re.I):
        fix = f"if it holds RMS values, name it in data.columns.{role[0]}_rms"
    else:
        fix = "give plain covariances, divided by the density if they are weighted by it"
    raise InputError(f"'{label[:40]}' is not in the square of a velocity; {fix}, {OTHERWISE}")


def _is_speed(table: Table, role: str) -> bool:
    """An uncertainty in per cent is none, and nor is one in pixels beside a calibrated velocity."""
    unit = table.units[role]
    if unit in (None, table.units["u"]):
        return divisor_of(table.labels[role]) in ("", divisor_of(table.labels["u"]))
    return bool(re.fullmatch(SPEED, str(unit), re.I)) and not PIXELS.search(str(unit))
