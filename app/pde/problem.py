"""A transient PDE in one space dimension: its equation, conditions and zones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import InputError
from ..geometry import Space, Zone, Zones
from ..physics.fields import Fields, Residual, Tensor
from ..samplers.domain import Domain
from ..schema import unknown_name
from ..training.settings import RunSettings

SPACE = Space(axes=("x",))
COORDINATES = SPACE.coordinates
QUANTITIES = ("u", "u_t", "u_x", "u_tt", "u_tx", "u_xt", "u_xx")
EDGES = ("initial", "left", "right")

Profile = Callable[[Array, Array], ArrayLike]
"""A NumPy function of `t` and `x`."""


def evaluate(profile: Profile | float, t: Array, x: Array) -> Array:
    values = np.asarray(profile(t, x) if callable(profile) else profile, float)
    return values + np.zeros(np.broadcast(t, x).shape)


@dataclass(frozen=True)
class Condition:
    """On the `edge` "initial", "left" or "right", `quantity` equals `value`.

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
        if isinstance(self.quantity, str) and self.quantity not in QUANTITIES:
            raise InputError(f"condition: {unknown_name('quantity', self.quantity, QUANTITIES)}")
        if not 0 < self.weight < np.inf:
            raise InputError(f"condition: the weight must be above 0, not {self.weight}")

    def measure(self, f: Fields) -> Tensor:
        return getattr(f, self.quantity) if isinstance(self.quantity, str) else self.quantity(f)


@dataclass(frozen=True)
class Problem:
    """Find u(t, x) over the ranges `t` and `x` that makes `equation` zero and meets the `conditions`.

    The equation reads `f.t`, `f.x`, `f.u` and derivatives to second order, and calls TensorFlow for
    anything beyond arithmetic. `exact` only scores the result. The default `zones` are thirds of `x`.
    """

    name: str
    t: tuple[float, float]
    x: tuple[float, float]
    equation: Residual
    conditions: Sequence[Condition]
    zones: Sequence[Zone] = ()
    exact: Profile | None = None

    def __post_init__(self) -> None:
        for name, span in zip(COORDINATES, (self.t, self.x), strict=True):
            if np.shape(span) != (2,) or not -np.inf < span[0] < span[1] < np.inf:
                raise InputError(f"problem '{self.name}': {name} must be (low, high), not {span}")
        if not self.conditions:
            raise InputError(f"problem '{self.name}' needs at least one condition")
        for condition in self.conditions:
            if not np.isfinite(evaluate(condition.value, *self.edge_points(condition.edge, 101).T)).all():
                raise InputError(f"problem '{self.name}': the {condition.edge} condition is not finite")
        self.zoning()

    @property
    def domain(self) -> Domain:
        return Domain((self.t[0], self.x[0]), (self.t[1], self.x[1]))

    def conditions_on(self, edge: str) -> list[Condition]:
        return [condition for condition in self.conditions if condition.edge == edge]

    def zoning(self) -> Zones:
        cuts = np.linspace(*self.x, 4)
        thirds = [
            Zone(name="Z1", title="left", box={"x": (cuts[0], cuts[1])}),
            Zone(name="Z2", title="middle", box={"x": (cuts[1], cuts[2])}),
            Zone(name="Z3", title="right"),
        ]
        return Zones(RunSettings.parse({"zone": self.zones or thirds}, self.name).zone, COORDINATES)

    def grid(self, times: int, positions: int) -> Array:
        """Evenly spaced rows of (t, x), with x varying fastest."""
        axes = np.meshgrid(np.linspace(*self.t, times), np.linspace(*self.x, positions), indexing="ij")
        return np.stack(axes, axis=-1).reshape(-1, 2)

    def edge_points(self, edge: str, count: int) -> Array:
        if edge == "initial":
            return self.grid(1, count)
        return self.grid(count, 2)[0 if edge == "left" else 1 :: 2]
