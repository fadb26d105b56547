"""Surfaces in space, made of triangles: quadrature on them, and the distance to them."""

from functools import cache, cached_property
from typing import Any

import numpy as np
import shapely

from ..arrays import Array
from .mending import mended
from .shapes import Outline
from .space import norm
from .vectors import vector_areas

PIECES = 20_000  # the triangles are split until there are about this many, for searching and for panels
CANDIDATES = 6
BEND = 0.3  # body lengths: the distance that a unit change of the normal counts as, when panels are formed
CHUNK = 1 << 15


def split(triangles: Array, longest: float) -> Array:
    """Halves the longest edge of each triangle until none is longer than this."""
    done = []
    while len(triangles):
        edges = norm(np.roll(triangles, -1, axis=1) - triangles)
        done.append(triangles[(short := edges.max(axis=1) <= longest)])
        order = (edges[~short].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[~short], order[..., None], axis=1).swapaxes(0, 1)
        triangles = np.vstack([np.stack([a, (a + b) / 2, c], axis=1), np.stack([(a + b) / 2, b, c], axis=1)])
    return np.vstack(done)


class Sheet:
    """Triangles (n, 3, 3), whose corners run counter-clockwise as seen from the fluid."""

    def __init__(self, triangles: Array) -> None:
        self.triangles = triangles[norm(vector_areas(triangles)) > 0]
        self.low, self.high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
        self.size = float((self.high - self.low).max())
        self.outline = cache(self._outline)

    @cached_property
    def hull(self) -> Array:
        corners = self.triangles.reshape(-1, 3)
        directions = np.vstack([on_a_sphere(122), np.eye(3), -np.eye(3)])
        return corners[np.unique([np.argmax(corners @ direction) for direction in directions])]

    @cached_property
    def longest_edge(self) -> float:
        return 2.5 * np.sqrt(norm(vector_areas(self.triangles)).sum() / PIECES)

    @cached_property
    def pieces(self) -> Array:
        return split(self.triangles, self.longest_edge)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.pieces.mean(axis=1), leafsize=32, compact_nodes=False)

    def _feet(self, pieces: Array, places: Array) -> Array:
        from trimesh.triangles import closest_point

        # Its tolerances are absolute, so the pieces are brought to a size of about one.
        triangles = (self.pieces[pieces] - places[:, None]) / self.longest_edge
        return places + self.longest_edge * closest_point(triangles, np.zeros_like(places))

    def nearest(self, places: Array) -> tuple[Array, Array]:
        """The place on the surface that is nearest to each of `places` (n, 3), and the normal there."""
        places, found = np.nan_to_num(places), np.empty((2, *places.shape))
        for start in range(0, len(places), CHUNK):
            own = places[start : start + CHUNK]
            # From afar, a great many pieces are almost equally near, and any of them will do.
            gaps, pieces = self._tree.query(own, eps=0.02, workers=-1)
            feet, near = self._feet(pieces, own), gaps < 2 * self.longest_edge
            if near.any():
                rivals = self._tree.query(own[near], CANDIDATES, workers=-1)[1]
                tried = self._feet(rivals.ravel(), own[near].repeat(CANDIDATES, axis=0))
                tried = tried.reshape(*rivals.shape, 3)
                best = np.arange(len(rivals)), norm(tried - own[near, None]).argmin(axis=1)
                feet[near], pieces[near] = tried[best], rivals[best]
            found[:, start : start + CHUNK] = feet, vector_areas(self.pieces[pieces])
        return found[0], found[1] / norm(found[1])[:, None]

    def _outline(self, n: int, graded: bool = False) -> Outline:
        """`n` panels, each of pieces that lie close and face alike. They close if the surface does."""
        centres, areas = self.pieces.mean(axis=1), vector_areas(self.pieces)
        weights = norm(areas)
        features = np.hstack([centres / self.size, BEND * areas / weights[:, None]])
        patches = _bisected(features, weights, np.arange(len(weights)), n)
        sums = np.array([areas[rows].sum(axis=0) for rows in patches])
        middles = np.array([np.average(centres[rows], axis=0, weights=weights[rows]) for rows in patches])
        return Outline(self.nearest(middles)[0], sums / norm(sums)[:, None].clip(1e-300), norm(sums))


def _bisected(features: Array, weights: Array, rows: Array, count: int) -> list[Array]:
    """Splits the rows across their widest feature, again and again, into `count` parts of like weight."""
    if count == 1:
        return [rows]
    own, first = features[rows], count // 2
    widest = own[:, np.ptp(own, axis=0).argmax()]
    rows, steps = rows[np.argsort(widest, kind="stable")], np.diff(np.sort(widest))
    shares = np.cumsum(weights[rows]) / weights[rows].sum()
    if steps.max() > 0.4 * steps.sum():  # an edge: no panel should reach round it
        cut = int(steps.argmax()) + 1
        first = min(max(round(count * shares[cut - 1]), count - len(rows) + cut, 1), count - 1, cut)
    else:
        cut = int(np.searchsorted(shares, first / count).clip(first, len(rows) - (count - first)))
    halves = (rows[:cut], first), (rows[cut:], count - first)
    return [part for half in halves for part in _bisected(features, weights, *half)]


def on_a_sphere(count: int) -> Array:
    """Directions that are spread evenly: a Fibonacci spiral on one half, and its opposites."""
    steps = np.arange((count + 1) // 2) + 0.5
    heights, around = steps / len(steps), np.pi * (1 + np.sqrt(5)) * steps
    half = np.column_stack([heights, *(np.sqrt(1 - heights**2) * [np.cos(around), np.sin(around)])])
    return np.vstack([half, -half])[:count]


class Solid(Sheet):
    """A closed mesh. It answers what a `Contour` answers in a plane, where its `area` is a volume."""

    def __init__(self, vertices: Array, faces: Array) -> None:
        super().__init__(vertices[faces])
        self.vertices, self.faces = vertices, faces
        cones = np.sum((self.triangles[:, 0] - self.low) * vector_areas(self.triangles), axis=1) / 3
        self.area = float(cones.sum())
        self.centroid = cones @ (self.triangles.sum(axis=1) + self.low) / (4 * self.area)

    @cached_property
    def _shadows(self) -> Any:
        return shapely.STRtree(shapely.polygons(self.triangles[..., :2]))

    def contains(self, places: Array) -> Array:
        """A ray along z from an inner place leaves through more faces than it enters."""
        inside = np.asarray(((places > self.low) & (places < self.high)).all(axis=-1))
        # The shift keeps the nodes of a grid off the edges of a mesh that shares its symmetry.
        starts = places[inside] + 1e-9 * self.size * np.array([1, np.sqrt(2), 0])
        rays, faces = self._shadows.query(shapely.points(starts[:, :2]), "intersects")
        areas = vector_areas(self.triangles[faces])
        ahead = np.sum((self.triangles[faces, 0] - starts[rays]) * areas, axis=1) * areas[:, 2] > 0
        inside[inside] = np.bincount(rays, ahead * np.sign(areas[:, 2]), len(starts)) > 0
        return inside

    def signed_distance(self, places: Array) -> Array:
        rows = places.reshape(-1, 3)
        distance = norm(rows - self.nearest(rows)[0]).reshape(places.shape[:-1])
        return np.where(self.contains(places), -distance, distance)


class Ball(Solid):
    """An exact sphere. Its mesh serves only for drawing."""

    def __init__(self, centre: Array, radius: float) -> None:
        from scipy.spatial import ConvexHull

        self.centre, self.radius = centre, radius
        directions = np.vstack([on_a_sphere(1200), np.eye(3), -np.eye(3)])
        super().__init__(*mended(centre + radius * directions, ConvexHull(directions).simplices)[:2])
        self.area = 4 / 3 * np.pi * radius**3

    def _outline(self, n: int, graded: bool = False) -> Outline:
        normals = on_a_sphere(n)
        areas = np.full(n, 4 * np.pi * self.radius**2 / n)
        return Outline(self.centre + self.radius * normals, normals, areas)

    def signed_distance(self, places: Array) -> Array:
        return norm(places - self.centre) - self.radius

    def contains(self, places: Array) -> Array:
        return self.signed_distance(places) < -1e-6 * self.radius
