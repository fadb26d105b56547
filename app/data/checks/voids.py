"""A volume may have a lasting void among its vectors that no declared body accounts for."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ...arrays import Array
from ...geometry import Wall, wall_distance
from ...geometry.space import lattice, places_of, points_at
from ..findings import Finding
from .holes import FEWEST_CELLS, LASTING, MARGIN
from .rasters import Raster, Rasters


def check_voids(rasters: Rasters, bodies: Sequence[Wall]) -> list[Finding]:
    voids = [_voids(rasters, run[0], bodies) for run in rasters.runs()]
    found = [places for places in voids if len(places)]
    if len(found) < LASTING * len(voids):
        return []
    ends = zip(rasters.observations.space.axes, found[0].min(axis=0), found[0].max(axis=0), strict=True)
    extent = ", ".join(f"{axis} = {low:.3g} to {high:.3g}" for axis, low, high in ends)
    message = (
        f"The vectors have a lasting hole within {extent}, which is treated as fluid; "
        "if it is a solid, declare it as a [[body]] or a [[wall]]."
    )
    return [Finding("holes", "warning", message, len(found[0]) / prod(rasters.shape))]


def _voids(rasters: Rasters, frame: Raster, bodies: Sequence[Wall]) -> Array:
    """These are the places of the large holes that have vectors on either side, and touch no body."""
    from scipy.ndimage import binary_opening, label

    nodes, sampling = points_at(frame.time, lattice(rasters.axes)), rasters.observations.sampling
    measured = frame.clearance > 0 if sampling.grid else sampling.supports(nodes).reshape(rasters.shape)
    measured &= frame.velocity.any(axis=0) | (frame.clearance == 0)  # some programs fill a mask with zeros
    # A cylinder may reach through the volume, so two axes are enough to enclose a hole.
    counts = [np.cumsum(measured, axis) for axis in range(3)]
    enclosed = np.sum([(own > 0) & (own < own.take([-1], axis)) for axis, own in enumerate(counts)], axis=0)
    labels = label(binary_opening(~measured & (enclosed >= 2), np.ones((2, 2, 2))))[0].ravel()
    unexplained, in_holes = np.bincount(labels) >= FEWEST_CELLS, labels > 0
    beside_body = wall_distance(bodies, nodes[in_holes]) < MARGIN * rasters.cell
    unexplained[[0, *labels[in_holes][beside_body]]] = False
    return places_of(nodes)[unexplained[labels]]
