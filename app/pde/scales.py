"""The sizes that bring a problem's solution and residuals to order one, whatever its units."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..physics.fields import Fields, Residual
from ..schema import unknown_name
from .problem import COORDINATES, QUANTITIES, Problem, evaluate

PROBES = 512


class Scales(NamedTuple):
    """u is about `offset` ± `size`. Errors of that size give residuals near `equation` and `conditions`."""

    offset: float
    size: float
    equation: float
    conditions: tuple[float, ...]


def scales_of(problem: Problem) -> Scales:
    """Found from the problem's statement alone, by calling its residuals on made-up fields."""
    inside = np.random.default_rng(0).uniform(problem.low, problem.high, (PROBES, 2))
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
            flat, varied = (
                call_on(problem, residual, made_up_fields(problem, points, offset, amount))
                for amount in (0.0, size)
            )
            misfits.append(_typical(flat - values))
            responses.append(_typical(varied - flat))
            if flat.shape != (PROBES,) or not responses[-1] > 0:
                raise InputError(
                    f"problem '{problem.name}': the {title} must give one column that depends on u"
                )
        return np.array(misfits), np.array(responses)

    size = (high - low) / 2
    if size <= 1e-12 * abs(offset):  # a source or a flux drives the solution
        size = np.max(np.divide(*probe(1.0))) or 1.0
    equation, *conditions = probe(size)[1].tolist()
    return Scales(float(offset), float(size), equation, tuple(conditions))


def made_up_fields(problem: Problem, points: Array, offset: float, size: float) -> dict[str, Array]:
    """u is `offset` ± `size`, and its derivatives are those of such a change across the domain."""
    columns = dict(zip(COORDINATES, points.T, strict=True))
    unit = dict(zip(COORDINATES, (problem.high - problem.low) / 2, strict=True))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(QUANTITIES), len(points)))
    for name, sign in zip(QUANTITIES, signs, strict=True):
        columns[name] = size * sign / np.prod([unit[axis] for axis in name[2:]])
    columns["u"] += offset
    return columns


def call_on(problem: Problem, residual: Residual, columns: dict[str, Array]) -> Array:
    def lookup(name: str) -> Array:
        if name not in columns:
            raise InputError(f"problem '{problem.name}': {unknown_name('quantity', name, columns)}")
        return columns[name]

    with np.errstate(all="ignore"):
        return np.asarray(residual(Fields(lookup)), float)


def _typical(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(np.sqrt(np.mean(finite**2))) if len(finite) else 0.0
