"""The part of space that was measured."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .space import lattice
from .vectors import bounding_box

PRODUCTS = 1 << 18  # of places and faces at once, which fit in the cache


class Cells(NamedTuple):
    """An even lattice of about this `size`, whose centres lie on `axes`. The `kept` ones are the `places`."""

    size: float
    axes: list[Array]
    kept: Array
    places: Array

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of an image of the cells, whose axes are in reverse order."""
        return tuple(len(lines) for lines in reversed(self.axes))


class Region:
    """The convex hull of some places, within the `box` (low, high) that holds all places."""

    def __init__(self, places: Array, box: Array) -> None:
        from scipy.spatial import ConvexHull, QhullError

        self.low, self.high = box
        try:
            hull = ConvexHull(places - self.low)
        except QhullError:
            is_planar = len(self.low) == 2
            where, need = ("along one line", "an area") if is_planar else ("in one plane", "a volume")
            raise InputError(f"the vectors lie {where}; a reconstruction needs {need}") from None
        self._corners, self._measure = places[hull.vertices], float(hull.volume)
        # A flat side of the hull is made of many faces.
        distinct = np.unique(np.round(hull.equations[:, :-1], 9), axis=0, return_index=True)[1]
        self._normals, self._offsets = hull.equations[distinct, :-1], hull.equations[distinct, -1:]

    def cell(self, count: float) -> float:
        """The side of the squares or cubes of which `count` fill the region."""
        return (self._measure / count) ** (1 / len(self.low))

    def including(self, images: Callable[[Array], Array]) -> "Region":
        """The region that also holds the `images` of its places."""
        places = images(self._corners)
        return Region(places, bounding_box(places))

    def contains(self, places: Array, margin: float = 0.0) -> Array:
        return self.clearance(places) >= -margin - 1e-6 * self.cell(1)

    def clearance(self, places: Array) -> Array:
        """The distance from the nearest side of the region, which is negative outside."""
        rows = places.reshape(-1, len(self.low)) - self.low
        parts = np.array_split(rows, 1 + len(rows) * len(self._normals) // PRODUCTS)
        beyond = [(self._normals @ part.T + self._offsets).max(axis=0) for part in parts]
        return -np.concatenate(beyond).reshape(places.shape[:-1])

    def axes(self, cell: float) -> list[Array]:
        """The lines of an even grid over the region, about `cell` apart."""
        spans = zip(self.low, self.high, strict=True)
        return [np.linspace(low, high, max(round((high - low) / cell), 1) + 2) for low, high in spans]

    def cells(self, size: float) -> Cells:
        axes = [(edges[:-1] + edges[1:]) / 2 for edges in self.axes(size)]
        kept = self.contains(places := lattice(axes))
        return Cells(size, axes, kept, places[kept])
