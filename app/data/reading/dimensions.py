"""The vectors of a recording fill a volume, or lie in a plane."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..findings import Finding
from ..settings import DataSettings
from .overlap import repeats

SHEET_THICKNESS = 0.05  # of the shorter side; tracks inside a light sheet still count as planar
PROBES = 24


@dataclass(frozen=True, eq=False)
class Extent:
    """What one table shows of the third dimension."""

    places: Array  # the outermost along x, y and z, and a few others
    layered: bool  # different vectors lie one above another, as in tomographic PIV however thin


def measure_depth(
    points: Array, velocity: Array, lacks_w: bool, settings: DataSettings
) -> tuple[Array, Extent | None]:
    """The points (t, x, y, z) come back with z = 0 if they can only be a plane, and with their extent."""
    flattened = points.copy()
    flattened[:, -1] = 0
    places = points[np.isfinite(points[:, -1]), 1:]
    if not len(places):
        return flattened, None
    layered = False
    if np.ptp(places[:, -1]) and settings.dimensions != 3:
        copies, conflicts = repeats(flattened, velocity)
        if len(copies) >= len(points) / 2 and (lacks_w or len(np.unique(places[:, -1])) == 2):
            return flattened, None  # a 2-D solver's mesh, one cell thick
        layered = len(copies) + conflicts > len(points) / 4
    others = np.random.default_rng(0).integers(len(places), size=PROBES)
    extent = Extent(places[[*places.argmin(axis=0), *places.argmax(axis=0), *others]], layered)
    return flattened if _plane_is_chosen(settings) else points, extent


def _plane_is_chosen(settings: DataSettings) -> bool:
    return settings.dimensions == 2 or (settings.dimensions is None and "dimensions" in settings.waive)


def find_dimensions(
    extents: list[Extent], lacks_w: bool, settings: DataSettings
) -> tuple[int, list[Finding]]:
    """The result is 2 or 3. Vectors that fit neither are described as a plane, and a finding refuses them."""
    if settings.dimensions == 3 or not extents:
        return settings.dimensions or 2, []
    places = np.vstack([extent.places for extent in extents])
    width, height, depth = np.ptp(places, axis=0)
    spans = f"z spans {depth:.3g}, x {width:.3g}, y {height:.3g}"
    layered = any(extent.layered for extent in extents)
    if depth <= SHEET_THICKNESS * min(width, height) and not layered:
        message = f"The vectors are taken as a plane ({spans}); for a thin volume set data.dimensions = 3."
        noted = depth > 1e-4 * min(width, height) and not lacks_w
        return 2, [Finding("dimensions", "ok", message, float(depth))] if noted else []

    sides = np.linalg.svd(places - places.mean(axis=0), compute_uv=False)
    if sides[2] <= (1e-6 if layered else SHEET_THICKNESS) * sides[1]:
        cause = (
            f"lie in a sheet that is not an x-y plane ({spans}); name its axes in data.columns, or for a "
            "thin volume set data.dimensions = 3"
        )
    elif lacks_w:
        cause = f"fill a volume ({spans}) but have no w; add it, name it in data.columns.w, or export a slice"
    elif _plane_is_chosen(settings):
        setting = "data.dimensions = 2" if settings.dimensions else '"dimensions" from data.waive'
        cause = f"fill a volume ({spans}) but are taken as a plane; to use z, remove {setting}"
    else:
        return 3, []
    return 2, [Finding("dimensions", "refused", f"The vectors {cause}.", float(depth))]
