"""One table's valid vectors, in the units and axes of the reconstruction."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .findings import Finding
from .formats.dialects import Dialect
from .formats.table import Table
from .settings import DataSettings
from .units import Conversion, conversion
from .validity import conflict_findings, repeats, screen

SHEET_THICKNESS = 0.05  # of the shorter side; tracks inside a light sheet still count as planar
NOTABLE_OUT_OF_PLANE = 0.25
LARGEST_NUMBER = 1e30
MIRRORED_BY = {"y": ("y_down",), "v": ("y_down", "flip_v")}  # each of these settings changes the sign


@dataclass
class Piece:
    """A frame, or several, before its place in the sequence is known."""

    path: Path
    dialect: Dialect
    points: Array
    velocity: Array
    clock: str | None  # what points[:, 0] holds: "t", "frame" or nothing yet
    labels: dict[str, str]
    units: Conversion
    rows: int
    rejected: Counter[str]
    findings: list[Finding]
    epoch: str


def converted(table: Table, settings: DataSettings) -> tuple[dict[str, Array], Conversion]:
    """The table's columns in SI where it has units, with y up if the settings ask."""
    units = conversion(table.units, settings, table.dialect.pulse_separation(table.header))
    factors = dict(units.factors)
    for role, switches in MIRRORED_BY.items():
        if sum(getattr(settings, switch) for switch in switches) % 2:
            factors[role] = -factors.get(role, 1.0)
    scaled = {role: values * factors[role] for role, values in table.columns.items() if role in factors}
    return table.columns | scaled, units


def make_piece(path: Path, table: Table, settings: DataSettings) -> Piece:
    valid, counts = screen(table, settings)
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
    labels = {role: table.labels.get(role, "") for role in table.columns}
    return Piece(
        path,
        table.dialect,
        points,
        velocity,
        clock,
        labels,
        units,
        len(valid),
        rejected,
        findings,
        table.epoch,
    )


def _third_dimension(path: Path, columns: dict[str, Array]) -> list[Finding]:
    if len(columns["x"]) < 2:
        return []
    width, height = np.ptp(columns["x"]), np.ptp(columns["y"])
    depth = np.ptp(np.nan_to_num(columns["z"])) if "z" in columns else 0.0
    if depth > SHEET_THICKNESS * min(width, height):
        message = (
            f"{path} is not an x-y plane (z spans {depth:.3g}, x {width:.3g}, y {height:.3g}); export one "
            "slice, and if it lies in another plane name its axes in data.columns."
        )
        return [Finding("dimensions", "refused", message, float(depth))]
    if "w" in columns and (in_plane := np.hypot(columns["u"], columns["v"]).sum()):
        share = float(np.abs(np.nan_to_num(columns["w"], posinf=0, neginf=0)).sum() / in_plane)
        if share > NOTABLE_OUT_OF_PLANE:
            message = f"Out-of-plane speed is {share:.0%} of in-plane speed; a 2-D model leaves it out."
            return [Finding("out_of_plane", "warning", message, share)]
    return []
