"""A table's valid vectors become a piece of the recording, in the units and axes of the results."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..findings import Finding
from ..formats.table import Table
from ..quantities import FLAGS
from ..settings import DataSettings
from .units import Conversion, converted

SHEET_THICKNESS = 0.05  # of the shorter side; tracks inside a light sheet still count as planar
NOTABLE_OUT_OF_PLANE = 0.25
LARGEST_NUMBER = 1e30
USED_BOTH_WAYS = ("flag", "mask")
LEAST_FILL_VALUE = 999
ROUNDING = 1e-4  # of the typical component; the two faces of a mesh one cell thick differ by less


@dataclass
class Piece:
    """A piece holds a frame, or several, before its place in the sequence is known."""

    path: Path
    table: Table  # its columns are emptied
    units: Conversion
    clock: str | None  # what the points have for a time: "t", "frame" or nothing yet
    points: Array
    values: Array
    rejected: Counter[str]
    findings: list[Finding]

    @property
    def times(self) -> Array:
        return np.unique(self.points[:, 0] if self.clock else self.points[:1, 0])


def make_piece(path: Path, table: Table, settings: DataSettings) -> Piece:
    valid, counts = _screen(table, settings)
    columns, units = converted(table, settings)
    columns = {role: values[valid] for role, values in columns.items() if role in (*"txyzuvw", "frame")}
    clock = next((role for role in ("t", "frame") if role in columns), None)
    t = columns[clock] if clock else np.zeros(len(columns["x"]))
    points = np.column_stack([t, columns["x"], columns["y"]])
    velocity = np.column_stack([columns["u"], columns["v"]])
    if max(np.abs(points).max(initial=0), np.abs(velocity).max(initial=0)) > LARGEST_NUMBER:
        raise InputError(f"holds numbers beyond {LARGEST_NUMBER:g}; write missing values as NaN")

    copies, conflicts = repeats(points, velocity)
    extruded = len(copies) >= len(points) / 2  # a 2-D solver's mesh, one cell thick
    findings = [] if extruded else _third_dimension(path, columns)
    if conflicts > len(points) / 4 and not any(finding.level == "refused" for finding in findings):
        raise InputError(
            f"{conflicts:,} rows repeat a position with another velocity; if the file holds several frames, "
            "name the column that tells them apart in data.columns.t or data.columns.frame"
        )
    findings += conflict_findings(str(path), conflicts)
    if len(copies):
        points, velocity = np.delete(points, copies, axis=0), np.delete(velocity, copies, axis=0)
    rejected = Counter(counts | {"duplicate": len(copies)})
    return Piece(
        path,
        replace(table, columns=dict.fromkeys(table.columns, np.empty(0))),
        units,
        clock,
        points,
        velocity,
        rejected,
        findings,
    )


def _third_dimension(path: Path, columns: dict[str, Array]) -> list[Finding]:
    if len(columns["x"]) < 2:
        return []
    width, height = np.ptp(columns["x"]), np.ptp(columns["y"])
    depth = np.ptp(np.nan_to_num(columns["z"])) if "z" in columns else 0.0
    if depth > SHEET_THICKNESS * min(width, height):
        spans = f"z spans {depth:.3g}, x {width:.3g}, y {height:.3g}"
        remedy = "export one slice, and if it lies in another plane name its axes in data.columns"
        message = f"{path} is not an x-y plane ({spans}); {remedy}."
        return [Finding("dimensions", "refused", message, float(depth))]
    if "w" in columns and (in_plane := np.hypot(columns["u"], columns["v"]).sum()):
        share = float(np.abs(np.nan_to_num(columns["w"], posinf=0, neginf=0)).sum() / in_plane)
        if share > NOTABLE_OUT_OF_PLANE:
            message = f"Out-of-plane speed is {share:.0%} of in-plane speed; a 2-D model leaves it out."
            return [Finding("out_of_plane", "warning", message, share)]
    return []


def _screen(table: Table, settings: DataSettings) -> tuple[Array, dict[str, int]]:
    """A mask marks the valid rows, and the others are counted by their first cause."""
    columns = table.columns
    u, v = columns["u"], columns["v"]
    needed = [columns[role] for role in (*"txyuv", "frame") if role in columns]
    finite = np.logical_and.reduce([np.isfinite(column) for column in needed])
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
    for role in ["valid"] if settings.columns.valid else [role for role in FLAGS if role in columns]:
        rejects = ~FLAGS[role](columns[role])
        if role in USED_BOTH_WAYS and np.count_nonzero(rejects & measured) > np.count_nonzero(measured) / 2:
            doubt = f"the {role} column would reject most vectors, and programs differ on what it means"
            remedy = "set data.columns.valid and data.valid_values, or data.use_flags = false"
            raise InputError(f"{doubt}; {remedy}")
        flagged |= rejects
    return flagged


def repeats(points: Array, velocity: Array) -> tuple[Array, int]:
    """Rows that copy another are listed, and those that share only its time and place are counted."""
    keys = np.sort(points @ np.array([math.e, 1.0, math.pi]))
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
