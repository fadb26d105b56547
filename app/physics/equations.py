"""The equations that a flow obeys, as dimensionless residuals of named derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array
from ..geometry import Space
from .fields import Fields, Tensor

# The forces, the moments and the power, by the number of dimensions. The plain moment is about z.
LOADS = {2: ("fx", "fy", "moment", "power"), 3: ("fx", "fy", "fz", "moment_x", "moment_y", "moment", "power")}
CORE = 0.05  # of the unit length: nearer the axis than this, terms in 1/r give way to their limits


@dataclass(frozen=True)
class Equations(ABC):
    """A fluid in a space, with the length and the speed that make its residuals dimensionless.

    `measured` names the quantities, beyond the velocity in the plane, that the data holds.
    """

    viscosity: float
    density: float = 1.0
    length: float = 1.0
    speed: float = 1.0
    space: Space = field(default_factory=Space)
    continuity_factor: float = 1.0
    measured: tuple[str, ...] = ()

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
    def fitted(self) -> dict[str, int]:
        """The measured fields that enter the equations, each with its dimension as a power of speed."""
        return {}

    @property
    def loads(self) -> tuple[str, ...]:
        """The loads that symmetry does not cancel."""
        return LOADS[len(self.space.axes)]

    def span(self, places: Array) -> Array:
        """How far each place extends out of the plane. Planar loads are per unit span."""
        return np.ones(places.shape[:-1])

    def images(self, places: Array) -> Array:
        """The places, with any others at which symmetry makes the flow known."""
        return places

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

    def fitted_misfit(self, f: Fields) -> dict[str, Tensor]:
        return {name: (f[name] - f[f"known_{name}"]) / self.speed**n for name, n in self.fitted.items()}

    def no_slip(self, f: Fields) -> dict[str, Tensor]:
        """The fluid moves with the wall."""
        return self.misfit(f)

    def slip(self, f: Fields) -> dict[str, Tensor]:
        """The flow outside a thin boundary layer slides along the wall, but does not cross it."""
        parts = zip(self.space.axes, self.misfit(f).values(), strict=True)
        return {"through": sum(f[f"normal_{axis}"] * misfit for axis, misfit in parts)}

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
        return (*self.space.components, "p", *self.fitted)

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


@dataclass(frozen=True)
class ReynoldsAveraged(NavierStokes):
    """The mean of a turbulent flow, whose momentum equation gains  ∇·R  for the covariances R = <u'u'>.

    They are measured, so they are fitted as fields and need no turbulence model.
    """

    @property
    def fitted(self) -> dict[str, int]:
        return super().fitted | {name: 2 for row in self._covariances for name in row}

    @property
    def _covariances(self) -> list[list[str]]:
        names = self.space.components
        return [["".join(sorted(first + second)) for second in names] for first in names]

    def momentum(self, f: Fields) -> dict[str, list[Tensor]]:
        slopes = (zip(row, self.space.axes, strict=True) for row in self._covariances)
        turbulent = [sum(f[f"{name}_{axis}"] for name, axis in row) for row in slopes]
        return super().momentum(f) | {"turbulent": turbulent}

    def stress(self, f: Fields) -> Array:
        covariances = np.array([[f[name] for name in row] for row in self._covariances])
        return super().stress(f) - self.density * np.moveaxis(covariances, -1, 0)

    def no_slip(self, f: Fields) -> dict[str, Tensor]:
        """Nothing fluctuates on the wall."""
        stresses = {name: f[name] / self.speed**2 for row in self._covariances for name in row}
        return super().no_slip(f) | stresses

    def slip(self, f: Fields) -> dict[str, Tensor]:
        """Across a thin layer  p + ρ <v'v'>  is constant, so with no normal stress p is the wall's own."""
        normal = [f[f"normal_{axis}"] for axis in self.space.axes]
        across = sum(
            normal[i] * normal[j] * f[name]
            for i, row in enumerate(self._covariances)
            for j, name in enumerate(row)
        )
        return super().slip(f) | {"normal_stress": across / self.speed**2}


@dataclass(frozen=True)
class Axisymmetric(NavierStokes):
    """A flow that is the same in every plane through the line y = `axis`. The radius is r = y - axis.

    Continuity gains v/r, and momentum  -ν u_y/r  along x and  -ν (v_y/r - v/r²) - w²/r  along y, where w
    is a measured swirl. These hold on both sides of the axis. Loads are taken on the `side` of sign r.
    """

    axis: float = 0.0
    side: float = 1.0

    @property
    def fitted(self) -> dict[str, int]:
        return super().fitted | ({"w": 1} if "w" in self.measured else {})

    @property
    def checks(self) -> tuple[str, ...]:
        return ("divergence",)

    @property
    def loads(self) -> tuple[str, ...]:
        return ("fx", "power")

    @property
    def derivatives(self) -> tuple[str, ...]:
        return (*super().derivatives, "u_yy")

    def span(self, places: Array) -> Array:
        return 2 * np.pi * np.maximum(self.side * (places[..., 1] - self.axis), 0)

    def images(self, places: Array) -> Array:
        return np.vstack([places, places * (1, -1) + (0, 2 * self.axis)])

    def over_radius(self, f: Fields, odd: Tensor, slope: Tensor = 0.0) -> Tensor:
        """A quantity that vanishes on the axis is divided by r. There the quotient tends to its `slope`."""
        radius, core = f["y"] - self.axis, (CORE * self.length) ** 2
        return (odd * radius + slope * core) / (radius**2 + core)

    def momentum(self, f: Fields) -> dict[str, list[Tensor]]:
        radius, core = f["y"] - self.axis, (CORE * self.length) ** 2
        along = -self.viscosity * self.over_radius(f, f["u_y"], f["u_yy"])
        across = -self.viscosity * (f["v_y"] * radius - f["v"]) / (radius**2 + core)
        if "w" in self.fitted:
            across -= self.over_radius(f, f["w"] ** 2)
        return super().momentum(f) | {"curvature": [along, across]}

    def divergence(self, f: Fields) -> Tensor:
        return super().divergence(f) + self.over_radius(f, f["v"], f["v_y"])


@dataclass(frozen=True)
class AxisymmetricMean(Axisymmetric, ReynoldsAveraged):
    """Momentum further gains  uv/r  and  (vv - ww)/r. Unless ww was measured it is vv, as on the axis."""

    @property
    def fitted(self) -> dict[str, int]:
        return super().fitted | ({"ww": 2} if "ww" in self.measured else {})

    def momentum(self, f: Fields) -> dict[str, list[Tensor]]:
        hoop = f["vv"] - f["ww" if "ww" in self.fitted else "vv"]
        along, across = self.over_radius(f, f["uv"], f["uv_y"]), self.over_radius(f, hoop)
        return super().momentum(f) | {"hoop": [along, across]}


def curl(gradient: Array) -> Array:
    """The vorticity (points, components) from the velocity gradient. A plane has only the one along z."""
    planes = [(1, 2), (2, 0), (0, 1)] if gradient.shape[-1] == 3 else [(0, 1)]
    return np.column_stack([gradient[:, j, i] - gradient[:, i, j] for i, j in planes])


def q_criterion(gradient: Array) -> Array:
    """Q = (|Ω|² - |S|²) / 2 is positive where rotation outweighs strain."""
    return -np.einsum("nij,nji->n", gradient, gradient) / 2
