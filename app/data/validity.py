"""Which vectors the file itself accepts."""

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .findings import Finding
from .formats.table import Table
from .settings import DataSettings

ACCEPTS = {
    "valid": lambda flag: flag > 0,
    "flag": lambda flag: flag == 1,  # DaVis
    "flags": lambda flag: flag == 0,  # OpenPIV
    "mask": lambda flag: flag == 0,
    "chc": lambda flag: flag > 0,  # TSI Insight
    "status": lambda flag: flag == 0,  # Dantec
    "vector type": lambda flag: (flag == 1) | (flag == 3),  # PIVlab
    "isnan": lambda flag: flag == 0,
}
USED_BOTH_WAYS = ("flag", "mask")
LEAST_FILL_VALUE = 999
ROUNDING = 1e-4  # of the typical component; the two faces of a mesh one cell thick differ by less


def screen(table: Table, settings: DataSettings) -> tuple[Array, dict[str, int]]:
    """The mask of valid rows, and the others counted by their first cause."""
    columns = table.columns
    u, v = columns["u"], columns["v"]
    finite = np.logical_and.reduce(
        [np.isfinite(columns[role]) for role in (*"txyuv", "frame") if role in columns]
    )
    zero = (u == 0) & (v == 0)
    faults = {"flagged": _flagged(columns, settings, finite & ~zero), "not finite": ~finite}
    if table.dialect.zeros_invalid if settings.zeros_invalid is None else settings.zeros_invalid:
        faults["zero"] = zero
    filled = (u == v) & (np.abs(u) >= LEAST_FILL_VALUE) & finite
    if filled.any() and (others := finite & ~filled).any():
        faults["fill value"] = filled & (np.abs(u) > 20 * np.percentile(np.hypot(u, v)[others], 90))

    valid, counts = np.ones(len(u), bool), {}
    for cause, fault in faults.items():
        counts[cause] = int(np.count_nonzero(fault & valid))
        valid &= ~fault
    return valid, counts


def _flagged(columns: dict[str, Array], settings: DataSettings, measured: Array) -> Array:
    flagged = np.zeros(len(measured), bool)
    if not settings.use_flags:
        return flagged
    if settings.valid_values is not None:
        if "valid" not in columns:
            raise InputError("data.valid_values needs data.columns.valid, the column that holds them")
        return ~np.isin(columns["valid"], settings.valid_values)
    for role in ["valid"] if settings.columns.valid else [role for role in ACCEPTS if role in columns]:
        rejects = ~ACCEPTS[role](columns[role])
        if role in USED_BOTH_WAYS and np.count_nonzero(rejects & measured) > np.count_nonzero(measured) / 2:
            raise InputError(
                f"the {role} column would reject most vectors, and programs differ on what it means; "
                "set data.columns.valid and data.valid_values, or data.use_flags = false"
            )
        flagged |= rejects
    return flagged


def repeats(points: Array, velocity: Array) -> tuple[Array, int]:
    """Rows that copy another row, and how many more share a time and place but differ in velocity."""
    keys = np.sort(points @ np.array([np.e, 1.0, np.pi]))
    if not (keys[1:] == keys[:-1]).any():  # the usual case, at the cost of one flat sort
        return np.empty(0, int), 0
    order = np.lexsort(np.column_stack([points, velocity]).T[::-1])
    same_place = (np.diff(points[order], axis=0) == 0).all(axis=1)
    alike = (np.abs(np.diff(velocity[order], axis=0)) <= ROUNDING * np.abs(velocity).mean()).all(axis=1)
    return order[1:][same_place & alike], int(np.count_nonzero(same_place & ~alike))


def conflict_findings(where: str, conflicts: int) -> list[Finding]:
    if not conflicts:
        return []
    message = (
        f"{conflicts:,} vectors of {where} repeat the time and place of another, with a different velocity; "
        'mend the times or positions, or if cameras overlap add "repeats" to data.waive.'
    )
    return [Finding("repeats", "refused", message, conflicts)]
