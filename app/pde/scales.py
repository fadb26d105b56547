"""What a problem's statement alone tells: its scales, and whether it has a single solution.

Both are found by calling its residuals on made-up fields. The scales bring the solution and the residuals
to order one, whatever the units. An open problem is refused, since a network would fit any one of many.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..physics.fields import Fields, Residual
from ..schema import unknown_name
from .problem import COORDINATES, QUANTITIES, Problem, evaluate

PROBES = 512
INWARD = {"left": 1.0, "right": -1.0}


class Scales(NamedTuple):
    """u is about `offset` ± `size`. Errors of that size give residuals near `equation` and `conditions`."""

    offset: float
    size: float
    equation: float
    conditions: tuple[float, ...]


def scales_of(problem: Problem) -> Scales:
    inside = np.random.default_rng(0).uniform(problem.domain.low, problem.domain.high, (PROBES, 2))
    statements = [("equation", problem.equation, inside, np.zeros(PROBES))]
    prescribed = []
    for condition in problem.conditions:
        points = problem.edge_points(condition.edge, PROBES)
        values = evaluate(condition.value, *points.T)
        statements.append((f"{condition.edge} condition", condition.measure, points, values))
        if condition.quantity == "u":
            prescribed += [values.min(), values.max()]
    low, high = min(prescribed, default=0.0), max(prescribed, default=0.0)
    offset = (low + high) / 2

    def probe(size: float) -> tuple[Array, Array]:
        """For each statement, its misfit when u is constant, and its response to changes of `size`."""
        misfits, responses = [], []
        for title, residual, points, values in statements:
            flat = _call_on(problem, residual, _made_up_fields(problem, points, offset, 0.0))
            varied = _call_on(problem, residual, _made_up_fields(problem, points, offset, size))
            misfits.append(_typical(flat - values))
            responses.append(_typical(varied - flat))
            if flat.shape != (PROBES,) or not responses[-1] > 0:
                fault = f"the {title} must give one column that depends on u"
                raise InputError(f"problem '{problem.name}': {fault}")
        return np.array(misfits), np.array(responses)

    size = (high - low) / 2
    if size <= 1e-12 * abs(offset):  # a source or a flux drives the solution
        size = np.max(np.divide(*probe(1.0))) or 1.0
    equation, *conditions = probe(size)[1].tolist()
    return Scales(float(offset), float(size), equation, tuple(conditions))


def _made_up_fields(problem: Problem, points: Array, offset: float, size: float) -> dict[str, Array]:
    """u is `offset` ± `size`, and its derivatives are those of such a change across the domain."""
    columns = dict(zip(COORDINATES, points.T, strict=True))
    unit = dict(zip(COORDINATES, problem.domain.extent / 2, strict=True))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(QUANTITIES), len(points)))
    for name, sign in zip(QUANTITIES, signs, strict=True):
        columns[name] = size * sign / np.prod([unit[axis] for axis in name[2:]])
    columns["u"] += offset
    return columns


def _call_on(problem: Problem, residual: Residual, columns: dict[str, Array]) -> Array:
    def lookup(name: str) -> Array:
        if name not in columns:
            raise InputError(f"problem '{problem.name}': {unknown_name('quantity', name, columns)}")
        return columns[name]

    with np.errstate(all="ignore"):
        return np.asarray(residual(Fields(lookup)), float)


def _typical(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(np.sqrt(np.mean(finite**2))) if len(finite) else 0.0


def check_conditions(problem: Problem, scales: Scales) -> None:
    """An equation needs as many conditions as its order along each axis, but none at an outflow end."""
    derivatives = _derivatives(problem, scales, problem.equation)
    in_time, in_space = (max((name.count(axis) for name in derivatives), default=0) for axis in "tx")
    start = f"problem '{problem.name}' has no single solution: its equation is of order"
    if (given := _count(problem, "initial")) < in_time:
        raise InputError(f"{start} {in_time} in t, so it needs {in_time} 'initial' condition(s), not {given}")
    initial = (_derivatives(problem, scales, each.measure) for each in problem.conditions_on("initial"))
    if in_time == 2 and not any("t" in name for names in initial for name in names):
        raise InputError(f"{start} 2 in t, so it needs an 'initial' condition on u_t")
    start += f" {in_space} in x,"
    # Diffusion, waves and advection take each condition at a certain end. Other equations take any end.
    if in_time and (in_space == 2 or set(derivatives) == {"u_t", "u_x"}):
        if ends := [end for end in INWARD if not _count(problem, end) and _is_open(problem, scales, end)]:
            raise InputError(f"{start} and needs a condition on the {' and the '.join(ends)}")
    elif (given := _count(problem, "left") + _count(problem, "right")) < in_space:
        raise InputError(f"{start} so it needs {in_space} 'left' or 'right' condition(s), not {given}")


def _count(problem: Problem, edge: str) -> int:
    """Two conditions on the same quantity count as one."""
    quantities = [condition.quantity for condition in problem.conditions_on(edge)]
    return sum(quantity not in quantities[:index] for index, quantity in enumerate(quantities))


def _derivatives(problem: Problem, scales: Scales, residual: Residual) -> list[str]:
    """The derivatives that change the residual. One with a zero coefficient does not."""
    inside = np.random.default_rng(0).uniform(problem.domain.low, problem.domain.high, (PROBES, 2))
    columns = _made_up_fields(problem, inside, scales.offset, scales.size)
    return [name for name in QUANTITIES[1:] if _response(problem, residual, columns, name).any()]


def _is_open(problem: Problem, scales: Scales, end: str) -> bool:
    """Whether what lies beyond `end` reaches the solution, by diffusion, by waves or with an inflow."""
    points = problem.edge_points(end, PROBES)
    columns = _made_up_fields(problem, points, scales.offset, scales.size)
    if _response(problem, problem.equation, columns, "u_xx").any():
        return True
    for condition in problem.conditions_on("initial"):
        if condition.quantity == "u":  # the speed of advection may depend on u
            columns["u"] = np.full(PROBES, evaluate(condition.value, *points[:1].T)[0])
    along_t, along_x = (_response(problem, problem.equation, columns, name) for name in ("u_t", "u_x"))
    return bool((INWARD[end] * along_t * along_x > 1e-9 * along_t**2).any())


def _response(problem: Problem, residual: Residual, columns: dict[str, Array], name: str) -> Array:
    """How much the residual rises with the column `name`."""
    raised = columns | {name: columns[name] + np.abs(columns[name]) / 2}
    with np.errstate(invalid="ignore"):
        change = _call_on(problem, residual, raised) - _call_on(problem, residual, columns)
    return np.where(np.isfinite(change), change, 0.0)
