"""The equations that a flow obeys, as dimensionless residuals of named derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array
from ..geometry import Space
from .fields import Fields, Tensor


@dataclass(frozen=True)
class Equations(ABC):
    """A fluid in a space, with the length and the speed that make its residuals dimensionless."""

    viscosity: float
    density: float = 1.0
    length: float = 1.0
    speed: float = 1.0
    space: Space = field(default_factory=Space)
    continuity_factor: float = 1.0

    @property
    @abstractmethod
    def fields(self) -> tuple[str, ...]:
        """The unknown fields."""

    @property
    @abstractmethod
    def checks(self) -> tuple[str, ...]:
        """The checks of the data that test an assumption of these equations."""

    @abstractmethod
    def momentum(self, f: Fields) -> dict[str, list[Tensor]]:
        """The terms of the momentum equation per unit mass, by name, each with a column for each axis."""

    @abstractmethod
    def divergence(self, f: Fields) -> Tensor:
        """The divergence of the velocity."""

    @abstractmethod
    def stress(self, f: Fields) -> Array:
        """The stress tensor (points, axes, axes) apart from the pressure."""

    @property
    def derivatives(self) -> tuple[str, ...]:
        """All that the results need of a model. They ask for it at once, to share one compiled function."""
        suffixes = (*self.space.coordinates, "laplacian")
        slopes = (f"{name}_{axis}" for name in self.fields for axis in self.space.axes)
        changes = (f"{name}_{suffix}" for name in self.space.components for suffix in suffixes)
        return tuple(dict.fromkeys((*self.fields, *slopes, *changes)))

    def imbalance(self, f: Fields) -> list[Tensor]:
        """The acceleration that is left over along each axis."""
        return [sum(columns) for columns in zip(*self.momentum(f).values(), strict=True)]

    def residuals(self, f: Fields) -> dict[str, Tensor]:
        acceleration, rate = self.speed**2 / self.length, self.speed / self.length
        named = zip(self.space.axes, self.imbalance(f), strict=True)
        momentum = {f"momentum_{axis}": column / acceleration for axis, column in named}
        return momentum | {"continuity": self.divergence(f) * (self.continuity_factor / rate)}

    def misfit(self, f: Fields) -> dict[str, Tensor]:
        """The distance from a known velocity, which is a measured one or a wall's."""
        return {name: (f[name] - f[f"known_{name}"]) / self.speed for name in self.space.components}

    def velocity(self, f: Fields | Mapping[str, Array], suffix: str = "") -> Array:
        """The velocity (points, axes), or its derivative of this suffix, such as `_t`."""
        return np.column_stack([f[name + suffix] for name in self.space.components])

    def velocity_gradient(self, f: Fields | Mapping[str, Array]) -> Array:
        """The array whose `[n, i, j]` is the derivative of component i along axis j."""
        return np.stack([self.velocity(f, f"_{axis}") for axis in self.space.axes], axis=-1)


@dataclass(frozen=True)
class NavierStokes(Equations):
    """The incompressible equations  ∂u/∂t + (u·∇)u + ∇p/ρ - ν∇²u = 0  and  ∇·u = 0."""

    @property
    def fields(self) -> tuple[str, ...]:
        return (*self.space.components, "p")

    @property
    def checks(self) -> tuple[str, ...]:
        return ("divergence", "time_scale") if self.space.clock else ("divergence",)

    def momentum(self, f: Fields) -> dict[str, list[Tensor]]:
        axes, names = self.space.axes, self.space.components
        carriers = list(zip(names, axes, strict=True))
        # A network carries the two linear terms for the price of one derivative.
        linear = {"t": float(self.space.clock), "laplacian": -self.viscosity}
        return {
            "linear": [f.summed(name, **linear) for name in names],
            "advection": [sum(f[by] * f[f"{name}_{axis}"] for by, axis in carriers) for name in names],
            "pressure": [f[f"p_{axis}"] / self.density for axis in axes],
        }

    def divergence(self, f: Fields) -> Tensor:
        pairs = zip(self.space.components, self.space.axes, strict=True)
        return sum(f[f"{name}_{axis}"] for name, axis in pairs)

    def stress(self, f: Fields) -> Array:
        """The Newtonian stress ρν (∇u + ∇uᵀ)."""
        gradient = self.velocity_gradient(f)
        return self.density * self.viscosity * (gradient + gradient.swapaxes(1, 2))


def vorticity(gradient: Array) -> Array:
    """The vorticity in a plane, from the velocity gradient."""
    return gradient[:, 1, 0] - gradient[:, 0, 1]
