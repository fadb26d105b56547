"""Plane cuts through a volume and its walls, so that they can be drawn as a planar flow is."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..geometry import Wall

RASTER = 90


class Drawn(Protocol):
    """What a picture needs of a wall. Any wall in a plane has it."""

    closed: bool

    @property
    def moves(self) -> bool: ...
    def silhouette(self, t: float) -> Array: ...
    def signed_distance(self, t: ArrayLike, places: ArrayLike) -> Array: ...


class Section:
    """A wall where it meets the plane on which the coordinate `axis` has this `level`."""

    def __init__(self, wall: Wall, axis: int, level: float) -> None:
        self.wall, self.axis, self.level, self.closed, self.moves = wall, axis, level, wall.closed, wall.moves

    def signed_distance(self, t: ArrayLike, places: ArrayLike) -> Array:
        return self.wall.signed_distance(t, np.insert(np.asarray(places), self.axis, self.level, axis=-1))

    def silhouette(self, t: float) -> Array:
        """The pieces of the cut, with a row of NaN between each and the next."""
        from contourpy import contour_generator

        reach = np.delete(self.wall.extremes(np.array([t]))[0], self.axis, axis=1)
        margin = 0.03 * self.wall.length
        x, y = np.linspace(reach.min(axis=0) - margin, reach.max(axis=0) + margin, RASTER).T
        distance = self.signed_distance(t, np.stack(np.meshgrid(x, y), axis=-1))
        lines = contour_generator(x, y, distance, line_type="ChunkCombinedNan").lines(0)[0][0]
        return np.full((1, 2), np.nan) if lines is None else np.asarray(lines)


def cut(walls: Sequence[Wall], axis: int, level: float) -> Sequence[Drawn]:
    return [Section(wall, axis, level) for wall in walls]


def pieces(silhouette: Array) -> list[Array]:
    parts = np.split(silhouette, np.flatnonzero(np.isnan(silhouette[:, 0])))
    return [own for part in parts if len(own := part[np.isfinite(part[:, 0])])]
