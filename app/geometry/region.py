"""The part of space that was measured."""

from collections.abc import Callable

import numpy as np
import shapely

from ..arrays import Array
from ..errors import InputError
from .space import lattice


class Region:
    """The convex hull of some places, within the `box` (low, high) that holds all places."""

    def __init__(self, places: Array, box: Array) -> None:
        from scipy.spatial import ConvexHull, QhullError

        self.low, self.high = box
        try:
            hull = shapely.Polygon(places[ConvexHull(places - self.low).vertices])
        except QhullError:
            raise InputError("the vectors lie along one line; a reconstruction needs an area") from None
        self._polygon = hull.buffer(1e-6 * np.sqrt(hull.area), join_style="mitre")
        shapely.prepare(self._polygon)
        self.area = float(self._polygon.area)

    def including(self, images: Callable[[Array], Array]) -> "Region":
        """The region that also holds the `images` of its places."""
        places = images(shapely.get_coordinates(self._polygon))
        return Region(places, np.array([places.min(axis=0), places.max(axis=0)]))

    def contains(self, places: Array, margin: float = 0.0) -> Array:
        polygon = self._polygon.buffer(margin) if margin else self._polygon
        return shapely.contains_xy(polygon, places[..., 0], places[..., 1])

    def clearance(self, places: Array) -> Array:
        """The distance from the region's edge, which is negative outside."""
        distance = shapely.distance(self._polygon.exterior, shapely.points(places))
        return np.where(self.contains(places), distance, -distance)

    def axes(self, cell: float) -> list[Array]:
        """The lines of an even grid over the region, about `cell` apart."""
        spans = zip(self.low, self.high, strict=True)
        return [np.linspace(low, high, round((high - low) / cell) + 2) for low, high in spans]

    def cell_centres(self, cell: float) -> Array:
        places = lattice([(edges[:-1] + edges[1:]) / 2 for edges in self.axes(cell)])
        return places[self.contains(places)]
