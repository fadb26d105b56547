"""The incompressible Navier-Stokes equations and velocity data, as dimensionless residuals."""

from dataclasses import dataclass

from .fields import Fields, Tensor


@dataclass(frozen=True)
class NavierStokes:
    """A fluid, with the length and speed that make its residuals dimensionless."""

    viscosity: float
    density: float = 1.0
    length: float = 1.0
    speed: float = 1.0
    steady: bool = False
    continuity_factor: float = 1.0

    def residual(self, f: Fields) -> list[Tensor]:
        """Momentum along x and y, and continuity."""
        linear = {"t": 0.0 if self.steady else 1.0, "laplacian": -self.viscosity}
        along_x = f.summed("u", **linear) + f.u * f.u_x + f.v * f.u_y + f.p_x / self.density
        along_y = f.summed("v", **linear) + f.u * f.v_x + f.v * f.v_y + f.p_y / self.density
        acceleration, rate = self.speed**2 / self.length, self.speed / self.length
        return [
            along_x / acceleration,
            along_y / acceleration,
            (f.u_x + f.v_y) * (self.continuity_factor / rate),
        ]

    def misfit(self, f: Fields) -> list[Tensor]:
        """The distance from a known velocity, measured or the wall's."""
        return [(f.u - f.known_u) / self.speed, (f.v - f.known_v) / self.speed]
