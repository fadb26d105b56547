"""Fixed, open walls such as a floor or a ramp: the `[[wall]]` table, and the line or surface it makes."""

from abc import abstractmethod
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
import shapely
import shapely.ops
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Discriminator, Field, InstanceOf, PositiveFloat, Tag, model_validator

from ..arrays import Array
from .harmonics import WALL_POINTS, fit_along_wall
from .mending import open_edges, wound_alike
from .meshes import Sheet, split
from .shapes import Curve, Outline
from .space import norm
from .stating import Triangles, WallTable, stated_as, with_files_read
from .walls import Features, Surface, Wall, require_units

TOLERANCE = 1e-4  # of the length: a place that is on the wall but for rounding is not in the solid
STATIONS = 4000


class WallLine(WallTable):
    """`fluid` is the fluid's side as one walks along the vertices, and `seen` the distances along them
    between which the wall is in view. A run finds both from the vectors."""

    file: None = None  # a file is read into `vertices` before validation
    vertices: Annotated[tuple[tuple[float, float], ...], Field(min_length=2)]
    fluid: Literal["left", "right"] | None = None
    seen: tuple[float, float] | None = None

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


def _from_corners(vertices: Any) -> Any:
    """A flat polygon in space becomes triangles."""
    if isinstance(vertices, Triangles):
        return vertices
    corners = np.array(vertices, float)
    _, sizes, axes = np.linalg.svd(corners - corners.mean(axis=0))
    polygon = shapely.Polygon(corners @ axes[:2].T) if len(corners) > 2 else None
    if polygon is None or not polygon.is_valid or sizes[2] > 0.01 * sizes[0] or sizes[1] < 1e-6 * sizes[0]:
        raise ValueError(
            "three or more corners must go round a flat polygon; a curved wall needs a mesh file"
        )
    triangles = shapely.get_coordinates(shapely.constrained_delaunay_triangles(polygon))
    flat = triangles.reshape(-1, 4, 1, 2)[:, :3]  # each ends where it began
    return Triangles({"vertices": corners, "faces": norm(flat - corners @ axes[:2].T).argmin(axis=-1)})


class WallSheet(WallTable):
    """In space, the fluid is in `front` of the faces or at their `back`, and `seen` is the box in view."""

    file: None = None
    vertices: Annotated[InstanceOf[Triangles], BeforeValidator(_from_corners)]
    scale: PositiveFloat = 1.0
    fluid: Literal["front", "back"] | None = None
    seen: tuple[tuple[float, float, float], tuple[float, float, float]] | None = None

    def wall(self) -> "OpenSurface":
        return OpenSurface(self)


class FixedWall(Wall):
    """The solid lies behind the wall, as far as its ends. The wall's panels cover the part in view."""

    closed = False
    remedy = "vertices"
    table: Any

    @abstractmethod
    def facing(self, places: Array, velocity: Array, spacing: float) -> "FixedWall":
        """This wall with its fluid on the side of one frame's vectors, and cut to the part beside them."""

    @abstractmethod
    def _distance(self, places: Array) -> Array:
        """The signed distance of flat rows."""

    @abstractmethod
    def _outline(self, count: int) -> Outline:
        """The panels of the part in view."""

    def check(self, first: float, last: float, si_units: bool = True) -> None:
        require_units(self.table.converted_from, si_units)

    def signed_distance(self, t: ArrayLike, places: ArrayLike) -> Array:
        places = np.asarray(places, float)
        distance = self._distance(places.reshape(-1, self.dimensions)).reshape(places.shape[:-1])
        return distance + np.zeros(np.shape(t))

    def contains(self, t: ArrayLike, places: ArrayLike) -> Array:
        return self.signed_distance(t, places) < -TOLERANCE * self.length

    def velocity(self, t: ArrayLike, places: ArrayLike) -> Array:
        return np.zeros(np.broadcast_shapes((*np.shape(t), 1), np.shape(places)))

    def panels(self, t: Array, count: int, which: Array) -> Surface:
        places, normals, lengths = (part[which] for part in self._outline(count))
        still = self.velocity(t, places)
        return Surface(places + still, normals + still, lengths + still[..., 0], still)

    def pivot(self, t: ArrayLike) -> Array:
        """Moments are taken about the origin."""
        return np.zeros((*np.shape(t), self.dimensions))

    def features(self, times: Array) -> Features:
        points, normals, lengths = self._outline(WALL_POINTS)
        centre = points.mean(axis=0)
        harmonics = fit_along_wall(
            Outline((points - centre) / self.length, normals, lengths),
            lambda places: self._distance(centre + places * self.length) / self.length,
        )
        origins, turns = np.tile(centre, (len(times), 1)), np.tile(np.eye(len(centre)), (len(times), 1, 1))
        return Features(origins, turns, np.empty((len(times), 0)), harmonics)


def _flow_on_side(places: Array, velocity: Array, sides: Array) -> float:
    """The sign of the side that holds the flow. Noise may fill a solid, but is not like its neighbours."""
    from scipy.spatial import KDTree

    neighbours = KDTree(places).query(places, [min(2, len(places))])[1][:, 0]
    return 1.0 if np.sum(velocity * velocity[neighbours], axis=1) @ np.sign(sides) >= 0 else -1.0


class OpenWall(FixedWall):
    """A line in the plane."""

    def __init__(self, table: WallLine) -> None:
        self.table, self.source, self._side = table, table.source, -1 if table.fluid == "left" else 1
        self._whole = Curve(np.array(table.vertices))
        part = shapely.ops.substring(self._whole.line, *(table.seen or (0, self._whole.line.length)))
        self._seen, self.length = Curve(shapely.get_coordinates(part)), float(part.length)

    def facing(self, places: Array, velocity: Array, spacing: float) -> FixedWall:
        from scipy.spatial import KDTree

        if places.shape[1] == 3:
            return self._extruded(places[:, 2].min(), places[:, 2].max()).facing(places, velocity, spacing)
        heights, arcs = self._whole.nearest(places)
        beside = (arcs > 0) & (arcs < (1 - 1e-9) * self._whole.line.length) & velocity.any(axis=1)
        fluid = self.table.fluid
        if fluid is None:
            fluid = "left" if _flow_on_side(places, velocity, heights * beside) < 0 else "right"
        heights = -heights if fluid == "left" else heights
        if (wet := beside & (heights >= 0)).sum() < 2:
            return OpenWall(self.table.changed(fluid=fluid))
        along = np.linspace(arcs[wet].min(), arcs[wet].max(), STATIONS)
        stations = shapely.line_interpolate_point(self._whole.line, along)
        gaps, nearest = KDTree(places[wet]).query(shapely.get_coordinates(stations))
        # Reflections blind PIV more in some places than in others.
        feet = arcs[wet][nearest[gaps <= 3 * gaps.min() + 8 * spacing]]
        seen = (feet.min(), feet.max()) if np.ptp(feet) else None
        return OpenWall(self.table.changed(fluid=fluid, seen=seen))

    def _extruded(self, low: float, high: float) -> "OpenSurface":
        """In a volume, the line stands for a wall that is the same at every z."""
        line, margin = self._whole.vertices, (high - low) / 4
        rows, count = np.arange(len(line) - 1)[:, None], len(line)
        vertices = np.vstack([np.insert(line, 2, z, axis=1) for z in (low - margin, high + margin)])
        faces = np.vstack([rows + np.array([0, 1, count]), rows + np.array([1, count + 1, count])])
        origin = self.table.model_dump(include={"source", "converted_from"})
        fluid: Any = {"left": "back", "right": "front"}.get(self.table.fluid or "")
        triangles = Triangles({"vertices": vertices, "faces": faces})
        return WallSheet(vertices=triangles, fluid=fluid, **origin).wall()

    def _distance(self, places: Array) -> Array:
        heights, arcs = self._whole.nearest(places)
        beyond = (arcs <= 0) | (arcs >= (1 - 1e-9) * self._whole.line.length)
        return np.where(beyond, np.abs(heights), self._side * heights)

    def _outline(self, count: int) -> Outline:
        outline = self._seen.outline(count, graded=True)
        return outline._replace(normals=self._side * outline.normals)

    def silhouette(self, t: float) -> Array:
        return self._whole.vertices


class OpenSurface(FixedWall):
    """A surface in space. It may be closed round the fluid, as a tank or a pipe is."""

    dimensions = 3

    def __init__(self, table: WallSheet) -> None:
        self.table, self.source = table, table.source
        self._vertices, faces = table.scale * table.vertices.vertices, wound_alike(table.vertices.faces)[0]
        self._faces = faces[:, ::-1] if table.fluid == "back" else faces
        self._whole = self._seen = Sheet(self._vertices[self._faces])
        if table.seen:
            self._seen = Sheet(_within(self._whole.triangles, *np.array(table.seen)))
        self.length = self._seen.size

    def facing(self, places: Array, velocity: Array, spacing: float) -> FixedWall:
        (heights, feet), side = self._heights(places), -1 if self.table.fluid == "back" else 1
        beside = np.isfinite(feet[:, 0]) & velocity.any(axis=1)
        flowing = _flow_on_side(places, velocity, side * heights * beside) if not self.table.fluid else side
        fluid, wet = "front" if flowing > 0 else "back", beside & (flowing * side * heights >= 0)
        if wet.sum() < 3:
            return self.table.changed(fluid=fluid).wall()
        feet = feet[wet & (np.abs(heights) <= 3 * np.abs(heights[wet]).min() + 8 * spacing)]
        seen = feet.min(axis=0) - spacing / 10, feet.max(axis=0) + spacing / 10
        return self.table.changed(fluid=fluid, seen=np.array(seen).tolist()).wall()

    @cached_property
    def _rim(self) -> Any:
        from scipy.spatial import KDTree

        starts, ends = self._vertices[open_edges(self._faces)].swapaxes(0, 1)
        counts = 2 + (norm(ends - starts) / (TOLERANCE * self._whole.size)).astype(int)
        return KDTree(np.vstack([np.empty((0, 3)), *map(np.linspace, starts, ends, counts)]))

    def _heights(self, places: Array) -> tuple[Array, Array]:
        """The signed distance, and the nearest place on the wall. That is NaN beyond the wall's rim."""
        feet, normals = self._whole.nearest(places)
        beyond = np.isfinite(self._rim.query(feet, distance_upper_bound=TOLERANCE * self._whole.size)[0])
        sides = np.where(beyond, 1, np.sum((places - feet) * normals, axis=1))
        return np.copysign(norm(places - feet), sides), np.where(beyond[:, None], np.nan, feet)

    def _distance(self, places: Array) -> Array:
        return self._heights(places)[0]

    def _outline(self, count: int) -> Outline:
        return self._seen.outline(count)

    def extremes(self, times: Array) -> Array:
        return np.tile(self._seen.hull, (len(times), 1, 1))

    def mesh(self, t: float) -> tuple[Array, Array]:
        corners = split(self._seen.triangles, self.length / 24).reshape(-1, 3)
        vertices, faces = np.unique(corners, axis=0, return_inverse=True)
        return vertices, faces.reshape(-1, 3)


def _within(triangles: Array, low: Array, high: Array) -> Array:
    """The part of a surface that lies in a box, to within a hundredth of the box."""
    side = (high - low).max()
    for longest in side * 0.5 ** np.arange(-6, 8):
        triangles = triangles[((triangles.max(axis=1) >= low) & (triangles.min(axis=1) <= high)).all(axis=1)]
        whole = ((triangles >= low) & (triangles <= high)).all(axis=(1, 2))
        if not whole.all():
            triangles = np.vstack([triangles[whole], split(triangles[~whole], longest)])
    return triangles[((triangles.mean(axis=1) >= low) & (triangles.mean(axis=1) <= high)).all(axis=1)]


def _kind(table: Any) -> str:
    vertices = table.get("vertices") if isinstance(table, dict) else getattr(table, "vertices", None)
    with suppress(TypeError, LookupError):
        if isinstance(vertices, Triangles) or len(vertices[0]) == 3:  # type: ignore[index]
            return "surface"
    return "line"


_Table: Any = Annotated[
    Annotated[WallLine, Tag("line")] | Annotated[WallSheet, Tag("surface")],
    Discriminator(_kind),
    BeforeValidator(with_files_read),
]
StatedWall = Annotated[FixedWall, stated_as(_Table)]
