"""The scales that bring a problem's fields and residuals to order one, whatever the units.

They come from its statement alone, by calling its residuals on made-up fields.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..physics.fields import Fields, Tensor
from ..schema import unknown_name
from .problem import Condition, Problem

PROBES = 512
NEGLIGIBLE = 0.03
PROFILE_NODES = 101
Columns = dict[str, Array]


class Scales(NamedTuple):
    """A field is about its offset ± its size. Errors of that size give residuals near the other figures."""

    offsets: dict[str, float]
    sizes: dict[str, float]
    equations: tuple[float, ...]
    conditions: tuple[float, ...]


class Statement(NamedTuple):
    """An equation or a condition: `residual` should equal `target` at points such as these."""

    title: str
    residual: Callable[[Fields], Tensor]
    points: Array
    target: Array | float = 0.0


def inside_points(problem: Problem) -> Array:
    domain = problem.domain
    return np.random.default_rng(0).uniform(domain.low, domain.high, (PROBES, len(domain.low)))


def edge_probes(problem: Problem, edge: str) -> Array:
    """An edge that is a single point is repeated, so that it meets many made-up fields."""
    points = problem.edge_points(edge, PROBES)
    return points if len(points) > 1 else points.repeat(PROBES, axis=0)


def equations_of(problem: Problem) -> list[Statement]:
    def residual(index: int, f: Fields) -> Tensor:
        return problem.residuals(f)[index]

    points, ones = inside_points(problem), dict.fromkeys(problem.fields, 1.0)
    with np.errstate(all="ignore"):
        count = len(problem.residuals(fields_of(problem, made_up(problem, points, ones, ones))))
    titles = ["the equation"] if count == 1 else [f"equation {index + 1}" for index in range(count)]
    return [Statement(title, partial(residual, index), points) for index, title in enumerate(titles)]


def statement_of(problem: Problem, condition: Condition) -> Statement:
    points = edge_probes(problem, condition.edge)
    target = problem.evaluate(condition.value, points)
    return Statement(f"the {condition.edge} condition", condition.measure, points, target)


def scales_of(problem: Problem) -> Scales:
    equations = equations_of(problem)
    conditions = [statement_of(problem, condition) for condition in problem.conditions]
    statements, offsets, sizes = [*equations, *conditions], {}, {}
    for name in problem.fields:
        stated = [s.target for c, s in zip(problem.conditions, conditions, strict=True) if c.quantity == name]
        if problem.measured and name in problem.measured.values:
            stated.append(problem.measured.values[name])
        values = np.hstack(stated or [0.0])
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        offsets[name] = (low + high) / 2
        sizes[name] = (high - low) / 2 if high - low > 2e-12 * abs(offsets[name]) else 0.0

    def probe(statement: Statement, sizes: Mapping[str, float]) -> Array:
        values = call_on(problem, statement, made_up(problem, statement.points, offsets, sizes))
        return values - statement.target

    def needs(name: str, statements: list[Statement]) -> list[float]:
        """The sizes with which this field makes up for sources, fluxes and other fields in each statement."""
        found = []
        for statement in statements:
            without = probe(statement, sizes | {name: 0.0})
            if response := _typical(probe(statement, sizes | {name: 1.0}) - without):
                found.append(_typical(without) / response)
        return found or [0.0]

    if len(sizes) > 1:  # the values on an edge may be the mere tail of a field
        sizes |= {name: 0.0 for name in sizes if sizes[name] < NEGLIGIBLE * min(needs(name, equations))}
    for _ in problem.fields:  # each round reaches one field further along a chain of equations
        sizes |= {name: max(needs(name, statements)) for name, size in sizes.items() if not size}
    sizes = {name: size or 1.0 for name, size in sizes.items()}

    flat = dict.fromkeys(sizes, 0.0)
    responses = [_typical(probe(statement, sizes) - probe(statement, flat)) for statement in statements]
    for statement, response in zip(statements, responses, strict=True):
        if not response > 0:
            problem.refuse(f"{statement.title} must give one column that depends on {' or '.join(sizes)}")
    return Scales(offsets, sizes, tuple(responses[: len(equations)]), tuple(responses[len(equations) :]))


def units_of(problem: Problem) -> dict[str, float]:
    """The distance along each axis over which the fields change: half the domain, unless they start finer.

    That matters in a system alone, where the size of one field may follow from a derivative of another.
    """
    units = dict(zip(problem.space.coordinates, problem.domain.extent / 2, strict=True))
    initial = problem.conditions_on("initial") if len(problem.fields) > 1 else []
    for condition in initial:
        points = problem.edge_points("initial", PROFILE_NODES ** len(problem.space.axes))
        values = problem.evaluate(condition.value, points).reshape([PROFILE_NODES] * len(problem.space.axes))
        for index, axis in enumerate(problem.space.axes):
            step = problem.domain.extent[1 + index] / (PROFILE_NODES - 1)
            if curvature := _typical(np.diff(values, 2, index)) / step**2:
                units[axis] = min(units[axis], float(np.sqrt(np.ptp(values) / 2 / curvature)))
    return units


def made_up(
    problem: Problem, points: Array, offsets: Mapping[str, float], sizes: Mapping[str, float]
) -> Columns:
    """Each field is its offset ± its size, with the derivatives of such a change over `units_of`."""
    columns = dict(zip(problem.space.coordinates, points.T, strict=True))
    unit = units_of(problem)
    names = [name for name in problem.quantities if not name.endswith("_laplacian")]
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(names), len(points)))
    for name, sign in zip(names, signs, strict=True):
        field, _, suffix = name.partition("_")
        columns[name] = sizes[field] * sign / np.prod([unit[axis] for axis in suffix])
    for field, offset in offsets.items():
        columns[field] += offset
    # A guess of zero would hide whatever the unknown multiplies.
    return columns | {name: np.full(len(points), guess or 1.0) for name, guess in problem.unknowns.items()}


def fields_of(problem: Problem, columns: Columns) -> Fields:
    """What a residual sees of made-up columns. A name that they lack is the user's mistake."""

    class Complete(dict[str, Array]):
        def __missing__(self, name: str) -> Array:
            field, _, suffix = name.partition("_")
            if field in problem.fields and suffix == "laplacian":
                return np.sum([self[f"{field}_{axis * 2}"] for axis in problem.space.axes], axis=0)
            if field in problem.fields and len(suffix) > 2 and set(suffix) <= set(problem.variables):
                remedy = (
                    f"add a field v with the equation f.v - f.{field}_{suffix[:2]}, and differentiate that"
                )
                problem.refuse(f"derivatives go to second order, so for '{name}' {remedy}")
            raise InputError(f"problem '{problem.name}': {unknown_name('quantity', name, self)}")

    return Fields.of(Complete(columns))


def call_on(problem: Problem, statement: Statement, columns: Columns) -> Array:
    with np.errstate(all="ignore"):
        values = np.asarray(statement.residual(fields_of(problem, columns)))
    if values.shape != columns["x"].shape or np.iscomplexobj(values):
        problem.refuse(f"{statement.title} must give one column of real numbers that depends on the fields")
    return values.astype(float)


def _typical(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(np.sqrt(np.mean(finite**2))) if len(finite) else 0.0
