"""A PDE or a system of them on a box: its fields, equations, conditions, measurements and zones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from inspect import signature
from itertools import product
from numbers import Real
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import InputError
from ..geometry import Space, Zone, Zones
from ..geometry.space import lattice
from ..physics.fields import Fields, Residual, Tensor
from ..samplers.domain import Domain
from ..schema import unknown_name
from ..training.settings import RunSettings

EDGE_TOLERANCE = 1e-6  # of the domain: files round their coordinates
RESERVED = ("t", "x", "y", "summed", "points", "reference", "repetitions", "residual", "sampler")

Profile = Callable[..., ArrayLike]
"""A NumPy function of the coordinates that the problem has, in the order t, x, y."""


class Edge(NamedTuple):
    axis: str
    inward: int  # the direction along the axis in which the domain lies


EDGES = {
    "initial": Edge("t", 1),
    "left": Edge("x", 1),
    "right": Edge("x", -1),
    "bottom": Edge("y", 1),
    "top": Edge("y", -1),
}


def space_of(variables: Sequence[str]) -> Space:
    """The space in which the fields depend on these coordinates."""
    return Space(axes=tuple(axis for axis in variables if axis != "t"), clock="t" in variables)


@dataclass(frozen=True)
class Condition:
    """On the `edge` "initial", "left", "right", "bottom" or "top", `quantity` equals `value`.

    The quantity is a name such as "u" or "u_x", or a function such as `lambda f: f.u - 0.1 * f.u_x`.
    `weight` multiplies the condition's part of the loss.
    """

    edge: str
    quantity: str | Residual
    value: Profile | float = 0.0
    weight: float = 1.0

    def __post_init__(self) -> None:
        if self.edge not in EDGES:
            raise InputError(f"condition: {unknown_name('edge', self.edge, EDGES)}")
        if not 0 < self.weight < np.inf:
            raise InputError(f"condition: the weight must be above 0, not {self.weight}")

    def measure(self, f: Fields) -> Tensor:
        return getattr(f, self.quantity) if isinstance(self.quantity, str) else self.quantity(f)


@dataclass(frozen=True)
class Problem:
    """Find the `fields` over the ranges `t`, `x` and `y` that make `equation` zero and meet the `conditions`.

    A problem without `t` is steady, and one without `y` has one space dimension. The fields repeat exactly
    along the `periodic` axes. The equation gives one residual, or a list of them for a system. It reads the
    coordinates, the fields, their derivatives to second order and the `unknowns` as `f.x`, `f.u`, `f.u_tx`
    and so on, and calls TensorFlow for anything beyond arithmetic.

    `unknowns` holds a first guess for each coefficient that is to be found. `data` is a table of the
    coordinates and of measured fields, with NaN where one was not measured. `exact` only scores the result.
    The default `zones` are thirds of `x`.
    """

    name: str
    t: tuple[float, float] | None = None
    x: tuple[float, float] | None = None
    equation: Residual | None = None
    conditions: Sequence[Condition] = ()
    zones: Sequence[Zone] = ()
    exact: Any = None
    y: tuple[float, float] | None = None
    fields: Sequence[str] = ("u",)
    periodic: Sequence[str] = ()
    unknowns: Mapping[str, float] = field(default_factory=dict)
    data: Any = None

    def __post_init__(self) -> None:
        for names in ("fields", "periodic"):
            stated = getattr(self, names)
            object.__setattr__(self, names, (stated,) if isinstance(stated, str) else tuple(stated))
        self._check_axes()
        self._check_names()
        if not callable(self.equation):
            self.refuse("equation must be a function such as lambda f: f.u_t - f.u_xx")
        if not self.conditions and not self.measured:
            self.refuse("it needs at least one condition, or data")
        for condition in self.conditions:
            self._check_condition(condition)
        self.measured  # noqa: B018 - wrong data should be refused where it is given
        self.exact_at(self.grid(*[2] * len(self.variables)))
        self.zoning()

    def refuse(self, fault: str) -> NoReturn:
        raise InputError(f"problem '{self.name}': {fault}")

    def _check_axes(self) -> None:
        for axis in self.variables:
            span = getattr(self, axis)
            if np.shape(span) != (2,) or not -np.inf < span[0] < span[1] < np.inf:
                self.refuse(f"{axis} must be (low, high), not {span}")
        for axis in self.periodic:
            if axis not in self.variables:
                self.refuse(f"periodic: {unknown_name('axis', axis, self.variables)}")

    def _check_names(self) -> None:
        names = [str(name) for name in self.fields]
        if not names or len(set(names)) < len(names):
            self.refuse(f"fields must be one or more different names, not {self.fields}")
        for name in names:
            if not name.isidentifier() or "_" in name or name in RESERVED:
                rule = f"use letters and digits, and none of {', '.join(RESERVED)}"
                self.refuse(f"a field cannot be called '{name}': {rule}")
        if not isinstance(self.unknowns, Mapping):
            self.refuse(
                f"unknowns must give each name a first guess, as in {{'k': 1.0}}, not {self.unknowns}"
            )
        for name, guess in self.unknowns.items():
            taken = name in (*RESERVED, *self.quantities) or str(name).startswith(("_", "known_"))
            if taken or not str(name).isidentifier():
                self.refuse(f"an unknown cannot be called '{name}'")
            if not (isinstance(guess, Real) and np.isfinite(float(guess))):
                self.refuse(f"the first guess of '{name}' must be a finite number, not {guess!r}")

    def _check_condition(self, condition: Condition) -> None:
        axis = EDGES[condition.edge].axis
        if axis not in self.variables or axis in self.periodic:
            reason = f"it is periodic in {axis}" if axis in self.periodic else f"it has no {axis}"
            self.refuse(f"it cannot take a condition on the edge '{condition.edge}', since {reason}")
        if isinstance(condition.quantity, str) and condition.quantity not in self.quantities:
            self.refuse(f"condition: {unknown_name('quantity', condition.quantity, self.quantities)}")
        if not np.isfinite(self.evaluate(condition.value, self.edge_points(condition.edge, 101))).all():
            self.refuse(f"the {condition.edge} condition is not finite")

    @property
    def variables(self) -> tuple[str, ...]:
        """The coordinates on which the fields depend."""
        return tuple(axis for axis in "txy" if axis == "x" or getattr(self, axis) is not None)

    @property
    def space(self) -> Space:
        return space_of(self.variables)

    @property
    def quantities(self) -> tuple[str, ...]:
        """The names of the fields and of their derivatives."""
        suffixes = [*self.variables, *map("".join, product(self.variables, repeat=2))]
        endings = ["", *(f"_{suffix}" for suffix in suffixes), "_laplacian"]
        return tuple(name + ending for name in self.fields for ending in endings)

    @property
    def domain(self) -> Domain:
        spans = [(0, 0) if (span := getattr(self, axis)) is None else span for axis in self.space.coordinates]
        return Domain(*np.transpose(spans))

    def residuals(self, f: Fields) -> list[Tensor]:
        """One column for each equation."""
        columns: Any = self.equation and self.equation(f)
        columns = list(columns.values()) if isinstance(columns, Mapping) else columns
        return list(columns) if isinstance(columns, list | tuple) else [columns]

    def conditions_on(self, edge: str) -> list[Condition]:
        return [condition for condition in self.conditions if condition.edge == edge]

    def zoning(self) -> Zones:
        cuts = np.linspace(self.domain.low[1], self.domain.high[1], 4)
        thirds = [
            Zone(name="Z1", title="left", box={"x": (cuts[0], cuts[1])}),
            Zone(name="Z2", title="middle", box={"x": (cuts[1], cuts[2])}),
            Zone(name="Z3", title="right"),
        ]
        return Zones(
            RunSettings.parse({"zone": self.zones or thirds}, self.name).zone, self.space.coordinates
        )

    def grid(self, *counts: int) -> Array:
        """Evenly spaced points, with these `counts` along the variables. The last of them varies fastest."""
        along = dict(zip(self.variables, counts, strict=True))
        spans = zip(self.space.coordinates, self.domain.low, self.domain.high, strict=True)
        return lattice([np.linspace(low, high, along.get(axis, 1)) for axis, low, high in spans][::-1])[
            :, ::-1
        ]

    def edge_points(self, edge: str, count: int) -> Array:
        """About `count` evenly spaced points on an edge, unless that is a single point."""
        axis, inward = EDGES[edge]
        each = max(round(count ** (1 / max(len(self.variables) - 1, 1))), 2)
        points = self.grid(*(1 if other == axis else each for other in self.variables))
        points[:, self.space.coordinates.index(axis)] = getattr(self, axis)[inward < 0]
        return points

    def covers(self, points: Array) -> bool:
        """Whether these points lie in the domain, which has no end along a periodic axis."""
        domain, bounded = self.domain, ~np.isin(self.space.coordinates, self.periodic)
        beyond = np.abs(points - points.clip(domain.low, domain.high)) > EDGE_TOLERANCE * domain.extent
        return not beyond[:, bounded].any()

    @property
    def ranges(self) -> str:
        return " and ".join(f"{axis} in {getattr(self, axis)}" for axis in self.variables)

    def evaluate(self, profile: Profile | ArrayLike, points: Array) -> Array:
        """The value of a number or of a function of the coordinates at each point."""
        values = np.asarray(self._called(profile, points), float)
        if values.shape not in ((), (1,), (len(points),)):
            self.refuse(f"a value of shape {values.shape} does not fit {len(points)} points")
        return values + np.zeros(len(points))

    def _called(self, profile: Any, points: Array) -> Any:
        """A function of a steady problem may also take the time, which is zero."""
        if not callable(profile):
            return profile
        own = points.T[self.space.varying]
        columns = own if _takes(profile, len(own)) else points.T
        if not _takes(profile, len(columns)):
            self.refuse(f"a function of the coordinates must take {', '.join(self.variables)}, in that order")
        return profile(*columns)

    def exact_at(self, points: Array) -> dict[str, Array]:
        """The fields that `exact` states. For a system it gives them by name, or all of them in order."""
        if self.exact is None:
            return {}
        stated = self._called(self.exact, points)
        if not isinstance(stated, Mapping):
            listed = isinstance(stated, list | tuple) or np.ndim(stated) > 1
            if len(parts := stated if listed else [stated]) != len(self.fields):
                self.refuse(f"exact must give {', '.join(self.fields)}, as a list or a dict")
            stated = dict(zip(self.fields, parts, strict=True))
        for name in stated.keys() - set(self.fields):
            self.refuse(f"exact: {unknown_name('field', str(name), self.fields)}")
        return {name: self.evaluate(values, points) for name, values in stated.items()}

    @cached_property
    def measured(self) -> "Measured | None":
        """The rows of `data` in which some field was measured."""
        if self.data is None:
            return None
        if not hasattr(self.data, "keys"):
            self.refuse(f"data must be a dict or a DataFrame, not {type(self.data).__name__}")
        names, valid = list(self.data.keys()), (*self.variables, *self.fields)
        for name in names:
            if name not in valid:
                self.refuse(f"data: {unknown_name('column', str(name), valid)}")
        if not set(self.variables) < set(names):
            self.refuse(
                f"data needs {', '.join(self.variables)} and at least one of {', '.join(self.fields)}"
            )
        columns: dict[str, Any] = {"t": 0.0} | self._data_columns(names)
        points = np.column_stack(np.broadcast_arrays(*(columns[axis] for axis in self.space.coordinates)))
        values = {name: columns[name] for name in self.fields if name in names}
        if not np.isfinite(points).all() or any(
            np.isinf(v).any() or np.isnan(v).all() for v in values.values()
        ):
            self.refuse("data must be finite, though a field may be NaN in some rows")
        if not self.covers(points):
            self.refuse(f"data has points outside the domain, {self.ranges}")
        seen = np.isfinite(list(values.values())).any(axis=0)
        return Measured(points[seen], {name: column[seen] for name, column in values.items()})

    def _data_columns(self, names: Sequence[str]) -> dict[str, Any]:
        """A single number stands for a whole column. Other shapes must agree, lest rows pair up wrongly."""
        try:
            columns: list[Array] = [
                np.ma.filled(np.ma.asarray(self.data[name], float), np.nan).squeeze() for name in names
            ]
        except (TypeError, ValueError) as error:
            self.refuse(f"data must be numbers: {error}")
        if len({column.shape for column in columns} - {()}) > 1:
            shapes = ", ".join(f"{name} {column.shape}" for name, column in zip(names, columns, strict=True))
            self.refuse(f"the columns of data must have one shape, not {shapes}")
        return dict(zip(names, map(np.ravel, np.broadcast_arrays(*columns)), strict=True))


class Measured(NamedTuple):
    points: Array
    values: dict[str, Array]  # NaN where a field was not measured


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # a compiled function may have no signature
        return True
    return True
