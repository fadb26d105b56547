"""Fixed walls that are open lines, such as a floor or a ramp: the `[[wall]]` table and the wall it makes."""

from typing import Annotated, Any, Literal, Self

import numpy as np
import shapely
import shapely.ops
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field, model_validator

from ..arrays import Array
from ..schema import Settings
from .bodies import stated_as, with_files_read
from .harmonics import WALL_POINTS, fit_along_wall
from .shapes import Curve, Outline
from .walls import Features, Surface, Wall, require_units

TOLERANCE = 1e-4  # of the length: a place that is on the wall but for rounding is not in the solid
STATIONS = 4000


class WallLine(Settings):
    """`fluid` is the fluid's side as one walks along the vertices, and `seen` the distances along them
    between which the wall is in view. A run finds both from the vectors."""

    file: None = None  # a file is read into `vertices` before validation
    vertices: Annotated[tuple[tuple[float, float], ...], Field(min_length=2)]
    fluid: Literal["left", "right"] | None = None
    seen: tuple[float, float] | None = None
    converted_from: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        line = shapely.LineString(self.vertices)
        if line.is_closed:
            raise ValueError('a wall is an open line; a closed one is a [[body]] with shape = "polygon"')
        if not line.is_simple:
            raise ValueError("'vertices' must run along the wall in order, without crossing themselves")
        return self

    def wall(self) -> "OpenWall":
        return OpenWall(self)


class OpenWall(Wall):
    """The solid lies behind the line, as far as its ends. The wall's panels cover the part in view."""

    closed = False
    remedy = "vertices"

    def __init__(self, table: WallLine) -> None:
        self.table, self._side = table, -1 if table.fluid == "left" else 1
        self._whole = Curve(np.array(table.vertices))
        part = shapely.ops.substring(self._whole.line, *(table.seen or (0, self._whole.line.length)))
        self._seen, self.length = Curve(shapely.get_coordinates(part)), float(part.length)

    def facing(self, places: Array, velocity: Array, spacing: float) -> "OpenWall":
        """This wall with its fluid on the side of one frame's vectors, and cut to the part beside them."""
        from scipy.spatial import KDTree

        heights, arcs = self._whole.nearest(places)
        beside = (arcs > 0) & (arcs < (1 - 1e-9) * self._whole.line.length) & velocity.any(axis=1)
        # Noise may fill an unmasked solid, but only in a flow is each vector like its neighbour.
        neighbours = KDTree(places).query(places, [min(2, len(places))])[1][:, 0]
        likeness = np.sum(velocity * velocity[neighbours], axis=1)
        left, right = (likeness[beside & (side * heights > 0)].sum() for side in (-1, 1))
        fluid = self.table.fluid or ("left" if left > right else "right")
        heights = -heights if fluid == "left" else heights
        if (wet := beside & (heights >= 0)).sum() < 2:
            return OpenWall(self.table.changed(fluid=fluid))
        stations = shapely.line_interpolate_point(
            self._whole.line, np.linspace(arcs[wet].min(), arcs[wet].max(), STATIONS)
        )
        gaps, nearest = KDTree(places[wet]).query(shapely.get_coordinates(stations))
        # Reflections blind PIV more in some places than in others.
        feet = arcs[wet][nearest[gaps <= 3 * gaps.min() + 8 * spacing]]
        return OpenWall(
            self.table.changed(fluid=fluid, seen=(feet.min(), feet.max()) if np.ptp(feet) else None)
        )

    def check(self, first: float, last: float, si_units: bool = True) -> None:
        require_units(self.table.converted_from, si_units)

    def signed_distance(self, t: ArrayLike, places: ArrayLike) -> Array:
        places = np.asarray(places, float)
        heights, arcs = self._whole.nearest(places.reshape(-1, 2))
        beyond = (arcs <= 0) | (arcs >= (1 - 1e-9) * self._whole.line.length)
        distance = np.where(beyond, np.abs(heights), self._side * heights).reshape(places.shape[:-1])
        return distance + np.zeros(np.shape(t))

    def contains(self, t: ArrayLike, places: ArrayLike) -> Array:
        return self.signed_distance(t, places) < -TOLERANCE * self.length

    def velocity(self, t: ArrayLike, places: ArrayLike) -> Array:
        return np.zeros(np.broadcast_shapes((*np.shape(t), 1), np.shape(places)))

    def _outline(self, count: int) -> Outline:
        outline = self._seen.outline(count, graded=True)
        return outline._replace(normals=self._side * outline.normals)

    def panels(self, t: Array, count: int, which: Array) -> Surface:
        places, normals, lengths = (part[which] for part in self._outline(count))
        still = self.velocity(t, places)
        return Surface(places + still, normals + still, lengths + still[..., 0], still)

    def pivot(self, t: ArrayLike) -> Array:
        """Moments are taken about the origin."""
        return np.zeros((*np.shape(t), 2))

    def silhouette(self, t: float) -> Array:
        return self._whole.vertices

    def features(self, times: Array) -> Features:
        points, normals, lengths = self._outline(WALL_POINTS)
        centre = points.mean(axis=0)
        harmonics = fit_along_wall(
            Outline((points - centre) / self.length, normals, lengths),
            lambda places: self.signed_distance(0.0, centre + places * self.length) / self.length,
        )
        origins, turns = np.tile(centre, (len(times), 1)), np.tile(np.eye(2), (len(times), 1, 1))
        return Features(origins, turns, np.empty((len(times), 0)), harmonics)


_Line: Any = Annotated[WallLine, BeforeValidator(with_files_read)]
StatedWall = Annotated[OpenWall, stated_as(_Line)]
