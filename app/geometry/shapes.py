"""Closed curves in the plane: the built-in shapes, quadrature along a curve, and the distance to it.

A shape's vertices lie about its centre, with the leading edge towards -x.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely

from ..arrays import Array
from .space import norm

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
    """Panels along a wall, counter-clockwise: points (n, 2), outward normals (n, 2), lengths (n,)."""

    points: Array
    normals: Array
    lengths: Array


class Contour:
    """A simple polygon; a smooth shape is one with many vertices."""

    def __init__(self, vertices: Array) -> None:
        self.polygon = shapely.geometry.polygon.orient(shapely.Polygon(vertices))
        self.ring = shapely.get_coordinates(shapely.remove_repeated_points(self.polygon))
        self.low, self.high = self.ring.min(axis=0), self.ring.max(axis=0)
        self.size = float((self.high - self.low).max())
        self.area = float(self.polygon.area)
        self.centroid = np.array(self.polygon.centroid.coords[0])

    @cached_property
    def hull(self) -> Array:
        around = np.linspace(0.0, 2 * np.pi, 128, endpoint=False)
        return self.ring[np.unique(np.argmax(self.ring @ [np.cos(around), np.sin(around)], axis=0))]

    def outline(self, n: int, graded: bool = False) -> Outline:
        arc = np.append(0.0, np.cumsum(norm(np.diff(self.ring, axis=0))))
        stations = np.linspace(0.0, arc[-1], 2 * n + 1)
        if graded:
            stations = self._graded(arc, 2 * n + 1)
        along = np.stack([np.interp(stations, arc, coordinate) for coordinate in self.ring.T], axis=-1)
        # Panels are chords, so they close exactly and a uniform pressure gives no force.
        chords = np.diff(along[::2], axis=0)
        lengths = norm(chords)
        return Outline(along[1::2], chords[:, ::-1] * (1, -1) / lengths[:, None], lengths)

    def _graded(self, arc: Array, count: int) -> Array:
        """Arc positions whose density is half uniform and half in proportion to the turning."""
        heading = np.unwrap(np.arctan2(*np.diff(self.ring, axis=0).T[::-1]))
        turning = np.abs(np.diff(heading, prepend=heading[-1] - 2 * np.pi))
        bins = 2048
        bends, edges = np.histogram(arc[:-1], bins, (0.0, arc[-1]), weights=turning)
        bends[[0, -1]] += turning[0] * np.array([-0.5, 0.5])
        # Blurring shares a corner between its sides, so that the spacing changes gradually.
        blur = np.exp(-0.5 * (np.fft.rfftfreq(bins, 1 / bins) * 2 * np.pi * 0.005) ** 2)
        density = np.fft.irfft(np.fft.rfft(bends) * blur) / bends.sum() + 1 / bins
        measure = np.append(0.0, np.cumsum(density))
        return np.interp(np.linspace(0.0, measure[-1], count), measure, edges)

    def contains(self, xy: Array) -> Array:
        x, y = xy[..., 0], xy[..., 1]
        inside = np.asarray((x > self.low[0]) & (x < self.high[0]) & (y > self.low[1]) & (y < self.high[1]))
        inside[inside] = shapely.contains_xy(self._interior, x[inside], y[inside])
        return inside

    def signed_distance(self, xy: Array) -> Array:
        points = xy.reshape(-1, 2)
        distance = np.full(len(points), np.nan)
        finite = np.isfinite(points).all(axis=1)
        distance[finite] = self._distance(points[finite])
        return np.where(self.contains(points), -distance, distance).reshape(xy.shape[:-1])

    def _distance(self, points: Array) -> Array:
        starts, spans, tree = self._segments
        nearest = tree.query(points)[1]
        position = points[:, 0] + 1j * points[:, 1]
        distance = np.full(len(points), np.inf)
        for segment in (nearest, nearest - 1):
            offset, span = position - starts[segment], spans[segment]
            distance = np.minimum(distance, np.abs(offset - np.clip((offset / span).real, 0, 1) * span))
        return distance

    @cached_property
    def _interior(self) -> Any:
        interior = self.polygon.buffer(-WALL_TOLERANCE * self.size)
        shapely.prepare(interior)
        return interior

    @cached_property
    def _segments(self) -> tuple[Array, Array, Any]:
        from scipy.spatial import KDTree

        fine = shapely.segmentize(shapely.LineString(self.ring), self.polygon.length / SEARCH_SEGMENTS)
        ring = shapely.get_coordinates(fine)
        corners = ring[:, 0] + 1j * ring[:, 1]
        return corners[:-1], np.diff(corners), KDTree(ring[:-1], leafsize=32)
