"""Refuses a problem whose conditions leave its solution open, since a network would fit any one of many."""

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..physics.fields import Residual
from .problem import QUANTITIES, Problem, evaluate
from .scales import PROBES, Scales, call_on, made_up_fields

INWARD = {"left": 1.0, "right": -1.0}


def check_conditions(problem: Problem, scales: Scales) -> None:
    """An equation needs as many conditions as its order along each axis, but none at an outflow end."""
    in_time, in_space = (_order(problem, scales, problem.equation, axis) for axis in "tx")
    start = f"problem '{problem.name}' has no single solution: its equation is of order"
    if (given := _count(problem, "initial")) < in_time:
        raise InputError(f"{start} {in_time} in t, so it needs {in_time} 'initial' condition(s), not {given}")
    if in_time == 2 and not any(
        _order(problem, scales, condition.measure, "t") for condition in problem.conditions_on("initial")
    ):
        raise InputError(f"{start} 2 in t, so it needs an 'initial' condition on u_t")
    # Diffusion, waves and advection take each condition at a certain end. Other equations take any end.
    if in_time and (in_space == 2 or set(_derivatives(problem, scales, problem.equation)) == {"u_t", "u_x"}):
        if ends := [end for end in INWARD if not _count(problem, end) and _is_open(problem, scales, end)]:
            raise InputError(
                f"{start} {in_space} in x, and needs a condition on the {' and the '.join(ends)}"
            )
    elif (given := _count(problem, "left") + _count(problem, "right")) < in_space:
        raise InputError(
            f"{start} {in_space} in x, so it needs {in_space} 'left' or 'right' condition(s), not {given}"
        )


def _count(problem: Problem, edge: str) -> int:
    """Two conditions on the same quantity count as one."""
    quantities = [condition.quantity for condition in problem.conditions_on(edge)]
    return sum(quantity not in quantities[:index] for index, quantity in enumerate(quantities))


def _order(problem: Problem, scales: Scales, residual: Residual, axis: str) -> int:
    return max((name.count(axis) for name in _derivatives(problem, scales, residual)), default=0)


def _derivatives(problem: Problem, scales: Scales, residual: Residual) -> list[str]:
    """The derivatives that change the residual. One with a zero coefficient does not."""
    inside = np.random.default_rng(0).uniform(problem.low, problem.high, (PROBES, 2))
    columns = made_up_fields(problem, inside, scales.offset, scales.size)
    return [name for name in QUANTITIES[1:] if _response(problem, residual, columns, name).any()]


def _is_open(problem: Problem, scales: Scales, end: str) -> bool:
    """Whether what lies beyond `end` reaches the solution, by diffusion, by waves or with an inflow."""
    points = problem.edge_points(end, PROBES)
    columns = made_up_fields(problem, points, scales.offset, scales.size)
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
        change = call_on(problem, residual, raised) - call_on(problem, residual, columns)
    return np.where(np.isfinite(change), change, 0.0)
