"""The solver's flow at any time and place, right up to the walls."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..arrays import Array
from ..geometry import Body, inside_any, wall_distance
from ..geometry.shapes import Outline
from ..geometry.vectors import as_complex, as_pairs
from .grid import Grid
from .solver import Step

# Distances from a wall, in cells. Nearer than the first, the forcing has blurred the field, so it is
# rebuilt from its values at these distances along the normal.
VELOCITY_PROBES = (1.5, 2.5)
PRESSURE_PROBES = (2.0, 3.0, 4.0)


class Snapshot:
    """The flow at time `t`, interpolated between consecutive `steps`. Pressure is per unit density.

    The layer along each wall that the forcing has smeared is replaced.
    """

    def __init__(
        self, t: float, steps: Sequence[Step], grid: Grid, bodies: Sequence[Body], stream: Sequence[float]
    ) -> None:
        self.t, self._steps, self._grid, self._bodies, self._stream = t, steps, grid, bodies, stream
        self._fields: dict[int | None, Array] = {}

    def velocity(self, xy: Array) -> Array:
        """The velocity (n, 2), which is NaN inside a body."""
        velocity = self._raw_velocity(xy)
        depths = self._grid.spacing * np.array(VELOCITY_PROBES)
        for body in self._bodies:
            near, distance, probes = self._probes(body, xy, depths)
            # Relative to the body the velocity is zero on the wall, which adds a node to the fit.
            relative = self._raw_velocity(probes) - body.velocity(self.t, probes)
            weights = _lagrange(np.append(0.0, depths), distance)[:, 1:, None]
            velocity[near] = body.velocity(self.t, xy[near]) + (weights * relative).sum(axis=1)
        velocity[inside_any(self._bodies, self._now(xy))] = np.nan
        return velocity

    def pressure(self, xy: Array) -> Array:
        """The pressure (n,), which is NaN inside a body."""
        pressure = self._raw(None, xy)
        depths = self._grid.spacing * np.array(PRESSURE_PROBES)
        for body in self._bodies:
            near, distance, probes = self._probes(body, xy, depths)
            pressure[near] = (_lagrange(depths, distance) * self._raw(None, probes)).sum(axis=1)
        pressure[inside_any(self._bodies, self._now(xy))] = np.nan
        return pressure

    def pressure_force(self, body: Body, outline: Outline) -> Array:
        depths = self._grid.spacing * np.array(PRESSURE_PROBES)
        probes = body.to_world(self.t, outline.points[:, None] + depths[:, None] * outline.normals[:, None])
        on_wall = self._raw(None, probes) @ _lagrange(depths, np.array(0.0))
        local = -(on_wall * outline.lengths) @ outline.normals
        return body.to_world(self.t, local) - body.pose(self.t)[:2]

    def _probes(self, body: Body, xy: Array, depths: Array) -> tuple[Array, Array, Array]:
        """Which points lie in the body's blurred layer, how far out, and (n, depths, 2) probes for each."""
        # Distances are slow to find, and only those of points close to the body matter.
        hull, distance = body.extremes(np.array([self.t]))[0], np.full(len(xy), np.inf)
        close = ((xy > hull.min(axis=0) - depths[-1]) & (xy < hull.max(axis=0) + depths[-1])).all(axis=1)
        distance[close] = body.signed_distance(self.t, xy[close])
        near = np.flatnonzero(np.abs(distance) < depths[0])
        nudges = 0.1 * self._grid.spacing * np.eye(2)
        ahead, behind = (body.signed_distance(self.t, xy[near, None] + side * nudges) for side in (1, -1))
        normals = as_pairs(np.exp(1j * np.angle(as_complex(ahead - behind))))[:, None]
        probes = xy[near, None] + (depths - distance[near, None])[..., None] * normals
        # In a narrow gap the probes would meet the other wall; there the solver's own value stays.
        clear = (wall_distance(self._bodies, self._now(probes)) > 0.75 * depths[0]).all(axis=1)
        return near[clear], distance[near[clear]], probes[clear]

    def _now(self, xy: Array) -> Array:
        return np.insert(xy, 0, self.t, axis=-1)

    def _raw_velocity(self, xy: Array) -> Array:
        return np.stack([self._raw(component, xy) for component in (0, 1)], axis=-1) + self._stream

    def _raw(self, component: int | None, xy: Array) -> Array:
        """The solver's own values of a component of the velocity less the stream, or with None, of p."""
        if component not in self._fields:
            times = [step.middle if component is None else step.t for step in self._steps]
            weights = _lagrange(np.array(times), np.array(self.t)).astype(np.float32)
            parts = (weight * s.field(component) for weight, s in zip(weights, self._steps, strict=True))
            self._fields[component] = reduce(np.add, parts)
        return _bicubic(self._grid.nodes(component), self._fields[component], xy)


def _lagrange(nodes: Array, at: Array) -> Array:
    """The weights (..., k) that evaluate the polynomial through (..., k) `nodes`."""
    x = list(np.moveaxis(nodes, -1, 0))
    weights = [math.prod((at - other) / (own - other) for other in x if other is not own) for own in x]
    return np.stack(weights, axis=-1)


def _bicubic(nodes: tuple[Array, Array], field: Array, xy: Array) -> Array:
    """Interpolates by local cubics, since a spline would ring far from the pressure jump at a wall."""
    cells, weights = [], []
    for coordinates, at in zip(nodes, np.moveaxis(xy, -1, 0), strict=True):
        cells.append(np.searchsorted(coordinates, at).clip(2, len(coordinates) - 2)[..., None] + range(-2, 2))
        weights.append(_lagrange(coordinates[cells[-1]], at))
    block = field.take(cells[1][..., :, None] * field.shape[1] + cells[0][..., None, :])
    return np.einsum("...yx,...y,...x->...", block, weights[1], weights[0])
