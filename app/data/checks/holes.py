"""Whether the vectors have a lasting hole that no declared body accounts for."""

from collections.abc import Sequence

import numpy as np
import shapely

from ...arrays import Array
from ...geometry import Wall, wall_distance
from ..findings import Finding
from .rasters import Raster, Rasters

FEWEST_CELLS = 12  # smaller holes are clusters of dropouts
LASTING = 0.7  # the share of the sampled instants at which the hole must be there
MARGIN = 2.0  # cells; a hole this near a body is its mask or its shadow, and one may move this far in a frame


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
    message = (
        f"The vectors have a lasting hole within x = {x[hole].min():.3g} to {x[hole].max():.3g}, "
        f"y = {y[hole].min():.3g} to {y[hole].max():.3g}, which is treated as fluid; "
        "if it is a solid, declare it as a [[body]] or a [[wall]]."
    )
    return [Finding("holes", "warning", message, float(hole.mean()))]


def _holes(rasters: Rasters, frame: Raster, bodies: Sequence[Wall]) -> Array:
    """Marks the cells of the large holes that lie among the vectors and touch no body."""
    from scipy.ndimage import binary_opening, label

    x, y = np.meshgrid(rasters.x, rasters.y)
    nodes = np.column_stack([np.full(x.size, frame.time), x.ravel(), y.ravel()])
    sampling = rasters.observations.sampling
    measured = frame.clearance > 0 if sampling.grid else sampling.supports(nodes).reshape(x.shape)
    # Some programs fill a mask with zeros.
    measured &= frame.velocity.any(axis=0) | (frame.clearance == 0)
    rim = measured & ~(np.roll(measured, 1, 1) & np.roll(measured, -1, 1))
    rim[:, [0, -1]] = measured[:, [0, -1]]
    hull = shapely.MultiPoint(np.column_stack([x[rim], y[rim]])).convex_hull.buffer(-rasters.cell / 2)
    labels, _ = label(binary_opening(~measured & shapely.contains_xy(hull, x, y), np.ones((2, 2))))
    labels = labels.ravel()
    unexplained = np.bincount(labels) >= FEWEST_CELLS
    in_holes = labels > 0
    beside_body = wall_distance(bodies, nodes[in_holes]) < MARGIN * rasters.cell
    unexplained[[0, *labels[in_holes][beside_body]]] = False
    return unexplained[labels].reshape(x.shape)
