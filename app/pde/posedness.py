"""Whether a problem has a single solution. An open one is refused, since a network would fit any of many."""

from collections.abc import Sequence
from itertools import product
from typing import NoReturn

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..arrays import Array
from ..errors import InputError
from .problem import EDGES, Problem
from .scales import (
    Columns,
    Statement,
    call_on,
    edge_probes,
    equations_of,
    inside_points,
    made_up,
    scales_of,
    statement_of,
)

ABSENT = -100  # the order of a field in an equation that does not hold it


class Posedness:
    """Finds what a problem's equations depend on, by raising one made-up column at a time."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.scales, self.equations = problem, scales_of(problem), equations_of(problem)
        self.inside = self._columns(inside_points(problem))
        conditions = [statement_of(problem, condition) for condition in problem.conditions]
        self.statements = [*self.equations, *conditions]
        self.used = self._used(self.statements, self.inside)

    @property
    def floating(self) -> list[str]:
        """The fields of which only derivatives are stated, as is usual for a pressure."""
        measured = self.problem.measured.values if self.problem.measured else ()
        return [name for name in self.problem.fields if name not in (*self.used, *measured)]

    @property
    def carries_waves(self) -> bool:
        """Whether the equations are linear, and of second order in time or more, so that they oscillate."""
        doubled = {name: 2 * self.inside[name] for name in self.used}
        return self._order("t", self.inside) > 1 and all(
            np.allclose(
                self._slope(each, self.inside, name), self._slope(each, self.inside | doubled, name), atol=0
            )
            for each, name in product(self.equations, doubled)
        )

    def check(self) -> None:
        """Measurements may stand in for any condition or equation, so a problem with data needs none."""
        problem = self.problem
        used = {name.partition("_")[0] for name in self.used}
        used |= {name for name in problem.unknowns if self._changes(self.statements, self.inside, name)}
        if unused := [name for name in (*problem.fields, *problem.unknowns) if name not in used]:
            problem.refuse(f"no equation or condition depends on '{unused[0]}'")
        if problem.measured:
            return
        if len(self.equations) < len(problem.fields):
            self._refuse(
                f"its {len(problem.fields)} fields need as many equations, not {len(self.equations)}"
            )
        needed = 0
        for axis in (axis for axis in problem.variables if axis not in problem.periodic):
            needed += self._check_start() if axis == "t" else self._check_ends(axis)
        if problem.unknowns and sum(map(self._count, EDGES)) <= needed:
            self._refuse("its unknowns need data, or a condition beyond those that the equation takes")

    def _refuse(self, reason: str) -> NoReturn:
        raise InputError(f"problem '{self.problem.name}' has no single solution: {reason}")

    def _check_start(self) -> int:
        order, given = self._order("t", self.inside), self._count("initial")
        start = f"its equation is of order {order} in t, so it needs"
        if given < order:
            self._refuse(f"{start} {order} 'initial' condition(s), not {given}")
        initial = [statement_of(self.problem, each) for each in self.problem.conditions_on("initial")]
        has_rate = any(_order_of(name, "t") for name in self._used(initial, self.inside))
        if len(self.problem.fields) == 1 and order == 2 and not has_rate:
            self._refuse(f"{start} an 'initial' condition on {self.problem.fields[0]}_t")
        return order

    def _check_ends(self, axis: str) -> int:
        """Diffusion, waves and advection take each condition at a certain end. Other equations take any."""
        ends = [name for name, edge in EDGES.items() if edge.axis == axis]
        at_ends = {end: self._columns(edge_probes(self.problem, end)) for end in ends}
        order, used = self._order(axis, self.inside), self._used(self.equations, self.inside)
        start = f"its equation is of order {order} in {axis},"
        if self._is_advection(axis):
            needs = {end: self._entering(end, at_ends[end]) for end in ends}
        elif any(
            _order_of(name, other) for name in used for other in self.problem.variables if other != axis
        ):
            needs = {end: self._order(axis, at_ends[end]) // 2 for end in ends}
        else:
            needs = dict.fromkeys(ends, 0)
        if short := [end for end in ends if self._count(end) < needs[end]]:
            amount = (
                "a condition" if (most := max(needs[end] for end in short)) == 1 else f"{most} conditions"
            )
            self._refuse(f"{start} and needs {amount} on the {' and the '.join(short)}")
        # An equation may lose its order at an end, as Black and Scholes's does.
        total = 0 if self._is_advection(axis) else min(self._order(axis, own) for own in at_ends.values())
        if (given := sum(map(self._count, ends))) < total:
            self._refuse(f"{start} so it needs {total} '{ends[0]}' or '{ends[1]}' condition(s), not {given}")
        return max(total, sum(needs.values()))

    def _is_advection(self, axis: str) -> bool:
        """Whether every field has a first derivative in time, and none a second one along `axis`."""
        used = self._used(self.equations, self.inside)
        curved = any(_order_of(name, axis) + _order_of(name, "t") > 1 for name in used)
        return not curved and self._order("t", self.inside) == len(self.problem.fields)

    def _entering(self, end: str, columns: Columns) -> int:
        """How many characteristics enter there: A u_t + B u_x = 0 carries them at the eigenvalues of A⁻¹B."""
        problem, points = self.problem, edge_probes(self.problem, end)
        points[:, 0] = problem.domain.low[0]
        for condition in problem.conditions_on("initial"):
            if isinstance(name := condition.quantity, str) and name in problem.fields:
                columns[name] = problem.evaluate(condition.value, points)  # the speeds may depend on it

        def matrices(axis: str) -> Array:
            names = [f"{field}_{axis}" for field in problem.fields]
            slopes = [[self._slope(each, columns, name) for name in names] for each in self.equations]
            return np.moveaxis(np.array(slopes), -1, 0)

        axis, inward = EDGES[end]
        speeds = np.linalg.eigvals(np.linalg.pinv(matrices("t")) @ matrices(axis)).real
        crossing = problem.domain.extent[problem.space.coordinates.index(axis)] / problem.domain.extent[0]
        return int((inward * speeds > 1e-9 * crossing).sum(axis=1).max())

    def _order(self, axis: str, columns: Columns) -> int:
        """A system's order is the largest sum of orders when each equation is matched with one field."""
        orders = np.full((len(self.equations), len(self.problem.fields)), ABSENT)
        for row, equation in zip(orders, self.equations, strict=True):
            for name in self._used([equation], columns):
                column = self.problem.fields.index(name.partition("_")[0])
                row[column] = max(row[column], _order_of(name, axis))
        return int(orders[linear_sum_assignment(orders, maximize=True)].clip(0).sum())

    def _count(self, edge: str) -> int:
        """Two conditions on the same quantity count as one."""
        quantities = [condition.quantity for condition in self.problem.conditions_on(edge)]
        return sum(quantity not in quantities[:index] for index, quantity in enumerate(quantities))

    def _columns(self, points: Array) -> Columns:
        return made_up(self.problem, points, self.scales.offsets, self.scales.sizes)

    def _used(self, statements: Sequence[Statement], columns: Columns) -> list[str]:
        """The fields and their derivatives that change a residual. One with a zero coefficient does not."""
        names = [name for name in self.problem.quantities if name in columns]
        return [name for name in names if self._changes(statements, columns, name)]

    def _changes(self, statements: Sequence[Statement], columns: Columns, name: str) -> bool:
        return any(self._slope(each, columns, name).any() for each in statements)

    def _slope(self, statement: Statement, columns: Columns, name: str) -> Array:
        step = np.abs(columns[name]).max() / 2
        raised = call_on(self.problem, statement, columns | {name: columns[name] + step})
        with np.errstate(invalid="ignore"):
            slope = (raised - call_on(self.problem, statement, columns)) / step
        return np.where(np.isfinite(slope), slope, 0.0)


def _order_of(quantity: str, axis: str) -> int:
    return quantity.partition("_")[2].count(axis)
