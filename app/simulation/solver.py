"""The time stepper: Adams-Bashforth prediction, direct forcing, and a pressure projection."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import WakelensError
from ..geometry import Body, swept_box
from ..geometry.zones import Range
from ..runtime import computing, tf
from ..wording import format_time
from .grid import Grid
from .operators import HALO, Operators, PoissonSolver, shifted, with_halo

# Inside the stability region of third-order Adams-Bashforth, along its real and imaginary axes.
DAMPING_LIMIT, OSCILLATION_LIMIT = 0.52, 0.65
STEP_GROWTH = 1.02
FIRST_STEP = 0.25  # of the stable one
STARTING_IMPULSES = 3
SETTLED_STEPS = 3
# A flow that needs steps this much shorter than at the start is blowing up.
RUNAWAY = 100.0
# The kernel thickens a wall by about this many cells, so the markers sit that far inside it.
RETRACTION = 0.27
FORCING_PASSES = 6
KERNEL_REACH = 3


class State(NamedTuple):
    velocity: list[tf.Tensor]
    pressure: tf.Tensor
    tendencies: list[list[tf.Tensor]]  # of the two steps before, the later one first


class Step(NamedTuple):
    """The velocity holds at time `t`; the pressure and the forces, per unit density, at `middle`."""

    t: float
    middle: float
    state: State
    forces: Array  # (bodies, 2), of the fluid on each

    def field(self, component: int | None) -> Array:
        """A component of the velocity less the stream, or with None, the pressure."""
        tensor = self.state.pressure if component is None else self.state.velocity[component]
        return np.asarray(tensor)[HALO:-HALO, HALO:-HALO]


class Solver:
    def __init__(
        self, grid: Grid, bodies: Sequence[Body], viscosity: float, stream: Sequence[float], t_range: Range
    ) -> None:
        self.grid, self.t_range = grid, t_range
        self._operators = Operators(grid, viscosity, stream)
        self._poisson = PoissonSolver(grid)
        self._bodies = [ImmersedBody(body, grid, np.array(stream), t_range) for body in bodies]
        self._diffusion_rate = 8 * viscosity / grid.spacing**2
        self._compiled = tf.function(self._advance, jit_compile=True, autograph=False)
        # About the smallest fraction of an error in the pressure on a body that one step removes.
        self._coupling = 0.6 * grid.spacing / max((body.length for body in bodies), default=grid.spacing)
        # The pressure's lag of one step errs by (2π frequency dt)² / coupling, here held to 1%.
        frequency = max((body.fastest_frequency(*t_range) for body in bodies), default=0.0)
        self._longest_step = 1 / max(20 * np.pi * frequency / math.sqrt(self._coupling), 20 / np.ptp(t_range))

    def steps(self, initial: Sequence[Array] | None = None) -> Iterator[Step]:
        """Marches from the stream, plus an `initial` (u, v) on the grid's nodes, to just past the end."""
        t, end = self.t_range
        zero = tf.zeros(self.grid.shape)
        velocity = [with_halo(tf.cast(field, tf.float32)) for field in initial or (zero, zero)]
        state = State(velocity, with_halo(zero), [[zero, zero], [zero, zero]])
        # An impulsive start: no time passes, and the flow becomes the potential flow round the bodies.
        for _ in range(STARTING_IMPULSES):
            started, summary = self._settled(state, np.array([1, 0, 0, 0], np.float32), t)
            state = state._replace(velocity=started.velocity)
        first_step = self._stable_step(summary[0])
        dt, middle, momentum = first_step * FIRST_STEP, t, self._inner_momentum(t)
        times: list[float] = []
        while middle < end:
            dt = min(dt * STEP_GROWTH, self._stable_step(summary[0]))
            advance = self._settled if len(times) < SETTLED_STEPS else self._step
            times = [t, *times[:2]]
            t, middle = t + dt, t + dt / 2
            state, summary = advance(state, _adams_bashforth(times, dt), t)
            if not np.isfinite(summary).all() or self._stable_step(summary[0]) < first_step / RUNAWAY:
                remedy = "check that the bodies move smoothly, or raise simulation.resolution"
                raise WakelensError(f"the simulation diverged at t = {format_time(t)}; {remedy}")
            # The forcing also accelerates the fluid that fills each body, which is no load on it.
            before, momentum = momentum, self._inner_momentum(t)
            impulses = summary[1:].reshape(-1, 2) * self.grid.spacing**2
            yield Step(t, middle, state, (momentum - before - impulses) / dt)

    def _advance(self, state: State, weights: tf.Tensor, walls: list[tf.Tensor]) -> tuple[State, tf.Tensor]:
        """Takes one step. The summary is the crossing rate, then each body's impulse on the fluid."""
        operators, dt = self._operators, weights[0]
        tendency = [operators.tendency(state.velocity, c) for c in (0, 1)]
        forced, impulses = [], []
        for c in (0, 1):
            change = weights[1] * tendency[c] + weights[2] * state.tendencies[0][c]
            field = shifted(state.velocity[c]) + (change + weights[3] * state.tendencies[1][c])
            # The last pressure stands in for the one to come, so the projection leaves little slip.
            push = dt * operators.gradient(state.pressure, c)
            for body, wall in zip(self._bodies, walls, strict=True):
                correction, impulse = body.correction(field - push, c, wall)
                field += correction
                impulses.append(impulse)
            forced.append(with_halo(field))
        pressure = with_halo(self._poisson(operators.divergence(forced) * (1 / dt)))
        velocity = [with_halo(shifted(forced[c]) - dt * operators.gradient(pressure, c)) for c in (0, 1)]
        by_body = [impulse for i in range(len(walls)) for impulse in impulses[i :: len(walls)]]
        summary = tf.stack([operators.crossing_rate(velocity), *by_body])
        return State(velocity, pressure, [tendency, state.tendencies[0]]), summary

    @computing()
    def _step(self, state: State, weights: Array, t: float) -> tuple[State, Array]:
        state, summary = self._compiled(state, weights, [body.wall_at(t) for body in self._bodies])
        return state, summary.numpy().astype(float)

    def _settled(self, state: State, weights: Array, t: float) -> tuple[State, Array]:
        """A step with no earlier pressure to go by, repeated with momentum until it has found its own."""
        rate = math.sqrt(self._coupling)
        previous = state.pressure
        for _ in range(math.ceil(10 / rate)):
            result, summary = self._step(state, weights, t)
            guess = result.pressure + (1 - rate) / (1 + rate) * (result.pressure - previous)
            state, previous = state._replace(pressure=guess), result.pressure
        return result, summary

    def _stable_step(self, crossing_rate: float) -> float:
        """The step follows from the scheme's eigenvalues for the shortest and the fastest-turning wave."""
        damping = (self._diffusion_rate + 0.67 * crossing_rate) / DAMPING_LIMIT
        oscillation = (0.4 * self._diffusion_rate + 1.37 * crossing_rate) / OSCILLATION_LIMIT
        return min(1 / max(damping, oscillation), self._longest_step)

    def _inner_momentum(self, t: float) -> Array:
        bodies = [immersed.body for immersed in self._bodies]
        momenta = [body.area * body.velocity(t, body.to_world(t, body.centroid)) for body in bodies]
        return np.reshape(momenta, (-1, 2))


def _adams_bashforth(times: list[float], dt: float) -> Array:
    """Gives dt, then the weights of the tendencies at `times` (latest first) over the step."""
    nodes = (np.array(times) - times[0]) / dt
    weights = np.linalg.solve(np.vander(nodes, increasing=True).T, 1 / np.arange(1, len(times) + 1))
    return (dt * np.array([1, *weights, 0, 0][:4])).astype(np.float32)


class ImmersedBody:
    """The markers of one body, and the block of uniform cells that it moves in.

    Direct forcing finds the impulse at the markers that brings the fluid there to the wall's velocity.
    """

    def __init__(self, body: Body, grid: Grid, stream: Array, t_range: tuple[float, float]) -> None:
        self.body, self.stream, self.spacing, self._shape = body, stream, grid.spacing, grid.shape
        self.markers = _markers(body, self.spacing)
        box = swept_box([body], t_range).T + self.spacing * np.array([-KERNEL_REACH - 1, KERNEL_REACH])
        self._cells = [axis.edges.searchsorted(span) for axis, span in zip(grid.axes, box, strict=True)]
        self._origin = [axis.edges[first] for axis, (first, _) in zip(grid.axes, self._cells, strict=True)]

    def wall_at(self, t: float) -> Array:
        """The markers' x and y in cells from the block's corner, and u and v less the stream."""
        position = self.body.to_world(t, self.markers)
        velocity = self.body.velocity(t, position) - self.stream
        return np.vstack([((position - self._origin) / self.spacing).T, velocity.T]).astype(np.float32)

    def correction(self, predicted: tf.Tensor, component: int, wall: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """What to add to one velocity component, and its sum over the cells."""
        (left, right), (bottom, top) = np.array(self._cells).tolist()
        # Separable kernels make interpolation and spreading matrix products, which XLA does well.
        in_x = _kernel(wall[0], right - left, on_faces=component == 0)
        in_y = _kernel(wall[1], top - bottom, on_faces=component == 1)
        slip = wall[2 + component] - tf.reduce_sum((in_y @ predicted[bottom:top, left:right]) * in_x, axis=1)
        overlap = tf.matmul(in_x, in_x, transpose_b=True) * tf.matmul(in_y, in_y, transpose_b=True)
        # Dividing by the row sums keeps the passes stable where markers crowd, as at a sharp edge.
        weight = 1 / tf.reduce_sum(overlap, axis=1)
        impulse = weight * slip
        for _ in range(FORCING_PASSES - 1):
            impulse += weight * (slip - tf.linalg.matvec(overlap, impulse))
        block = tf.matmul(in_y * impulse[:, None], in_x, transpose_a=True)
        margins = [[bottom, self._shape[0] - top], [left, self._shape[1] - right]]
        return tf.pad(block, margins), tf.reduce_sum(impulse)


def _kernel(position: tf.Tensor, cells: int, on_faces: bool) -> tf.Tensor:
    """B-spline weights (markers, cells): cubic along a velocity component and quadratic across it.

    With this pair, a pressure jump across the wall spreads to an exact discrete gradient and drives
    no spurious flow.
    """
    distance = tf.abs(position[:, None] - np.arange(cells, dtype=np.float32) - (0.0 if on_faces else 0.5))
    if on_faces:
        outer, inner = tf.nn.relu(2 - distance), tf.nn.relu(1 - distance)
        return (outer * outer * outer - 4 * inner * inner * inner) / 6
    return (tf.square(tf.nn.relu(1.5 - distance)) - 3 * tf.square(tf.nn.relu(0.5 - distance))) / 2


def _markers(body: Body, spacing: float) -> Array:
    """Markers lie about a cell apart and are drawn inwards, but never past the middle of a thin part."""
    perimeter = body.outline(1024).lengths.sum()
    outline = body.outline(2 * math.ceil(perimeter / spacing / 2))
    depths = np.linspace(0.0, RETRACTION * spacing, 10)
    candidates = outline.points - depths[:, None, None] * outline.normals
    deepest = body.signed_distance(0.0, body.to_world(0.0, candidates)).argmin(axis=0)
    return candidates[deepest, np.arange(len(deepest))]
