"""The time stepper: Adams-Bashforth prediction, direct forcing, and a pressure projection."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import WakelensError
from ..geometry import Body, swept_box
from ..geometry.zones import Range
from ..runtime import compiled, computing, tf
from ..wording import format_time
from .grid import Grid
from .operators import Operators, PoissonSolver, shifted, stored, with_halo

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
# Steps are planned and run this many at a time, since a call into TensorFlow costs more than a step.
BATCH = 16


class State(NamedTuple):
    velocity: list[tf.Tensor]
    pressure: tf.Tensor
    tendencies: list[list[tf.Tensor]]  # of the two steps before, the later one first


class Step(NamedTuple):
    """The velocity holds at time `t`; the pressure and the forces, per unit density, at `middle`."""

    t: float
    middle: float
    fields: tuple[Array, ...]
    forces: Array  # (bodies, 2), of the fluid on each

    def field(self, component: int | None) -> Array:
        """A component of the velocity less the stream, or with None, the pressure."""
        return self.fields[2 if component is None else component]


class Solver:
    def __init__(
        self, grid: Grid, bodies: Sequence[Body], viscosity: float, stream: Sequence[float], t_range: Range
    ) -> None:
        self.grid, self.t_range = grid, t_range
        self._operators = Operators(grid, viscosity, stream)
        self._poisson = PoissonSolver(grid)
        self._bodies = [ImmersedBody(body, grid, np.array(stream), t_range) for body in bodies]
        self._diffusion_rate = 8 * viscosity / grid.spacing**2
        self._compiled = compiled(self._march)
        # About the smallest fraction of an error in the pressure on a body that one step removes.
        self._coupling = 0.6 * grid.spacing / max((body.length for body in bodies), default=grid.spacing)
        # The pressure's lag of one step errs by (2π frequency dt)² / coupling, here held to 1%.
        frequency = max((body.fastest_frequency(*t_range) for body in bodies), default=0.0)
        self._longest_step = 1 / max(20 * np.pi * frequency / math.sqrt(self._coupling), 20 / np.ptp(t_range))

    def steps(self, initial: Sequence[Array] | None = None) -> Iterator[Step]:
        """Marches from the stream, plus an `initial` (u, v) on the grid's nodes, to just past the end."""
        start, end = self.t_range
        zero = tf.zeros(self.grid.shape)
        velocity = [with_halo(tf.cast(field, tf.float32)) for field in initial or (zero, zero)]
        state = State(velocity, with_halo(zero), [[zero, zero], [zero, zero]])
        # An impulsive start: no time passes, and the flow becomes the potential flow round the bodies.
        for _ in range(STARTING_IMPULSES):
            started, rate, _ = self._run(state, [np.array([1, 0, 0, 0])], np.array([start]), settle=True)
            state = state._replace(velocity=started.velocity)
        first_step = self._stable_step(rate)
        dt, times, rise = first_step * FIRST_STEP, [start], 0.0
        while np.mean(times[-2:]) < end:
            settle, weights, before = len(times) <= SETTLED_STEPS, list[Array](), rate
            while len(weights) < (1 if settle else BATCH) and np.mean(times[-2:]) < end:
                # A flow that was speeding up is taken to go on doing so.
                dt = min(dt * STEP_GROWTH, self._stable_step(rate + len(weights) * rise))
                weights.append(_adams_bashforth(times[:-4:-1], dt))
                times.append(times[-1] + dt)
            edges = np.array(times[-len(weights) - 1 :])
            state, rate, (impulses, *fields) = self._run(state, weights, edges[1:], settle)
            rise = max(rate - before, 0) / len(weights)
            if not np.isfinite(rate + impulses.sum()) or self._stable_step(rate) < first_step / RUNAWAY:
                remedy = "check that the bodies move smoothly, or raise simulation.resolution"
                raise WakelensError(f"the simulation diverged at t = {format_time(times[-1])}; {remedy}")
            middles, forces = (edges[:-1] + edges[1:]) / 2, self._forces(edges, impulses)
            yield from map(Step, edges[1:], middles, zip(*fields, strict=True), forces)

    @computing()
    def _run(
        self, state: State, weights: list[Array], times: Array, settle: bool
    ) -> tuple[State, float, list[Array]]:
        """Takes the steps that end at `times`. Gives the crossing rate, and each step's impulses, u, v and p.

        A step with no earlier pressure to go by must `settle`: it is repeated until it has found its own.
        """
        counts = np.array([len(times), math.ceil(10 / math.sqrt(self._coupling)) if settle else 1], np.int32)
        # Arrays of one shape need one compilation.
        walls = [body.wall_at(np.resize(times, BATCH)) for body in self._bodies]
        padded = np.resize(weights, (BATCH, 4)).astype(np.float32)
        state, rate, kept = self._compiled(state, counts, padded, walls)
        return state, float(rate), [np.asarray(rows)[: len(times)] for rows in kept]

    def _march(self, state: State, counts: tf.Tensor, weights: tf.Tensor, walls: list[tf.Tensor]) -> Any:
        """`counts` are those of the steps, and of the attempts at them."""
        momentum = (1 - math.sqrt(self._coupling)) / (1 + math.sqrt(self._coupling))

        def step(index: tf.Tensor, state: State, kept: list[tf.TensorArray]) -> Any:
            state, impulses = self._advance(state, weights[index], [wall[index] for wall in walls])
            rows = impulses, *map(shifted, (*state.velocity, state.pressure))
            return index + 1, state, [array.write(index, row) for array, row in zip(kept, rows, strict=True)]

        def attempt(number: tf.Tensor, start: State, last: State, kept: list[tf.TensorArray]) -> Any:
            _, end, kept = tf.while_loop(lambda index, *_: index < counts[0], step, (0, start, kept))
            guess = end.pressure + momentum * (end.pressure - last.pressure)
            return number + 1, start._replace(pressure=guess), end, kept

        shapes = [(2, len(walls)), *3 * [self.grid.shape]]
        kept = [tf.TensorArray(tf.float32, BATCH, element_shape=shape) for shape in shapes]
        *_, state, kept = tf.while_loop(
            lambda number, *_: number < counts[1], attempt, (0, state, state, kept)
        )
        return state, self._operators.crossing_rate(state.velocity), [array.stack() for array in kept]

    def _advance(self, state: State, weights: tf.Tensor, walls: list[tf.Tensor]) -> tuple[State, tf.Tensor]:
        """Takes one step. The impulses (2, bodies) are on the fluid."""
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
        state = State(velocity, pressure, [tendency, state.tendencies[0]])
        return state, tf.reshape(impulses, (2, len(walls)))

    def _stable_step(self, crossing_rate: float) -> float:
        """The step follows from the scheme's eigenvalues for the shortest and the fastest-turning wave."""
        damping = (self._diffusion_rate + 0.67 * crossing_rate) / DAMPING_LIMIT
        oscillation = (0.4 * self._diffusion_rate + 1.37 * crossing_rate) / OSCILLATION_LIMIT
        return min(1 / max(damping, oscillation), self._longest_step)

    def _forces(self, t: Array, impulses: Array) -> Array:
        """The forces (steps, bodies, 2) between the times `t`."""
        gained = -impulses.astype(float).swapaxes(1, 2) * self.grid.spacing**2
        # The forcing also accelerates the fluid that fills each body, which is no load on it.
        for index, body in enumerate(immersed.body for immersed in self._bodies):
            gained[:, index] += body.area * np.diff(body.velocity(t, body.to_world(t, body.centroid)), axis=0)
        return gained / np.diff(t)[:, None, None]


def _adams_bashforth(times: list[float], dt: float) -> Array:
    """Gives dt, then the weights of the tendencies at `times` (latest first) over the step."""
    nodes = (np.array(times) - times[0]) / dt
    weights = np.linalg.solve(np.vander(nodes, increasing=True).T, 1 / np.arange(1, len(times) + 1))
    return dt * np.array([1, *weights, 0, 0][:4])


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

    def wall_at(self, t: Array) -> Array:
        """Gives (times, 4, markers): x and y in cells from the block's corner, and u, v less the stream."""
        position = self.body.to_world(t[:, None], self.markers)
        velocity = self.body.velocity(t[:, None], position) - self.stream
        rows = np.concatenate([(position - self._origin) / self.spacing, velocity], axis=-1)
        return rows.swapaxes(1, 2).astype(np.float32)

    def correction(self, predicted: tf.Tensor, component: int, wall: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """What to add to one velocity component, and its sum over the cells."""
        (left, right), (bottom, top) = np.array(self._cells).tolist()
        (columns, in_x), (rows, in_y) = (_kernel(wall[d], on_faces=d == component) for d in (0, 1))
        shape = (top - bottom, right - left)
        nodes = stored(tf.reshape(rows[:, None] * shape[1] + columns, [-1]))
        shares = stored(tf.reshape(in_y[:, None] * in_x, (-1, len(self.markers))))

        def spread(values: tf.Tensor) -> tf.Tensor:
            return tf.math.unsorted_segment_sum(tf.reshape(shares * values, [-1]), nodes, math.prod(shape))

        def at_markers(block: tf.Tensor) -> tf.Tensor:
            return sum(tf.unstack(shares * tf.reshape(stored(tf.gather(block, nodes)), shares.shape)))

        slip = wall[2 + component] - at_markers(tf.reshape(predicted[bottom:top, left:right], [-1]))
        # Dividing by the kernels' overlap keeps the passes stable where markers crowd, as at a sharp edge.
        weight = 1 / at_markers(spread(1.0))
        impulse = weight * slip
        for _ in range(FORCING_PASSES - 1):
            impulse += weight * (slip - at_markers(spread(impulse)))
        margins = [[bottom, self._shape[0] - top], [left, self._shape[1] - right]]
        return tf.pad(tf.reshape(spread(impulse), shape), margins), tf.reduce_sum(impulse)


def _kernel(position: tf.Tensor, on_faces: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """Nodes and B-spline weights (4 or 3, markers): cubic along a velocity component and quadratic across it.

    With this pair, a pressure jump across the wall spreads to an exact discrete gradient and drives
    no spurious flow.
    """
    nodes = tf.floor(position) + np.arange(-1, 3 if on_faces else 2, dtype=np.float32)[:, None]
    distance = tf.abs(position - nodes - (0.0 if on_faces else 0.5))
    if on_faces:
        outer, inner = tf.nn.relu(2 - distance), tf.nn.relu(1 - distance)
        weights = (outer * outer * outer - 4 * inner * inner * inner) / 6
    else:
        weights = (tf.square(tf.nn.relu(1.5 - distance)) - 3 * tf.square(tf.nn.relu(0.5 - distance))) / 2
    return tf.cast(nodes, tf.int32), weights


def _markers(body: Body, spacing: float) -> Array:
    """Markers lie about a cell apart and are drawn inwards, but never past the middle of a thin part."""
    perimeter = body.outline(1024).lengths.sum()
    outline = body.outline(2 * math.ceil(perimeter / spacing / 2))
    depths = np.linspace(0.0, RETRACTION * spacing, 10)
    candidates = outline.points - depths[:, None, None] * outline.normals
    deepest = body.signed_distance(0.0, body.to_world(0.0, candidates)).argmin(axis=0)
    return candidates[deepest, np.arange(len(deepest))]
