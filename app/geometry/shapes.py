"""Curves in the plane: the built-in shapes, quadrature along a curve, and the distance to it.

A shape's vertices lie about its centre, with the leading edge towards -x.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely

from ..arrays import Array
from .space import norm
from .vectors import as_complex

SMOOTH_VERTICES = 2048
# Relative to the size of the curve; wide enough that wall points rounded to float32 stay outside.
WALL_TOLERANCE = 1e-6
SEARCH_SEGMENTS = 1024


def ellipse(chord: float, thickness: float) -> Array:
    around = np.linspace(0.0, 2 * np.pi, SMOOTH_VERTICES, endpoint=False)
    return 0.5 * np.stack([chord * np.cos(around), thickness * np.sin(around)], axis=-1)


def naca(code: str, chord: float) -> Array:
    """A four-digit section, with the last thickness coefficient set to close the trailing edge."""
    camber, crest, thickness = int(code[0]) / 100, int(code[1]) / 10, int(code[2:]) / 100
    around = np.linspace(0.0, 2 * np.pi, SMOOTH_VERTICES, endpoint=False)
    x = (1 + np.cos(around)) / 2
    half = 5 * thickness * (0.2969 * np.sqrt(x) + np.polyval([-0.1036, 0.2843, -0.3516, -0.1260, 0.0], x))
    half *= np.sign(np.sin(around))
    reach = np.where(x < crest, crest, 1 - crest)
    height = camber * (1 - ((x - crest) / reach) ** 2)
    slope = np.arctan(-2 * camber * (x - crest) / reach**2)
    return chord * np.stack([x - 0.5 - half * np.sin(slope), height + half * np.cos(slope)], axis=-1)


def polygon(vertices: Array, chord: float | None) -> Array:
    """The vertices as they are, or scaled to `chord` along x with mid-chord at x = 0."""
    if chord is None:
        return vertices
    low, high = vertices[:, 0].min(), vertices[:, 0].max()
    return (vertices - ((low + high) / 2, 0.0)) * chord / (high - low)


def check_simple(vertices: Array, setting: str) -> None:
    if len(vertices) < 3 or not shapely.Polygon(vertices).is_valid:
        raise ValueError(f"'{setting}' must go once round an area, in order, without crossing itself")


class Outline(NamedTuple):
    """Panels in order along a curve: points (n, 2), normals (n, 2) to its right, and lengths (n,)."""

    points: Array
    normals: Array
    lengths: Array


class Curve:
    """A line through vertices; a smooth one has many. It is closed if it ends where it begins."""

    def __init__(self, vertices: Array) -> None:
        self.line = shapely.remove_repeated_points(shapely.LineString(vertices))
        self.vertices = shapely.get_coordinates(self.line)

    def outline(self, n: int, graded: bool = False) -> Outline:
        arc = np.append(0.0, np.cumsum(norm(np.diff(self.vertices, axis=0))))
        stations = self._graded(arc, 2 * n + 1) if graded else np.linspace(0.0, arc[-1], 2 * n + 1)
        along = np.stack([np.interp(stations, arc, coordinate) for coordinate in self.vertices.T], axis=-1)
        # Panels are chords, so they close exactly and a uniform pressure gives no force.
        chords = np.diff(along[::2], axis=0)
        lengths = norm(chords)
        return Outline(along[1::2], chords[:, ::-1] * (1, -1) / lengths[:, None], lengths)

    def _graded(self, arc: Array, count: int) -> Array:
        """Arc positions whose density is partly uniform and partly in proportion to the turning."""
        from scipy.ndimage import gaussian_filter1d

        heading = np.unwrap(np.arctan2(*np.diff(self.vertices, axis=0).T[::-1]))
        before = heading[-1] - 2 * np.pi if self.line.is_closed else heading[0]
        turning = np.abs(np.diff(heading, prepend=before))
        bins = 2048
        bends, edges = np.histogram(arc[:-1], bins, (0.0, arc[-1]), weights=turning)
        bends[[0, -1]] += turning[0] * np.array([-0.5, 0.5])
        # Blurring shares a corner between its sides, so that the spacing changes gradually.
        bends = gaussian_filter1d(bends, 0.005 * bins, mode="wrap" if self.line.is_closed else "reflect")
        measure = np.append(0.0, np.cumsum(bends / max(bends.sum(), 2 * np.pi) + 1 / bins))
        return np.interp(np.linspace(0.0, measure[-1], count), measure, edges)

    def nearest(self, places: Array) -> tuple[Array, Array]:
        """The distance of places (n, 2) from the curve, and that of the nearest point from its start.

        The first is negative to the left of the curve, and positive to its right and beyond an open end.
        """
        starts, spans, tree = self._segments
        vertex = tree.query(np.where(np.isfinite(places), places, 0), workers=-1)[1]
        segments = np.array([vertex, vertex - 1])
        segments = segments % len(spans) if self.line.is_closed else segments.clip(0, len(spans) - 1)
        offsets = (as_complex(places) - starts[segments]) / spans[segments]
        shares, lengths = offsets.real.clip(0, 1), np.abs(spans)
        distances, sides = np.abs(offsets - shares) * lengths[segments], offsets.imag * lengths[segments]
        best = distances.argmin(axis=0), np.arange(len(places))
        arcs = (np.cumsum(lengths) - lengths)[segments[best]] + shares[best] * lengths[segments[best]]
        # Off a corner, the two segments that meet there decide together.
        at_vertex = shares[best] != offsets.real[best]
        left = np.where(at_vertex, sides.sum(axis=0) * (segments[0] != segments[1]), sides[best]) > 0
        return np.where(left, -distances[best], distances[best]), arcs

    @cached_property
    def _segments(self) -> tuple[Array, Array, Any]:
        from scipy.spatial import KDTree

        fine = shapely.get_coordinates(shapely.segmentize(self.line, self.line.length / SEARCH_SEGMENTS))
        corners = as_complex(fine)
        return corners[:-1], np.diff(corners), KDTree(fine, leafsize=32)


class Contour(Curve):
    """A simple polygon, counter-clockwise."""

    def __init__(self, vertices: Array) -> None:
        self.polygon = shapely.geometry.polygon.orient(shapely.Polygon(vertices))
        super().__init__(shapely.get_coordinates(self.polygon))
        self.low, self.high = self.vertices.min(axis=0), self.vertices.max(axis=0)
        self.size = float((self.high - self.low).max())
        self.area = float(self.polygon.area)
        self.centroid = np.array(self.polygon.centroid.coords[0])

    @cached_property
    def hull(self) -> Array:
        around = np.linspace(0.0, 2 * np.pi, 128, endpoint=False)
        return self.vertices[np.unique(np.argmax(self.vertices @ [np.cos(around), np.sin(around)], axis=0))]

    def contains(self, xy: Array) -> Array:
        x, y = xy[..., 0], xy[..., 1]
        inside = np.asarray((x > self.low[0]) & (x < self.high[0]) & (y > self.low[1]) & (y < self.high[1]))
        inside[inside] = shapely.contains_xy(self._interior, x[inside], y[inside])
        return inside

    def signed_distance(self, xy: Array) -> Array:
        distance = np.abs(self.nearest(xy.reshape(-1, 2))[0]).reshape(xy.shape[:-1])
        return np.where(self.contains(xy), -distance, distance)

    @cached_property
    def _interior(self) -> Any:
        interior = self.polygon.buffer(-WALL_TOLERANCE * self.size)
        shapely.prepare(interior)
        return interior
