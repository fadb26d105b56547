"""Whether the vectors have a lasting hole that no declared body accounts for."""

from collections.abc import Sequence

import numpy as np
import shapely

from ...arrays import Array
from ...geometry import Wall, wall_distance
from ...geometry.space import lattice, points_at
from ..findings import Finding
from ..masks.holes import FEWEST_CELLS, MARGIN, follow, frames_of, holes_at, view_of
from ..masks.solidity import Solidity, judge, runs_of
from ..observations import Observations
from .rasters import Raster, Rasters

LASTING = 0.7  # the share of the sampled instants at which the hole must be there
RUNS, MOST_JUDGED = 4, 3


def check_holes(rasters: Rasters, bodies: Sequence[Wall]) -> list[Finding]:
    """The equations are enforced in every hole, which gives a wrong pressure if the hole is a solid."""
    runs, space = rasters.runs(), rasters.observations.space
    is_planar = len(space.axes) == 2
    images = [
        _lasting(rasters, run, bodies) if is_planar else _holes(rasters, run[0], bodies) for run in runs
    ]
    found = [holes for holes in images if holes.sum() >= FEWEST_CELLS]
    if len(found) < LASTING * len(runs):
        return []
    places = lattice(rasters.axes)[found[0].ravel()]
    ends = zip(space.axes, places.min(axis=0), places.max(axis=0), strict=True)
    extent = ", ".join(f"{axis} = {low:.3g} to {high:.3g}" for axis, low, high in ends)
    judged = _judged(rasters.observations, bodies) if is_planar else []
    verdicts = "".join(f" The hole {each.holes[0].whereabouts} {each.verdict}." for each in judged)
    if any(each.is_body for each in judged):
        remedy = 'Declare the solid by [[body]] shape = "mask", or state its shape.'
    else:
        remedy = "If it is a solid, declare it as a [[body]] or a [[wall]]."
    message = (
        f"The vectors have a lasting hole within {extent}, which is treated as fluid.{verdicts} {remedy}"
    )
    return [Finding("holes", "warning", message, float(found[0].mean()))]


def _lasting(rasters: Rasters, run: list[Raster], bodies: Sequence[Wall]) -> Array:
    """Marks the holes of a run's first frame that are still there, or close by, in its second."""
    from scipy.ndimage import binary_dilation

    holes = _holes(rasters, run[0], bodies)
    if len(run) > 1:
        holes &= binary_dilation(_holes(rasters, run[1], bodies), iterations=round(MARGIN))
    return holes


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

    nodes, sampling = points_at(frame.time, lattice(rasters.axes)), rasters.observations.sampling
    measured = frame.clearance > 0 if sampling.grid else sampling.supports(nodes).reshape(rasters.shape)
    measured &= frame.velocity.any(axis=0) | (frame.clearance == 0)  # some programs fill a mask with zeros
    empty = ~measured & _among_vectors(rasters, measured)
    labels = label(binary_opening(empty, np.ones([2] * empty.ndim)))[0].ravel()
    unexplained, in_holes = np.bincount(labels) >= FEWEST_CELLS, labels > 0
    beside_body = wall_distance(bodies, nodes[in_holes]) < MARGIN * rasters.cell
    unexplained[[0, *labels[in_holes][beside_body]]] = False
    return unexplained[labels].reshape(rasters.shape)


def _among_vectors(rasters: Rasters, measured: Array) -> Array:
    """Marks the cells in which a lack of vectors is a hole, and not the end of the view."""
    if measured.ndim == 2:
        x, y = np.meshgrid(rasters.x, rasters.y)
        return shapely.contains_xy(view_of(x + 1j * y, measured, rasters.cell), x, y)
    # A cylinder may reach through a volume, so vectors on either side along two axes are enough.
    counts = [np.cumsum(measured, axis) for axis in range(3)]
    enclosed = [(own > 0) & (own < own.take([-1], axis)) for axis, own in enumerate(counts)]
    return np.sum(enclosed, axis=0) >= 2
