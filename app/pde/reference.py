"""Reference solutions of 1-D problems: high-order differences in x, and a stiff integrator in t."""

import warnings
from collections.abc import Callable
from math import factorial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.integrate import ODEintWarning, odeint

from ..arrays import Array
from ..errors import WakelensError
from ..physics.fields import Fields, Residual
from .problem import Problem, evaluate
from .scales import scales_of

TOLERANCE = 1e-7
STENCIL = 9
MOST_CELLS = 12_800
MOST_TIME_STEPS = 20_000
TIME_TOLERANCE = 1e-11
# Halving the cells cuts the error 256-fold where the solution is smooth, but only about this much
# beside a corner at which the initial and boundary values disagree.
LEAST_GAIN = 4


class NoReference(WakelensError):
    """The reference solver cannot solve this problem, for the reason in the message."""


class Reference(NamedTuple):
    u: Array  # (times, positions)
    error: float  # an estimate of the largest error, over the largest |u|


def reference_solution(problem: Problem, times: int, positions: int) -> Reference:
    """Gives u on an even grid: the closed form if there is one, or else refined to within `TOLERANCE`."""
    if problem.exact is not None:
        return Reference(evaluate(problem.exact, *problem.grid(times, positions).T).reshape(times, -1), 0.0)
    refinement, coarse = 1, None
    while True:
        last = 2 * refinement * (positions - 1) > MOST_CELLS
        fine = march(problem, times, refinement * (positions - 1))[:, ::refinement]
        if coarse is not None:
            error = np.abs(fine - coarse).max() / (np.abs(fine).max() or 1) / (LEAST_GAIN - 1)
            failures = sum(not np.isfinite(u).all() for u in (coarse, fine))
            if failures == 2 or (failures and last):
                raise NoReference("the time integration failed; the solution may be unbounded")
            if error <= TOLERANCE or last:
                return Reference(fine, float(error))
        refinement, coarse = 2 * refinement, fine


def march(problem: Problem, times: int, cells: int) -> Array:
    """Gives u at evenly spaced times on the `cells + 1` nodes of one grid, or NaN if integration fails."""
    if [len(problem.conditions_on(edge)) for edge in ("initial", "left", "right")] != [1, 1, 1]:
        raise NoReference("it takes one condition on each edge")
    (initial,) = problem.conditions_on("initial")
    if initial.quantity != "u":
        raise NoReference("it takes an initial condition on u")
    t, x = np.linspace(*problem.t, times), np.linspace(*problem.x, cells + 1)
    slope, curvature = (difference_matrix(len(x), order) / (x[1] - x[0]) ** order for order in (1, 2))
    ends = _End(problem, "left", slope[[0]]), _End(problem, "right", slope[[-1]])

    def with_ends(inner: Array, time: float) -> Array:
        u = np.concatenate([[0.0], inner, [0.0]])
        u[0], u[-1] = (end.value(u, time) for end in ends)
        return u

    def equation_at(u: Array, time: float) -> Callable[[float], Array]:
        columns = {"t": np.full_like(x, time), "x": x, "u": u, "u_x": slope @ u, "u_xx": curvature @ u}
        return lambda rate: _call(problem.equation, columns | {"u_t": np.full_like(x, rate)})

    start = evaluate(initial.value, np.full_like(x, t[0]), x)
    size = scales_of(problem).size
    probe = size / (t[-1] - t[0])
    at_start = equation_at(start, t[0])
    _check_linear([at_start(n * probe) for n in range(3)], "an equation that is linear in u_t")

    def rate(inner: Array, time: float) -> Array:
        residual = equation_at(with_ends(inner, time), time)
        at_rest = residual(0)[1:-1]
        return probe * at_rest / (at_rest - residual(probe)[1:-1])

    band = {"ml": STENCIL - 2, "mu": STENCIL - 2}
    tolerances = {"rtol": TIME_TOLERANCE, "atol": TIME_TOLERANCE * size}
    longest = t[1] - t[0]  # a longer step could pass over a pulse at a boundary
    with warnings.catch_warnings(action="error", category=ODEintWarning), np.errstate(all="ignore"):
        try:
            inner = odeint(rate, start[1:-1], t, hmax=longest, mxstep=MOST_TIME_STEPS, **band, **tolerances)
        except ODEintWarning:
            return np.full((times, len(x)), np.nan)
    return np.array([start, *map(with_ends, inner[1:], t[1:])])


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
        (self.condition,) = problem.conditions_on(edge)
        node = 0 if edge == "left" else -1
        self.x, self.slope = np.full(3, float(problem.x[node])), slope_row.toarray()[0]
        self.trials = np.arange(3.0)
        self.trial_slopes = self.slope[node] * self.trials
        _check_linear(self._misfits(0.0, problem.t[1]), "boundary conditions that are linear in u and u_x")

    def _misfits(self, inner_slope: float, time: float) -> Array:
        t = np.full(3, float(time))
        columns = {"t": t, "x": self.x, "u": self.trials, "u_x": inner_slope + self.trial_slopes}
        return _call(self.condition.measure, columns) - evaluate(self.condition.value, t, self.x)

    def value(self, u: Array, time: float) -> float:
        """`u` holds zero at this end."""
        at_zero, at_one, _ = self._misfits(self.slope @ u, time)
        return at_zero / (at_zero - at_one)


def _call(residual: Residual, columns: dict[str, Array]) -> Array:
    try:
        return np.asarray(residual(Fields.of(columns)))
    except KeyError as name:
        raise NoReference(f"it cannot supply {name} there") from None


def _check_linear(values: list[Array] | Array, need: str) -> None:
    at_zero, at_one, at_two = values
    step = at_one - at_zero
    if np.ndim(step) > 1 or not np.all(np.abs(at_two - at_one - step) < 1e-6 * np.abs(step)):
        raise NoReference(f"it takes {need}")
