"""OpenPIV and MyPTV write tables without a header, whose columns are known by their values."""

import numpy as np

from ...arrays import Array
from ..stencils import Grid
from .columns import MissingColumns
from .table import Dialect, Table

MYPTV = Dialect("MyPTV", zeros_invalid=True, per_frame=True)
SMOOTHED, SMOOTHED_WIDTH = ("id", "x", "y", "z", "u", "v", "w"), 11  # the acceleration and the frame follow


def unnamed_table(rows: Array, dialect: Dialect, header: str) -> Table:
    """OpenPIV's order is x y u v, and then a mask or a signal-to-noise ratio, told apart by its values."""
    if rows.shape[1] > 4 and np.isnan(rows[:, -1]).all():  # each row ends with a separator
        rows = rows[:, :-1]
    width, masks, finite = rows.shape[1], [], rows[np.isfinite(rows).all(axis=1)]
    if width == 4 or (width > 4 and _is_one_gridded_frame(rows)):
        indices = {role: index for index, role in enumerate("xyuv")}
        masks = [column for column in rows.T[4:6] if np.isin(column, (0, 1, 2, 3)).all()]
        dialect = dialect if dialect.signature else Dialect("OpenPIV, no header")
    elif width > 4 and _are_trajectories(finite):
        # Before smoothing, the whole numbers of the cameras' blobs and an error may follow the position.
        smoothed = width == SMOOTHED_WIDTH and (_are_whole(finite[:, 9]) or not _are_whole(finite[:, 4:9]))
        indices = {role: index for index, role in enumerate(SMOOTHED if smoothed else SMOOTHED[:4])}
        indices["frame"], dialect = width - 1, MYPTV
    else:
        raise MissingColumns(
            f"{width} columns without a header; add one, or number them, as in "
            "data.columns = { t = 1, x = 2, y = 3, u = 4, v = 5 }"
        )
    columns = {role: rows[:, index] for role, index in indices.items()}
    if masks:
        columns["mask"] = np.max(masks, axis=0)
    return Table.of(columns, {role: f"column {i + 1}" for role, i in indices.items()}, dialect, header)


def _is_one_gridded_frame(rows: Array) -> bool:
    """The rows are not, if a time or a z comes before the velocities."""
    grid = Grid.of(rows[:, :2])
    return grid is not None and len(grid.x) * len(grid.y) >= len(rows) and len(np.unique(rows[:, 2])) > 1


def _are_trajectories(rows: Array) -> bool:
    """MyPTV begins a row with the track, or -1, and ends it with the frame. A track is once in a frame."""
    linked = rows[rows[:, 0] != -1][:, [0, -1]]
    if not _are_whole(linked) or (linked < 0).any() or _are_whole(rows[:, 1:3]):
        return False
    tracks, samples = len(np.unique(linked[:, 0])), len(np.unique(linked @ (1, 1j)))
    return len(linked) > tracks and samples > 0.99 * len(linked)


def _are_whole(values: Array) -> bool:
    return bool((values == np.round(values)).all())
