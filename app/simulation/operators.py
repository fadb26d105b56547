"""Finite-volume operators on the staggered grid, second order where the stretching is smooth.

Velocities are departures from the free stream, so they vanish on the boundary. They carry a halo of
zeros, which lets every stencil be a slice.
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..runtime import tf
from .grid import Axis, Grid, along

HALO = 2
# Half the damping of third-order upwinding: it removes cell-to-cell wiggles and little else.
UPWIND_DAMPING = 1 / 24

Velocity = Sequence[tf.Tensor]


class PoissonSolver:
    """Solves ∇²p = f by fast diagonalisation, with no flux through the boundary and a mean of zero."""

    def __init__(self, grid: Grid) -> None:
        (x_values, x_modes), (y_values, y_modes) = (_modes(axis) for axis in grid.axes)
        x_widths, y_widths = (axis.widths for axis in grid.axes)
        eigenvalues = y_values[:, None] + x_values
        eigenvalues[0, 0] = np.inf
        self._inverse = tf.constant(-1 / eigenvalues, tf.float32)
        self._forward = [tf.constant(m, tf.float32) for m in (y_modes.T * y_widths, (x_modes.T * x_widths).T)]
        self._backward = [tf.constant(m, tf.float32) for m in (y_modes, x_modes.T)]

    def __call__(self, source: tf.Tensor) -> tf.Tensor:
        spectrum = self._forward[0] @ source @ self._forward[1]
        return self._backward[0] @ (spectrum * self._inverse) @ self._backward[1]


def with_halo(field: tf.Tensor) -> tf.Tensor:
    return tf.pad(field, [[HALO, HALO], [HALO, HALO]])


def shifted(field: tf.Tensor, *moves: tuple[int, int]) -> tf.Tensor:
    """The interior of a field with a halo, seen from each (direction, cells) further on."""
    x, y = (HALO + sum(cells for d, cells in moves if d == direction) for direction in (0, 1))
    return field[y : y + field.shape[0] - 2 * HALO, x : x + field.shape[1] - 2 * HALO]


class Operators:
    def __init__(self, grid: Grid, viscosity: float, stream: Sequence[float]) -> None:
        self.grid, self.viscosity, self.stream = grid, viscosity, stream
        self._per_width = [along(d, 1 / axis.widths) for d, axis in enumerate(grid.axes)]
        # Zero on the first face, which is the boundary and must stay as it is.
        self._free = [along(d, np.arange(len(axis)) > 0) for d, axis in enumerate(grid.axes)]
        self._per_gap = [along(d, 1 / axis.gaps[:-1]) * self._free[d] for d, axis in enumerate(grid.axes)]

    def divergence(self, velocity: Velocity) -> tf.Tensor:
        x, y = ((shifted(velocity[d], (d, 1)) - shifted(velocity[d])) * self._per_width[d] for d in (0, 1))
        return x + y

    def gradient(self, pressure: tf.Tensor, direction: int) -> tf.Tensor:
        return (shifted(pressure) - shifted(pressure, (direction, -1))) * self._per_gap[direction]

    def crossing_rate(self, velocity: Velocity) -> tf.Tensor:
        """The most cells that the flow crosses in unit time."""
        x, y = (tf.abs(shifted(velocity[d]) + self.stream[d]) * self._per_width[d] for d in (0, 1))
        return tf.reduce_max(tf.reduce_max(x + y, axis=0))

    def tendency(self, velocity: Velocity, component: int) -> tf.Tensor:
        """The acceleration by advection and viscosity."""
        net = []
        for direction in (0, 1):
            per_size = self._per_gap if direction == component else self._per_width
            low, high = (self._flux(velocity, component, direction, side) for side in (0, 1))
            net.append((low - high) * per_size[direction])
        return (net[0] + net[1]) * self._free[component]

    def _flux(self, velocity: Velocity, component: int, direction: int, side: int) -> tf.Tensor:
        """The flux of one component's momentum through the low (0) or high (1) side of its cell."""
        axis = self.grid.axes[direction]
        behind, ahead = (shifted(velocity[direction], (direction, side), (component, k)) for k in (-1, 0))
        if direction == component:
            spans, share = np.append(axis.widths[0], axis.widths), np.array(0.5, np.float32)
        else:
            own = self.grid.axes[component]
            spans, share = axis.gaps, along(component, own.widths / (2 * own.gaps[:-1]))
        carrier = self.stream[direction] + behind + share * (ahead - behind)
        a, b, c, d = (shifted(velocity[component], (direction, side + k)) for k in (-2, -1, 0, 1))
        carried = (b + c) * (7 / 12) - (a + d) * (1 / 12)
        damping = UPWIND_DAMPING * tf.abs(carrier) * (d - a - 3 * (c - b))
        conductance = along(direction, self.viscosity / spans[side : side + len(axis)])
        return carrier * carried + damping - conductance * (c - b)


def _modes(axis: Axis) -> tuple[Array, Array]:
    """Eigenvalues of minus the second difference, and its modes, orthonormal under the cell widths."""
    difference = np.diff(np.eye(len(axis)), axis=0) / np.sqrt(axis.widths)
    values, modes = np.linalg.eigh(difference.T / axis.gaps[1:-1] @ difference)
    modes /= np.sqrt(axis.widths)[:, None]
    # Modes trapped among small cells die out in large ones, down to subnormal numbers that slow a CPU.
    return values, np.where(np.abs(modes) > 1e-15 * np.abs(modes).max(), modes, 0.0)
