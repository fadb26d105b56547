"""Slopes, interpolation and noise from neighbouring values: on a grid, or by fits to scattered points."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from math import gamma, pi, prod
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from ..arrays import Array
from ..geometry.space import norm

BATCH = 4096
ON_A_LINE = 0.1  # the width of a group of points, over its length
LEAST_FILL = 0.25  # of a grid's nodes
LEAST_ADJACENT = 0.6  # of its vectors have a neighbour on the next node, along any axis
NEIGHBOUR = 4  # the distance from a vector to this neighbour is its local spacing
# The lower third of the residuals comes from where the flow is smoothest, and ignores outliers.
NOISE_QUANTILE = 1 / 3
# With overlapping windows, noise seen at twice the stride grows by up to √5. A smooth flow grows 16-fold.
OVERLAP_GROWTH, PLATEAU_GROWTH = 2.7, 1.3


def search_tree(positions: Array) -> Any:
    from scipy.spatial import KDTree

    return KDTree(positions, balanced_tree=False)


def nearest(tree: Any, queries: Array, count: int, skip: int = 0) -> tuple[Array, Array]:
    """Distances and indices (Q, count) of the nearest points after the first `skip`, if as many exist."""
    return tree.query(queries, list(range(skip + 1, min(count + skip, tree.n) + 1)), workers=-1)


def typical_spacing(positions: Array) -> float:
    """The side of the square or cube that a typical point has to itself."""
    if len(positions) < 2:
        return 0.0
    distances, _ = nearest(search_tree(positions), positions[:: 1 + len(positions) // 2000], 6, skip=1)
    dimensions = positions.shape[1]
    unit_ball = pi ** (dimensions / 2) / gamma(dimensions / 2 + 1)
    return float(np.median(distances[:, -1]) * (unit_ball / distances.shape[1]) ** (1 / dimensions))


def triangulated(positions: Array, values: Array, wanted: Array, rescale: bool = False) -> Array:
    """Interpolates linearly between all the positions, and gives NaN outside their hull."""
    from scipy.interpolate import griddata
    from threadpoolctl import threadpool_limits

    # SciPy calls LAPACK for each triangle. On a busy machine its threads then take 400 times as long as one.
    with threadpool_limits(1, "blas"):
        return griddata(positions, values, wanted, rescale=rescale)


def interpolate_linearly(positions: Array, values: Array, wanted: Array) -> Array:
    """Interpolates on a triangulation of only the points near the wanted ones."""
    from scipy.spatial import QhullError

    near, centre = np.unique(nearest(search_tree(positions), wanted, 24)[1]), wanted.mean(axis=0)
    try:
        return triangulated(positions[near] - centre, values[near], wanted - centre)
    except QhullError:
        return np.full((len(wanted), values.shape[1]), np.nan)


def share_on_lines(positions: Array, count: int) -> float:
    """This share of points has its `count` nearest neighbours on one line, or in a volume on one plane."""
    around = positions[nearest(search_tree(positions), positions[:: 1 + len(positions) // 500], count)[1]]
    sides = np.linalg.svd(around - around.mean(axis=1, keepdims=True), compute_uv=False)
    return float(np.mean(sides[:, -1] < ON_A_LINE * sides[:, 0]))


def slopes_along_edges(positions: Array, values: Array) -> Array:
    """Derivatives (N, C, D) are fitted to the slopes along the edges of a triangulation.

    Unlike the nearest points, the edges lead in every direction, however stretched a mesh is.
    Each slope counts in inverse proportion to the length of its edge.
    """
    from scipy.spatial import Delaunay

    starts, ends = Delaunay(positions - positions.mean(axis=0), qhull_options="QJ").vertex_neighbor_vertices
    origins = np.repeat(np.arange(len(positions)), np.diff(starts))
    edges = positions[ends] - positions[origins]
    weighted = (edges / (norm(edges) ** 3).clip(1e-200)[:, None])[:, None]
    directions = np.add.reduceat(edges[..., None] * weighted, starts[:-1])
    changes = np.add.reduceat((values[ends] - values[origins])[..., None] * weighted, starts[:-1])
    return changes @ np.linalg.pinv(directions, rcond=1e-9)


def _deviation(residuals: Array) -> float:
    sizes = np.abs(residuals[np.isfinite(residuals)])
    if len(sizes) < 20:
        return np.nan
    return float(np.quantile(sizes, NOISE_QUANTILE)) / NormalDist().inv_cdf(0.5 + NOISE_QUANTILE / 2)


@dataclass(frozen=True, eq=False)
class Grid:
    """The rectilinear grid, holes allowed, on which a frame's vectors lie."""

    axes: list[Array]  # its lines along x, y and perhaps z
    nodes: tuple[Array, ...]  # each vector's index in an image, whose axes are in reverse order

    @classmethod
    def of(cls, places: Array) -> Self | None:
        """The grid through these places, or None if they are scattered."""
        axes = [np.unique(column) for column in places.T]
        shape = [len(lines) for lines in reversed(axes)]
        if min(shape) < 3 or len(places) < LEAST_FILL * prod(shape):
            return None
        nodes = tuple(np.searchsorted(axes[i], places[:, i]) for i in reversed(range(len(axes))))
        # The grids of two cameras interleave, and make one whose vectors are not on neighbouring nodes.
        held = np.zeros(shape, bool)
        held[nodes] = True
        for along in (np.moveaxis(held, axis, 0) for axis in range(held.ndim)):
            if np.count_nonzero(along[1:] & along[:-1]) < LEAST_ADJACENT * np.count_nonzero(along[1:]):
                return None
        return cls(axes, nodes)

    @property
    def x(self) -> Array:
        return self.axes[0]

    @property
    def y(self) -> Array:
        return self.axes[1]

    @property
    def row(self) -> Array:
        return self.nodes[-2]

    @property
    def column(self) -> Array:
        return self.nodes[-1]

    @property
    def steps(self) -> tuple[float, ...]:
        return tuple(float(np.median(np.diff(lines))) for lines in self.axes)

    @property
    def spacing(self) -> float:
        return float(prod(self.steps) ** (1 / len(self.axes)))

    def image(self, values: Array) -> Array:
        """Values (N, C) as an array (C, y, x) or (C, z, y, x), NaN in the holes."""
        image = np.full((values.shape[1], *map(len, reversed(self.axes))), np.nan)
        for own, column in zip(image, values.T, strict=True):
            own[self.nodes] = column
        return image

    def slopes(self, values: Array) -> Array:
        """Derivatives (N, C, D): second order where both neighbours exist, else one-sided, else NaN."""

        def along_rows(image: Array, axis: Array) -> Array:
            steps = np.pad(np.diff(axis), 1, mode="edge")
            slopes = np.diff(image, prepend=np.nan, append=np.nan) / steps
            behind, ahead = slopes[..., :-1], slopes[..., 1:]
            central = behind + (ahead - behind) * (steps[:-1] / (steps[:-1] + steps[1:]))
            return np.where(np.isnan(central), np.fmax(behind, ahead), central)

        image = self.image(values)
        slopes = np.empty((*values.shape, len(self.axes)))
        for axis, lines in enumerate(self.axes):
            along = along_rows(image.swapaxes(-1, -1 - axis), lines).swapaxes(-1, -1 - axis)
            slopes[..., axis] = np.transpose([own[self.nodes] for own in along])
        return slopes

    def noise(self, values: Array) -> float:
        """The noise shows in fourth differences, at the first stride beyond the overlap of windows."""
        image = self.image(values)

        def at(stride: int) -> float:
            thinned = image[(slice(None),) + (slice(None, None, stride),) * len(self.axes)]
            differences = [np.diff(thinned, 4, axis=axis).ravel() for axis in range(1, image.ndim)]
            return _deviation(np.concatenate(differences)) / np.sqrt(70)

        one, two, four, eight = map(at, (1, 2, 4, 8))
        if not two < OVERLAP_GROWTH * one:
            return one
        if PLATEAU_GROWTH * two < four < OVERLAP_GROWTH * two and eight < PLATEAU_GROWTH * four:
            return four
        return two if two > 1.15 * one else one


class Search:
    """Finds the nearest of some vectors. On a grid, only those round its holes need a search tree."""

    def __init__(self, positions: Array, grid: Grid | None) -> None:
        self.positions, self.axes = positions, grid.axes if grid else []
        if grid:
            self._rows = np.full([*map(len, reversed(grid.axes))], -1, np.int32)  # of the vector on each node
            self._rows[grid.nodes] = np.arange(len(positions))

    @cached_property
    def _tree(self) -> Any:
        return search_tree(self.positions)

    @cached_property
    def rim(self) -> Array:
        """The rows of the vectors beside the grid's holes, and of their nearest neighbours."""
        from scipy.ndimage import maximum_filter

        holes = self._rows < 0
        return self._rows[maximum_filter(holes, 2 * (NEIGHBOUR + 1) + 1) & ~holes]

    @cached_property
    def _rim_tree(self) -> Any:
        return search_tree(self.positions[self.rim])

    def _on_nearest_node(self, queries: Array) -> Array:
        pairs = zip(self.axes, queries.T, strict=True)
        nodes = [np.searchsorted((lines[1:] + lines[:-1]) / 2, column) for lines, column in pairs]
        return self._rows[*nodes[::-1]]

    def nearest(self, queries: Array) -> Array:
        """The row of the vector that is nearest to each query."""
        if not self.axes:
            return self._tree.query(queries, workers=-1)[1]
        rows = self._on_nearest_node(queries)
        if len(in_holes := np.flatnonzero(rows < 0)):
            rows[in_holes] = self.rim[self._rim_tree.query(queries[in_holes], workers=-1)[1]]
        return rows

    def near(self, queries: Array, spacing: float, reach: float) -> Array:
        """Whether each query has a vector within `spacing`, or within `reach` of its local spacings."""
        rows = self.nearest(queries)
        distances = norm(self.positions.take(rows, axis=0) - queries)
        near = distances <= spacing
        # Only the rest need the local spacing, which is larger in the coarse parts of a CFD mesh.
        if len(rest := np.flatnonzero(~near)):
            in_holes = self.axes and (self._on_nearest_node(queries[rest]) < 0).all()
            tree = self._rim_tree if in_holes else self._tree
            vectors, which = np.unique(rows[rest], return_inverse=True)
            local = tree.query(self.positions[vectors], k=[min(NEIGHBOUR + 1, tree.n)])[0][:, 0]
            near[rest] = distances[rest] <= reach * local[which]
        return near


class LocalFit:
    """Weighted least-squares polynomials through the points nearest to each query."""

    def __init__(self, positions: Array, values: Array, degree: int = 2) -> None:
        self.positions, self.values = positions, values
        self.tree = search_tree(positions)
        axes = range(positions.shape[1])
        self.terms = [term for n in range(degree + 1) for term in combinations_with_replacement(axes, n)]

    def stencils(self, queries: Array, skip: int = 0) -> tuple[Array, Array, Array]:
        """Neighbours (Q, K), their offsets (Q, K, D), and the weights (Q, 1 + D, K) of value and slopes."""
        distances, neighbours = nearest(self.tree, queries, 2 * len(self.terms) + 2, skip)
        radius = np.where(distances[:, -1:] > 0, distances[:, -1:], 1.0)
        offsets = self.positions[neighbours] - queries[:, None]
        scaled = np.ascontiguousarray((offsets / radius[..., None]).transpose(2, 0, 1))
        basis = np.ones((len(queries), len(self.terms), neighbours.shape[1]))
        for index, term in enumerate(self.terms[1:], 1):
            np.multiply(basis[:, self.terms.index(term[:-1])], scaled[term[-1]], out=basis[:, index])
        weighted = basis * np.exp(-2 * (distances / radius) ** 2)[:, None]
        # Where the neighbours cannot fix every term, the ridge gives up curvature before slope.
        ridge = np.diag([(1e-14, 1e-10, 1e-6)[min(len(term), 2)] for term in self.terms])
        wanted = np.eye(len(self.terms))[None, :, : 1 + queries.shape[1]]
        weights = np.linalg.solve(weighted @ basis.swapaxes(1, 2) + ridge, wanted).swapaxes(1, 2) @ weighted
        weights[:, 1:] /= radius[..., None]
        return neighbours, offsets, weights

    def slopes(self, queries: Array) -> Array:
        """Derivatives (Q, C, D) of each component along each axis."""
        slopes = np.empty((len(queries), self.values.shape[1], queries.shape[1]))
        for start in range(0, len(queries), BATCH):
            neighbours, _, weights = self.stencils(queries[start : start + BATCH])
            slopes[start : start + BATCH] = (weights[:, 1:] @ self.values[neighbours]).swapaxes(1, 2)
        return slopes

    def interpolate(self, queries: Array) -> Array:
        """Values (Q, C), NaN where the neighbours lie to one side, as in a hole or past an edge."""
        values = np.empty((len(queries), self.values.shape[1]))
        for start in range(0, len(queries), BATCH):
            neighbours, offsets, weights = self.stencils(queries[start : start + BATCH])
            fitted = (weights[:, :1] @ self.values[neighbours])[:, 0]
            lopsided = (offsets.mean(axis=1) ** 2).sum(axis=1) > 0.6 * (offsets**2).sum(axis=2).mean(axis=1)
            fitted[lopsided | (np.abs(weights[:, 0]).sum(axis=1) > 6)] = np.nan
            values[start : start + BATCH] = fitted
        return values

    @classmethod
    def noise(cls, positions: Array, values: Array) -> float:
        """The noise shows in how far points lie from the cubics through their neighbours."""
        if len(positions) < 20:
            return np.nan
        rows = np.arange(0, len(positions), 1 + len(positions) // 2000)
        neighbours, _, weights = cls(positions, values, degree=3).stencils(positions[rows], skip=1)
        residuals = values[rows] - (weights[:, :1] @ values[neighbours])[:, 0]
        return _deviation(residuals / np.sqrt(1 + (weights[:, 0] ** 2).sum(axis=1, keepdims=True)))
