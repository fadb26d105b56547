"""A table's valid vectors become a piece of the recording, in the units and axes of the results."""

import mmap
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...geometry.space import Space
from ..findings import Finding
from ..formats.table import Table
from ..quantities import FLAGS, OBSERVED, PLANAR_STRESSES, STRESS, USED_BOTH_WAYS, VELOCITY
from ..settings import DataSettings
from .dimensions import Extent, measure_depth
from .overlap import repeats
from .stresses import with_plain_statistics
from .units import Conversion, converted

LARGEST_NUMBER = 1e30
LEAST_FILL_VALUE = 999


@dataclass
class Piece:
    """A piece holds a frame, or several, before its place in the sequence is known."""

    path: Path
    table: Table  # its columns are emptied
    units: Conversion
    clock: str | None  # what the points have for a time: "t", "frame" or nothing yet
    names: tuple[str, ...]
    points: Array  # with z if the table has it, until the recording is known to be a plane
    values: Array
    rejected: Counter[str]
    conflicts: int  # vectors that repeat the time and place of another, with a different velocity
    findings: list[Finding]
    extent: Extent | None = None

    @property
    def times(self) -> Array:
        return np.unique(self.points[:, 0] if self.clock else self.points[:1, 0])

    @property
    def velocity(self) -> Array:
        """The velocity has as many components as were given, which for tracks may be none."""
        return self.values[:, : sum(name in VELOCITY.roles for name in self.names)]

    @property
    def lacks_w(self) -> bool:
        return "u" in self.names and "w" not in self.names

    def within(self, space: Space) -> "Piece":
        """In a plane the piece loses z, and in a volume the rows without z or w."""
        if "z" not in space.axes:
            return replace(self, points=self.points[:, :3])
        if self.extent is None and np.isfinite(self.points[:, -1]).any():
            remedy = "give the files of one recording, or set data.dimensions = 3"
            raise InputError(f"{self.path}: holds a plane, while other parts fill a volume; {remedy}")
        whole = np.isfinite(self.points[:, -1]) & np.isfinite(self.velocity).all(axis=1)
        if whole.all():
            return self
        rejected = self.rejected + Counter({"not finite": int((~whole).sum())})
        return replace(self, points=self.points[whole], values=self.values[whole], rejected=rejected)


def make_piece(path: Path, table: Table, settings: DataSettings) -> Piece:
    table, findings = with_plain_statistics(table, settings)
    valid, counts = _screen(table, settings)
    columns, units = converted(table, settings)
    clock = next((role for role in ("t", "frame") if role in columns), None)
    t = columns[clock] if clock else np.zeros(len(columns["x"]))
    points = _stacked([t, *(columns[role] for role in "xyz" if role in columns)], valid)
    names = tuple(name for name in OBSERVED if name in columns)
    values = _stacked([columns[name] for name in names], valid)
    in_plane = (t, *(columns[role] for role in "xyuv" if role in columns))
    if any((valid & (np.abs(column) > LARGEST_NUMBER)).any() for column in in_plane):
        raise InputError(f"holds numbers beyond {LARGEST_NUMBER:g}; write missing values as NaN")
    for further in (points[:, 3:], values[:, 2:]):
        further[np.abs(further) > LARGEST_NUMBER] = np.nan
    if "uu" in names:
        uu, vv, uv = (table.columns[name][valid] for name in PLANAR_STRESSES)
        filled = (uu == vv) & (uu == uv) & (np.abs(uu) >= LEAST_FILL_VALUE)
        values[np.ix_(filled, np.isin(names, STRESS.roles))] = np.nan

    table = replace(table, columns=dict.fromkeys(table.columns, np.empty(0)))
    piece = Piece(path, table, units, clock, names, points, values, Counter(counts), 0, findings)
    if "z" in columns:
        piece.points, piece.extent = measure_depth(points, piece.velocity, piece.lacks_w, settings)
    _drop_copies(piece, settings)
    return piece


def _stacked(columns: list[Array], valid: Array) -> Array:
    """The valid rows get pages of their own. The heap would keep them after the pieces are joined."""
    size = 8 * (count := int(np.count_nonzero(valid))) * len(columns)
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY) if size > 4 * mmap.PAGESIZE else None
    rows = np.ndarray((count, len(columns)), np.float64, pages)
    for index, column in enumerate(columns):
        rows[:, index] = column[valid]
    return rows


def _drop_copies(piece: Piece, settings: DataSettings) -> None:
    points = piece.points if np.isfinite(piece.points).all() else np.nan_to_num(piece.points)
    copies, piece.conflicts = repeats(points, piece.velocity)
    layered = piece.extent is not None and piece.extent.layered and not piece.points[:, -1].any()
    if piece.conflicts > len(piece.points) / 4 and not layered and (settings.average or not settings.steady):
        raise InputError(
            f"{piece.conflicts:,} rows repeat a position with another velocity; if the file holds several "
            "frames, name the column that tells them apart in data.columns.t or data.columns.frame"
        )
    if len(copies):
        piece.points = np.delete(piece.points, copies, axis=0)
        piece.values = np.delete(piece.values, copies, axis=0)
    piece.rejected["duplicate"] = len(copies)


def _screen(table: Table, settings: DataSettings) -> tuple[Array, dict[str, int]]:
    """A mask marks the valid rows, and the others are counted by their first cause."""
    columns = table.columns
    u, v = (columns.get(role, np.full(len(columns["x"]), np.nan)) for role in "uv")  # tracks may have none
    needed = [columns[role] for role in (*"txyuv", "frame") if role in columns]
    finite = np.logical_and.reduce([np.isfinite(column) for column in needed])
    zero = (u == 0) & (v == 0)
    if "w" in columns:
        zero &= ~(np.abs(columns["w"]) > 0)
    faults = {"flagged": _flagged(columns, settings, finite & ~zero), "not finite": ~finite}
    if table.dialect.zeros_invalid if settings.zeros_invalid is None else settings.zeros_invalid:
        faults["zero"] = zero
    filled = (u == v) & (np.abs(u) >= LEAST_FILL_VALUE) & finite
    if filled.any() and (others := finite & ~filled).any():
        faults["fill value"] = filled & (np.abs(u) > 20 * np.percentile(np.hypot(u, v)[others], 90))
    elif table.is_block:  # frames that are filled throughout, beside others that were measured
        faults["fill value"] = filled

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
