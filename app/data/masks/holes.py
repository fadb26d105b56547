"""The holes in each frame's vectors, followed from frame to frame.

In this package a place or a velocity is a complex number, x + iy.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import shapely

from ...arrays import Array
from ...geometry import Wall, wall_distance
from ...geometry.space import points_at, times_of
from ...geometry.vectors import as_complex, as_pairs
from ..observations import Observations
from ..sampling import POOL
from ..stencils import Grid, search_tree, typical_spacing

FEWEST_CELLS = 12  # smaller holes are clusters of dropouts
MARGIN = 2.0  # spacings; a hole this near a declared wall is its mask or its shadow
BAND = 5  # spacings on either side of an edge, within which vectors and empty nodes are kept
VOID = 1.5  # local spacings; one place in a thousand lies farther than this from random particles
FEW_DROPOUTS = 0.03
MOST_CELLS = 250_000
LONGEST_GAP = 10  # frames for which a hole may be missing and still be recognised


def normals_of(ring: Array, reach: int = 1) -> Array:
    """The outward unit normals of a counter-clockwise ring, from the points `reach` before and after."""
    return -1j * np.exp(1j * np.angle(np.roll(ring, -reach) - np.roll(ring, reach)))


def near(place: complex, spacing: float) -> str:
    """Names a place to about the spacing."""
    x, y = as_pairs(np.array(place)).round(-int(np.floor(np.log10(spacing)))) + 0.0
    return f"near ({x:g}, {y:g})"


@dataclass(frozen=True, eq=False)
class Hole:
    """One hole in one frame, with the vectors and the empty nodes along its edge."""

    time: float
    spacing: float
    edge: Array  # counter-clockwise, half way between vectors and empty nodes
    seen: Array  # whether each point of the edge has vectors beside it
    empty: Array
    places: Array
    velocities: Array
    dropouts: float  # the share of the nodes in the fluid nearby that are empty
    shadowed: bool = False  # whether the unseen part of the edge is where a shadow was cut off

    @cached_property
    def polygon(self) -> Any:
        return shapely.Polygon(as_pairs(self.edge))

    @cached_property
    def centre(self) -> complex:
        return complex(*self.polygon.centroid.coords[0])

    @cached_property
    def normals(self) -> Array:
        return normals_of(self.edge, 3)

    @property
    def whereabouts(self) -> str:
        return near(self.centre, self.spacing)

    @property
    def in_view(self) -> bool:
        return self.shadowed or bool(self.seen.all())

    @cached_property
    def flanks(self) -> tuple[Array, Array]:
        """The two straight runs of the edge that lead in from the border of the view, as a shadow's do."""
        starts = np.flatnonzero(self.seen & ~np.roll(self.seen, 1))
        if len(starts) != 1:
            return starts[:0], starts[:0]
        arc = (starts[0] + np.arange(self.seen.sum())) % len(self.edge)
        first, last = (way[: _straight_run(self.edge[way] / self.spacing)] for way in (arc, arc[::-1]))
        return first, last

    def without(self, patch: Any) -> Self:
        """Where a lasting patch of dropouts has merged with the hole, its edge is taken as unseen."""
        if not self.polygon.intersects(patch):
            return self
        dark = patch.buffer(1.5 * self.spacing)
        hidden, unknown = (
            shapely.contains_xy(dark, each.real, each.imag) for each in (self.edge, self.empty)
        )
        return replace(self, seen=self.seen & ~hidden, empty=self.empty[~unknown], shadowed=False)

    def without_shadow(self) -> Self | None:
        """The hole is closed by a chord between the inner ends of its flanks, if anything lies beyond."""
        first, last = self.flanks
        count = self.seen.sum() - len(first) - len(last)
        if not len(first) or count < FEWEST_CELLS:
            return None
        lit = self.edge[(first[-1] + 1 + np.arange(count)) % len(self.edge)]
        chord = np.linspace(lit[-1], lit[0], 3 + int(abs(lit[0] - lit[-1]) / self.spacing))[1:-1]
        edge = np.append(lit, chord)
        shadow = shapely.Polygon(as_pairs(self.edge[np.r_[first, last[::-1]]])).convex_hull
        dark = shapely.contains_xy(shadow.buffer(self.spacing), self.empty.real, self.empty.imag)
        seen = np.arange(len(edge)) < count
        return replace(self, edge=edge, seen=seen, empty=self.empty[~dark], shadowed=True)


def typical(holes: Sequence[Hole]) -> Hole:
    """The hole of median area."""
    return sorted(holes, key=lambda hole: hole.polygon.area)[(len(holes) - 1) // 2]


def _straight_run(path: Array) -> int:
    """How many points, in spacings, keep to the line through those before them, a few stray ones apart."""
    counts = np.arange(1, len(path) + 1)
    path = path - path[0]
    means = np.cumsum(path) / counts
    directions = np.exp(0.5j * np.angle(np.cumsum(path**2) / counts - means**2))
    for end in range(min(8, len(path) - 1), len(path)):
        off_line = np.abs(((path[: end + 7] - means[end]) / directions[end]).imag)
        if off_line[-1] > 3 and np.all(off_line[end + 1 :] > 0.75):
            return end + 1
    return len(path)


class Frame(NamedTuple):
    time: float
    rows: slice


def frames_of(data: Observations) -> list[Frame]:
    """The frames in order, with one for each phase of a periodic flow. Tracks are pooled over short times."""
    if not data.space.clock:
        return [whole_record(data)]
    starts = data.frame_starts
    if data.sampling.pooled:
        count = max(int(np.ptp(data.times) / data.sampling.interval), 1)
        starts = np.unique(starts[np.linspace(0, len(starts) - 1, count + 1).astype(int)])
    times = times_of(data.points)
    times = data.sampling.folded((times[starts[:-1]] + times[starts[1:] - 1]) / 2)
    phases = np.round((times - times[0]) / data.space.period, 5) % 1 if data.space.period else times
    return [Frame(times[i], slice(*starts[i : i + 2])) for i in np.unique(phases, return_index=True)[1]]


def whole_record(data: Observations) -> Frame:
    return Frame(data.times[0], slice(POOL if data.sampling.pooled else None))


def view_of(nodes: Array, measured: Array, spacing: float) -> Any:
    """The area among the measured nodes of an image, in which a lack of vectors is a hole."""
    from scipy.ndimage import binary_erosion

    rim = nodes[measured & ~binary_erosion(measured)]
    return shapely.multipoints(as_pairs(rim)).convex_hull.buffer(-spacing / 2)


def holes_at(observations: Observations, when: Frame, walls: Sequence[Wall]) -> list[Hole]:
    """The large holes among the vectors of one frame that touch none of the walls."""
    from scipy import ndimage

    time, rows = when
    frame = observations.select(rows)
    measured = frame.velocity.any(axis=1)  # some programs fill a mask with zeros
    if measured.sum() < FEWEST_CELLS or not np.ptp(frame.places, axis=0).all():
        return []
    places, velocities = frame.places[measured], frame.velocity[measured]
    if grid := Grid.of(frame.places):
        grid, spacing = Grid(grid.axes, (grid.row[measured], grid.column[measured])), grid.spacing
        cells_per_spacing = 1.0
    else:
        grid, spacing = _binned(places)
        cells_per_spacing = spacing / grid.spacing
    vectors = np.full((len(grid.y), len(grid.x)), -1)
    vectors[grid.row, grid.column] = np.arange(len(places))
    empty, nodes = vectors < 0, grid.x + 1j * grid.y[:, None]
    if cells_per_spacing == 1:
        void = ndimage.binary_opening(empty, np.ones((2, 2)))
        if np.mean(empty & ~void) < FEW_DROPOUTS:  # then a line of empty nodes is a thin part of a body
            void = empty.copy()
    else:
        void = _voids(empty, nodes, places, VOID * cells_per_spacing)
    view = view_of(nodes, ~empty, spacing)
    void[void] = shapely.contains_xy(view, nodes[void].real, nodes[void].imag)
    labels, holes, pad = ndimage.label(void, np.ones((3, 3)))[0], [], int(2 * BAND * cells_per_spacing)
    large = np.bincount(labels.ravel()) >= FEWEST_CELLS * cells_per_spacing**2
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if not large[label]:
            continue
        window = tuple(slice(max(side.start - pad, 0), side.stop + pad) for side in box)
        inside, around = ndimage.binary_fill_holes(labels[window] == label), nodes[window]
        rim = inside & ~ndimage.binary_erosion(inside)
        if wall_distance(walls, points_at(time, as_pairs(around[rim]))).min() < MARGIN * spacing:
            continue
        edge = _edge(inside, around)
        seen = shapely.contains_xy(view.buffer(-spacing), edge.real, edge.imag)
        distance = ndimage.distance_transform_edt(~rim) / cells_per_spacing
        band = (distance <= BAND) & shapely.contains_xy(view, around.real, around.imag)
        # Other large holes say nothing of this one.
        band &= inside | (labels[window] == 0) | ~large[labels[window]]
        fluid = empty[window][band & ~inside & (distance > 2)]
        row, column = grid.row - window[0].start, grid.column - window[1].start
        own = np.flatnonzero((row >= 0) & (row < len(band)) & (column >= 0) & (column < band.shape[1]))
        own = own[distance[row[own], column[own]] <= BAND]
        if seen.any() and len(own) >= FEWEST_CELLS:
            beside = as_complex(places[own]), as_complex(velocities[own])
            dropouts = float(fluid.sum() / max(len(fluid), 1))
            holes.append(Hole(time, spacing, edge, seen, around[band & empty[window]], *beside, dropouts))
    return holes


def _binned(places: Array) -> tuple[Grid, float]:
    """Scattered places are sorted into cells of half their spacing, which is returned too."""
    low, extent = places.min(axis=0), np.ptp(places, axis=0)
    cell = max(typical_spacing(places) / 2, np.sqrt(extent.prod() / MOST_CELLS), extent.max() / MOST_CELLS)
    column, row = np.round((places - low) / cell).astype(int).T
    x, y = low[0] + cell * np.arange(column.max() + 2), low[1] + cell * np.arange(row.max() + 2)
    return Grid([x, y], (row, column)), 2 * cell


def _voids(empty: Array, nodes: Array, places: Array, radius: float) -> Array:
    """Marks the cells that are covered by an empty disc too large for chance, or for a coarse mesh."""
    from scipy.ndimage import distance_transform_edt

    gaps = distance_transform_edt(empty)
    cores, tree = gaps > radius, search_tree(places)
    distance, closest = tree.query(as_pairs(nodes[cores]))
    cores[cores] = distance > VOID * tree.query(places[closest], [5])[0][:, 0]
    if not cores.any():
        return cores
    reach, (row, column) = distance_transform_edt(~cores, return_indices=True)
    return reach < gaps[row, column] - 0.5


def _edge(inside: Array, nodes: Array) -> Array:
    """The counter-clockwise contour round the marked nodes. Its level joins those that touch at a corner."""
    from contourpy import contour_generator

    x, y = (np.pad(axis, 1, "reflect", reflect_type="odd") for axis in (nodes[0].real, nodes[:, 0].imag))
    lines: Any = contour_generator(x, y, np.pad(inside, 1).astype(float)).lines(0.49)
    ring = max(lines, key=len)
    return as_complex(ring[:-1] if shapely.LinearRing(ring).is_ccw else ring[:0:-1])


def follow(frames: Iterable[list[Hole]], speed: float) -> list[list[Hole]]:
    """Joins the holes of successive frames into tracks, largest first.

    Each continues the track that it is most like, among those from which it could have come at twice `speed`.
    """
    tracks: list[list[Hole]] = []
    last_seen: dict[int, int] = {}
    for frame, holes in enumerate(frames):
        last_seen = {track: last for track, last in last_seen.items() if frame - last <= LONGEST_GAP + 1}
        pairs = []
        for track in last_seen:
            before = tracks[track][-1]
            for index, hole in enumerate(holes):
                gap, areas = hole.polygon.distance(before.polygon), (hole.polygon.area, before.polygon.area)
                alike = min(areas) > max(areas) / 3 or not (hole.in_view and before.in_view)
                if alike and gap <= min(2 * speed * (hole.time - before.time), 2 * np.sqrt(max(areas))):
                    change = shapely.hausdorff_distance(hole.polygon.envelope, before.polygon.envelope)
                    pairs.append((change, track, index))
        free = set(range(len(holes)))
        for _, track, index in sorted(pairs):
            if index in free and last_seen[track] < frame:
                free.remove(index)
                tracks[track].append(holes[index])
                last_seen[track] = frame
        for index in sorted(free):
            last_seen[len(tracks)] = frame
            tracks.append([holes[index]])
    return sorted(tracks, key=lambda track: -typical(track).polygon.area)
