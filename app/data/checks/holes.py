"""Whether the vectors have a lasting hole that no declared body accounts for."""

from collections.abc import Sequence

import numpy as np
import shapely

from ...arrays import Array
from ...geometry import Wall, wall_distance
from ..findings import Finding
from ..masks.holes import FEWEST_CELLS, MARGIN, follow, frames_of, holes_at, view_of
from ..masks.solidity import Solidity, judge, runs_of
from ..observations import Observations
from .rasters import Raster, Rasters

LASTING = 0.7  # the share of the sampled instants at which the hole must be there
RUNS, MOST_JUDGED = 4, 3


def check_holes(rasters: Rasters, bodies: Sequence[Wall]) -> list[Finding]:
    """The equations are enforced in every hole, which gives a wrong pressure if the hole is a solid."""
    from scipy.ndimage import binary_dilation

    x, y = np.meshgrid(rasters.x, rasters.y)
    runs, found = rasters.runs(), []
    for first, *later in runs:
        holes = _holes(rasters, first, bodies)
        for frame in later[:1]:
            holes &= binary_dilation(_holes(rasters, frame, bodies), iterations=round(MARGIN))
        if holes.sum() >= FEWEST_CELLS:
            found.append(holes)
    if len(found) < LASTING * len(runs):
        return []
    hole = found[0]
    judged = _judged(rasters.observations, bodies)
    verdicts = "".join(f" The hole {each.holes[0].whereabouts} {each.verdict}." for each in judged)
    if any(each.is_body for each in judged):
        remedy = 'Declare the solid by [[body]] shape = "mask", or state its shape.'
    else:
        remedy = "If it is a solid, declare it as a [[body]] or a [[wall]]."
    message = (
        f"The vectors have a lasting hole within x = {x[hole].min():.3g} to {x[hole].max():.3g}, "
        f"y = {y[hole].min():.3g} to {y[hole].max():.3g}, which is treated as fluid."
        f"{verdicts} {remedy}"
    )
    return [Finding("holes", "warning", message, float(hole.mean()))]


def _judged(data: Observations, bodies: Sequence[Wall]) -> list[Solidity]:
    """Judges the largest holes on a few runs of frames. Between runs, a hole is known by its rank in size."""
    frames, runs = frames_of(data), []
    for run in runs_of(len(frames), data, RUNS):
        holes = {index: holes_at(data, frames[index], bodies) for index in set(run)}
        if tracks := [track for track in follow(map(holes.__getitem__, run), data.speed) if len(track) == 3]:
            runs.append(tracks[:MOST_JUDGED])
    indices = np.arange(3 * len(runs)).reshape(-1, 3).tolist()
    ranks = zip(*runs, strict=False)
    return [judge([hole for track in tracks for hole in track], indices, data.speed) for tracks in ranks]


def _holes(rasters: Rasters, frame: Raster, bodies: Sequence[Wall]) -> Array:
    """Marks the cells of the large holes that lie among the vectors and touch no body."""
    from scipy.ndimage import binary_opening, label

    x, y = np.meshgrid(rasters.x, rasters.y)
    nodes = np.column_stack([np.full(x.size, frame.time), x.ravel(), y.ravel()])
    sampling = rasters.observations.sampling
    measured = frame.clearance > 0 if sampling.grid else sampling.supports(nodes).reshape(x.shape)
    # Some programs fill a mask with zeros.
    measured &= frame.velocity.any(axis=0) | (frame.clearance == 0)
    hull = view_of(x + 1j * y, measured, rasters.cell)
    labels, _ = label(binary_opening(~measured & shapely.contains_xy(hull, x, y), np.ones((2, 2))))
    labels = labels.ravel()
    unexplained = np.bincount(labels) >= FEWEST_CELLS
    in_holes = labels > 0
    beside_body = wall_distance(bodies, nodes[in_holes]) < MARGIN * rasters.cell
    unexplained[[0, *labels[in_holes][beside_body]]] = False
    return unexplained[labels].reshape(x.shape)
