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
DIRECT_COLUMNS = 16  # so few are solved by their inverse, which compiles faster than more levels would

Velocity = Sequence[tf.Tensor]


class PoissonSolver:
    """Solves ∇²p = f, with no flux through the boundary and a mean of zero.

    The modes of y leave one tridiagonal system in x for each, which cyclic reduction solves: it eliminates
    every other column until a few are left, and then fills them in again.
    """

    def __init__(self, grid: Grid) -> None:
        x, y = grid.axes
        values, modes = _modes(y)
        self._to_modes, self._from_modes = _single(modes * y.widths[:, None]), _single(modes)
        self._widths = _single(x.widths[:, None])
        self._mean = _single(x.widths / x.widths.sum() * modes[0, 0])
        # As in a network of conductances: each column has a link to the next, and a leak to zero pressure.
        links = np.append(1 / x.gaps[1:-1], 0)[:, None] * np.ones(len(y))
        leaks = x.widths[:, None] * np.append(0, values[1:])
        leaks[0, 0] = links[0, 0]  # this only fixes the constant, which the uniform mode leaves free
        self._levels = []
        while len(leaks) > DIRECT_COLUMNS:
            odd = [[0, len(leaks) % 2], [0, 0]]  # a column that touches nothing makes the count even
            links, leaks = np.pad(links, odd), np.pad(leaks, odd, constant_values=1)
            inverse = 1 / (links[::2] + links[1::2] + leaks[1::2])
            behind, ahead = links[::2] * inverse, links[1::2] * inverse
            self._levels.append([_single(weights) for weights in (behind, ahead, -inverse)])
            leaks = leaks[::2] + behind * leaks[1::2] + np.roll(ahead * leaks[1::2], 1, axis=0)
            links = behind * links[1::2]
        own = np.eye(len(leaks))
        across = np.diff(own, axis=0)
        system = np.einsum("km,ki,kj->mij", links[:-1], across, across) + leaks.T[..., None] * own
        self._inverse = [_single(column) for column in -np.linalg.inv(system).T]

    def __call__(self, source: tf.Tensor) -> tf.Tensor:
        spectrum = self._solve(self._widths * tf.matmul(source, self._to_modes, transpose_a=True), 0)
        mean = tf.reduce_sum(self._mean * spectrum[:, 0])
        return tf.matmul(self._from_modes, spectrum, transpose_b=True) - mean

    def _solve(self, source: tf.Tensor, level: int) -> tf.Tensor:
        """Arrays are indexed [x, mode]."""
        if level == len(self._levels):
            return sum(column * source[k] for k, column in enumerate(self._inverse))
        (behind, ahead, inverse), (count, modes) = self._levels[level], source.shape
        pairs = tf.reshape(tf.pad(source, [[0, count % 2], [0, 0]]), (-1, 2, modes))
        even, odd = pairs[:, 0], pairs[:, 1]
        even = self._solve(even + behind * odd + tf.pad((ahead * odd)[:-1], [[1, 0], [0, 0]]), level + 1)
        odd = inverse * odd + behind * even + ahead * tf.pad(even[1:], [[0, 1], [0, 0]])
        return tf.reshape(tf.concat([even, odd], axis=1), (-1, modes))[:count]


def _single(values: Array) -> tf.Tensor:
    return tf.constant(values, tf.float32)


def stored(field: tf.Tensor) -> tf.Tensor:
    """The same values, which XLA must compute once and keep, and not again inside whatever uses them."""
    from tensorflow.compiler.tf2xla.python.xla import optimization_barrier

    return field if tf.executing_eagerly() else optimization_barrier(field)[0]


def with_halo(field: tf.Tensor) -> tf.Tensor:
    # Fused with the padding, arithmetic would not be vectorised.
    return tf.pad(stored(field), [[HALO, HALO], [HALO, HALO]])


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
        return stored((net[0] + net[1]) * self._free[component])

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
