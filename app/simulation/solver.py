"""The time stepper: Adams-Bashforth prediction, direct forcing, and a pressure projection."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import WakelensError
from ..geometry import Body
from ..runtime import computing, tf
from ..wording import format_time
from .forcing import ImmersedBody
from .grid import Grid
from .operators import HALO, Operators, shifted, with_halo
from .poisson import PoissonSolver

# Inside the stability region of third-order Adams-Bashforth, along its real and imaginary axes.
DAMPING_LIMIT, OSCILLATION_LIMIT = 0.52, 0.65
STEP_GROWTH = 1.02
FIRST_STEP = 0.25  # of the stable one
STARTING_IMPULSES = 3
SETTLED_STEPS = 3
# A flow that needs steps this much shorter than at the start is blowing up.
RUNAWAY = 100.0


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
        self,
        grid: Grid,
        bodies: Sequence[Body],
        viscosity: float,
        stream: Sequence[float],
        t_range: tuple[float, float],
    ) -> None:
        self.grid, self.t_range = grid, t_range
        self._operators = Operators(grid, viscosity, stream)
        self._poisson = PoissonSolver(grid)
        self._bodies = [ImmersedBody(body, grid, np.array(stream), t_range) for body in bodies]
        self._diffusion_rate = 8 * viscosity / grid.spacing**2
        self._compiled = tf.function(self._advance, jit_compile=True, autograph=False)
        # About the smallest fraction of an error in the pressure on a body that one step removes.
        self._coupling = 0.6 * grid.spacing / max((body.length for body in bodies), default=grid.spacing)
        # The pressure's lag of one step errs by (2 pi pace dt)^2 / coupling, here held to 1%.
        pace = max((body.fastest_frequency(*t_range) for body in bodies), default=0.0)
        self._longest_step = 1 / max(20 * np.pi * pace / math.sqrt(self._coupling), 20 / np.ptp(t_range))

    def steps(self, initial: Sequence[Array] | None = None) -> Iterator[Step]:
        """March from the stream, plus an `initial` (u, v) on the grid's nodes, to just past the end."""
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
                raise WakelensError(
                    f"the simulation diverged at t = {format_time(t)}; check that the bodies move smoothly, "
                    "or raise simulation.resolution"
                )
            # The forcing also accelerates the fluid that fills each body, which is no load on it.
            before, momentum = momentum, self._inner_momentum(t)
            impulses = summary[1:].reshape(-1, 2) * self.grid.spacing**2
            yield Step(t, middle, state, (momentum - before - impulses) / dt)

    def _advance(self, state: State, weights: tf.Tensor, walls: list[tf.Tensor]) -> tuple[State, tf.Tensor]:
        """One step; the summary is the crossing rate, then each body's impulse on the fluid."""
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
        """From the scheme's eigenvalues for the shortest wave and for the fastest-turning one."""
        damping = (self._diffusion_rate + 0.67 * crossing_rate) / DAMPING_LIMIT
        oscillation = (0.4 * self._diffusion_rate + 1.37 * crossing_rate) / OSCILLATION_LIMIT
        return min(1 / max(damping, oscillation), self._longest_step)

    def _inner_momentum(self, t: float) -> Array:
        bodies = [immersed.body for immersed in self._bodies]
        momenta = [body.area * body.velocity(t, body.to_world(t, body.centroid)) for body in bodies]
        return np.reshape(momenta, (-1, 2))


def _adams_bashforth(times: list[float], dt: float) -> Array:
    """dt, then the weights of the tendencies at `times` (latest first) that integrate over the step."""
    nodes = (np.array(times) - times[0]) / dt
    weights = np.linalg.solve(np.vander(nodes, increasing=True).T, 1 / np.arange(1, len(times) + 1))
    return (dt * np.array([1, *weights, 0, 0][:4])).astype(np.float32)
