"""Reference solutions in one space dimension: high-order derivatives in x, and a stiff integrator in t."""

import warnings
from math import factorial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.integrate import ODEintWarning, odeint

from ..arrays import Array
from ..errors import WakelensError
from ..physics.fields import Fields, Residual
from .problem import Problem
from .scales import Columns, scales_of

TOLERANCE = 1e-7
STENCIL = 9
MOST_CELLS = 12_800
FEWEST_WAVES, MOST_WAVES = 64, 2048  # nodes along a periodic axis
AFFORDABLE = 2e6  # evaluations times nodes on a periodic grid, beyond which the next would take too long
MOST_TIME_STEPS = 20_000
# Halving the cells cuts the error 256-fold where the solution is smooth, but only about this much
# beside a corner at which the initial and boundary values disagree.
LEAST_GAIN = 4


class NoReference(WakelensError):
    """The reference solver cannot solve this problem, for the reason in the message."""


class Reference(NamedTuple):
    fields: dict[str, Array]  # on the grid, with an axis for each variable
    error: float  # an estimate of the largest error, over the largest value


def reference_solution(problem: Problem, *counts: int) -> Reference:
    """The fields on an even grid: the closed form if there is one, or else refined to within `TOLERANCE`."""
    if exact := problem.exact_at(problem.grid(*counts)):
        return Reference({name: values.reshape(counts) for name, values in exact.items()}, 0.0)
    if problem.variables != ("t", "x") or "t" in problem.periodic or problem.unknowns or problem.measured:
        raise NoReference("it takes an initial-value problem in t and x, without unknowns or data")
    times, positions = counts
    line: Line = Loop(problem, FEWEST_WAVES) if problem.periodic else Segment(problem, positions - 1)
    coarse = march(line, times)
    while True:
        line = type(line)(problem, 2 * line.cells)
        fine = march(line, times)
        error = line.error(fine, coarse) / (np.abs(fine).max() or 1)
        failures = sum(not np.isfinite(u).all() for u in (coarse, fine))
        if failures == 2 or (line.is_finest and not np.isfinite(error)):
            raise NoReference("the time integration failed; the solution may be unbounded")
        if error <= TOLERANCE or line.is_finest:
            fields = line.resampled(fine, positions).swapaxes(0, 1)
            return Reference(dict(zip(problem.fields, fields, strict=True)), float(error))
        coarse = fine


def march(line: "Line", times: int) -> Array:
    """Gives (times, fields, nodes) at evenly spaced times, or NaN if the integration fails."""
    problem, names = line.problem, line.problem.fields
    initial = {condition.quantity: condition.value for condition in problem.conditions_on("initial")}
    if set(initial) != set(names):
        raise NoReference(f"it takes one initial condition on {' and one on '.join(names)}, and no other")
    t = np.linspace(problem.domain.low[0], problem.domain.high[0], times)
    at_start = np.column_stack([np.full_like(line.x, t[0]), line.x])
    start = np.array([problem.evaluate(initial[name], at_start) for name in names])
    sizes = np.array(list(scales_of(problem).sizes.values()))
    probes = np.diag(sizes / (t[-1] - t[0]))

    def residuals(values: Array, time: float, trials: Array) -> Array:
        """The equations (trials, equations, nodes), with each row of `trials` as the rates of change."""
        columns = {"t": np.full_like(line.x, time), "x": line.x}
        for name, own, slope, curvature in zip(names, values, *line.derivatives(values), strict=True):
            columns |= {
                name: own,
                f"{name}_x": slope,
                f"{name}_xx": curvature,
                f"{name}_laplacian": curvature,
            }
        columns = {name: np.concatenate([column] * len(trials)) for name, column in columns.items()}
        columns |= {
            f"{name}_t": rates.repeat(len(line.x)) for name, rates in zip(names, trials.T, strict=True)
        }
        return _call(problem.residuals, columns).reshape(-1, len(trials), len(line.x)).swapaxes(0, 1)

    need = f"as many equations as fields, each linear in {' or '.join(f'{name}_t' for name in names)}"
    _check_linear(
        residuals(start, t[0], np.outer(range(3), np.sqrt(1 + np.arange(len(names))) @ probes)), need
    )
    trials = np.vstack([np.zeros(len(names)), probes])
    at_rest, *moving = residuals(start, t[0], trials)
    if (
        len(at_rest) != len(names)
        or (np.linalg.matrix_rank(((at_rest - moving) / np.ptp([at_rest, *moving], 0)).T) < len(names)).any()
    ):
        raise NoReference(f"it takes {need}")

    def rate(state: Array, time: float) -> Array:
        line.evaluations += 1
        at_rest, *moving = residuals(line.completed(state, time), time, trials)[..., line.free]
        return (np.linalg.solve((at_rest - moving).T, at_rest.T[..., None])[..., 0] @ probes).T.ravel()

    free = start[:, line.free]
    options = {"rtol": line.tolerance, "atol": line.tolerance * sizes.repeat(free.shape[1]), **line.band}
    longest = t[1] - t[0]  # a longer step could pass over a pulse at a boundary
    with warnings.catch_warnings(action="error", category=ODEintWarning), np.errstate(all="ignore"):
        try:
            states = odeint(rate, free.ravel(), t, hmax=longest, mxstep=MOST_TIME_STEPS, **options)
        except (ODEintWarning, np.linalg.LinAlgError):
            return np.full((times, *start.shape), np.nan)
    return np.array([start, *map(line.completed, states[1:], t[1:])])


class Segment:
    """The nodes of a line with two ends, whose values follow from their conditions."""

    free = slice(1, -1)
    tolerance = 1e-11  # of a time step

    def __init__(self, problem: Problem, cells: int) -> None:
        counts = [len(problem.conditions_on(edge)) for edge in ("initial", "left", "right")]
        if counts != [1, 1, 1] or len(problem.fields) > 1:
            raise NoReference("unless x is periodic, it takes one field, and one condition on each edge")
        self.problem, self.cells, self.evaluations = problem, cells, 0
        self.x = np.linspace(problem.domain.low[1], problem.domain.high[1], cells + 1)
        self.matrices = [difference_matrix(cells + 1, n) / (self.x[1] - self.x[0]) ** n for n in (1, 2)]
        self.ends = (
            _End(problem, "left", self.matrices[0][[0]]),
            _End(problem, "right", self.matrices[0][[-1]]),
        )
        self.band = {"ml": STENCIL - 2, "mu": STENCIL - 2}

    @property
    def is_finest(self) -> bool:
        return 2 * self.cells > MOST_CELLS

    def completed(self, state: Array, time: float) -> Array:
        u = np.concatenate([[0.0], state, [0.0]])
        u[0], u[-1] = (end.value(u, time) for end in self.ends)
        return u[None]

    def derivatives(self, values: Array) -> list[Array]:
        return [(matrix @ values[0])[None] for matrix in self.matrices]

    def error(self, fine: Array, coarse: Array) -> float:
        return float(np.abs(fine[..., ::2] - coarse).max()) / (LEAST_GAIN - 1)

    def resampled(self, values: Array, positions: int) -> Array:
        return values[..., :: self.cells // (positions - 1)]


class Loop:
    """The nodes of a periodic line, on which a field is a Fourier series."""

    free = slice(None)
    tolerance = 1e-9  # fast, faint waves would otherwise make the steps tiny

    def __init__(self, problem: Problem, cells: int) -> None:
        self.problem, self.cells, self.evaluations = problem, cells, 0
        self.x = np.linspace(problem.domain.low[1], problem.domain.high[1], cells, endpoint=False)
        self.wavenumbers = 2 * np.pi * np.fft.rfftfreq(cells, self.x[1] - self.x[0])
        self.band: dict[str, int] = {}

    @property
    def is_finest(self) -> bool:
        return 2 * self.cells > MOST_WAVES or self.evaluations * self.cells > AFFORDABLE

    def completed(self, state: Array, time: float) -> Array:
        return state.reshape(-1, self.cells)

    def derivatives(self, values: Array) -> list[Array]:
        waves = np.fft.rfft(values)
        return [np.fft.irfft(waves * (1j * self.wavenumbers) ** order) for order in (1, 2)]

    def error(self, fine: Array, coarse: Array) -> float:
        """The shortest quarter of the waves stands for those that are left out."""
        return float(np.abs(np.fft.rfft(fine)[..., -self.cells // 8 :]).sum(axis=-1).max()) * 2 / self.cells

    def resampled(self, values: Array, positions: int) -> Array:
        waves = np.fft.rfft(values) / self.cells
        waves[..., 1:-1] *= 2  # each stands for its mirror image too
        phases = np.outer(self.wavenumbers, np.linspace(0, self.problem.domain.extent[1], positions))
        return (waves @ np.exp(1j * phases)).real


Line = Segment | Loop


def difference_matrix(nodes: int, order: int) -> sparse.csr_array:
    """The derivative of that order on nodes one unit apart, from the nearest `STENCIL` of them."""
    stencil = np.arange(STENCIL)
    weights = np.empty((STENCIL, STENCIL))
    for centre, node in np.ndindex(weights.shape):
        others = np.delete(stencil, node)
        lagrange = np.poly(others - centre) / np.prod(node - others)
        weights[centre, node] = factorial(order) * lagrange[-1 - order]
    first = (np.arange(nodes) - STENCIL // 2).clip(0, nodes - STENCIL)
    columns, row_starts = first[:, None] + stencil, STENCIL * np.arange(nodes + 1)
    return sparse.csr_array((weights[np.arange(nodes) - first].ravel(), columns.ravel(), row_starts))


class _End:
    """Gives the value at one end that meets its condition."""

    def __init__(self, problem: Problem, edge: str, slope_row: sparse.csr_array) -> None:
        self.problem, (self.condition,) = problem, problem.conditions_on(edge)
        self.x, self.slope = problem.edge_points(edge, 3)[:, 1], slope_row.toarray()[0]
        self.trials = np.arange(3.0)
        self.trial_slopes = self.slope[0 if edge == "left" else -1] * self.trials
        need = "boundary conditions that are linear in {0} and {0}_x".format(*problem.fields)
        _check_linear(self._misfits(0.0, problem.domain.high[0]), need)

    def _misfits(self, inner_slope: float, time: float) -> Array:
        t, (name,), value = np.full(3, float(time)), self.problem.fields, self.condition.value
        columns = {"t": t, "x": self.x, name: self.trials, f"{name}_x": inner_slope + self.trial_slopes}
        return _call(self.condition.measure, columns) - (value(t, self.x) if callable(value) else value)

    def value(self, u: Array, time: float) -> float:
        """`u` holds zero at this end."""
        at_zero, at_one, _ = self._misfits(self.slope @ u, time)
        return at_zero / (at_zero - at_one)


def _call(residual: Residual, columns: Columns) -> Array:
    try:
        return np.asarray(residual(Fields.of(columns)))
    except KeyError as name:
        raise NoReference(f"it cannot supply {name} there") from None


def _check_linear(values: Array, need: str) -> None:
    at_zero, at_one, at_two = values
    step = at_one - at_zero
    if not np.all(np.abs(at_two - at_one - step) < 1e-6 * np.abs(step)):
        raise NoReference(f"it takes {need}")
