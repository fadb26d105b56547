"""The built-in problems, each a table of parameters that makes a `Problem`."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from ..arrays import Array
from ..geometry import Zone
from ..physics.fields import Fields, Tensor
from ..schema import Settings
from .problem import Condition, Problem


def _held_ends(initial: Condition, value: float = 0.0) -> list[Condition]:
    return [initial, Condition("left", "u", value), Condition("right", "u", value)]


class Parameters(Settings):
    name: ClassVar[str]
    duration: float = Field(1.0, gt=0)

    def problem(self) -> Problem:
        raise NotImplementedError


class AdvectionDispersion(Parameters):
    """A pulse of tracer through a porous column, in metres and seconds. `u` is the concentration."""

    name = "advection-dispersion"
    duration: float = Field(6000.0, gt=0)
    length: float = Field(1.0, gt=0)
    porosity: float = Field(0.3, gt=0, le=1)
    velocity: float = Field(3e-4, gt=0)
    dispersivity: float = Field(0.01, ge=0)
    diffusion: float = Field(1e-9, gt=0)
    concentration: float = Field(1.0, gt=0)
    pulse_start: float = 500.0
    pulse_end: float = 2500.0
    pulse_rate: float = Field(0.02, gt=0)

    @property
    def dispersion(self) -> float:
        return self.diffusion + self.dispersivity * self.velocity

    def equation(self, f: Fields) -> Tensor:
        return self.porosity * f.u_t + self.velocity * f.u_x - self.dispersion * f.u_xx

    def inlet(self, t: Array, x: Array) -> Array:
        from scipy.special import expit

        rise, fall = self.pulse_rate * (t - self.pulse_start), self.pulse_rate * (self.pulse_end - t)
        return self.concentration * expit(rise) * expit(fall)

    def problem(self) -> Problem:
        # The outlet condition is a dispersive flux, so its error counts in proportion to the advective one.
        flux_ratio = min(self.dispersion / (self.velocity * self.length / 2), 1.0)
        inlet, outlet = Condition("left", "u", self.inlet), Condition("right", "u_x", weight=flux_ratio**2)
        zones = [
            Zone(name="Z1", title="inlet", box={"x": (0, 0.2 * self.length)}),
            Zone(name="Z2", title="column"),
            Zone(name="Z3", title="outlet", box={"x": (0.8 * self.length, self.length)}),
        ]
        conditions = [Condition("initial", "u"), inlet, outlet]
        return Problem(self.name, (0, self.duration), (0, self.length), self.equation, conditions, zones)


class Burgers(Parameters):
    """A sine wave that steepens into a standing shock."""

    name = "burgers"
    viscosity: float = Field(0.01 / np.pi, gt=0)

    def equation(self, f: Fields) -> Tensor:
        return f.u_t + f.u * f.u_x - self.viscosity * f.u_xx

    def problem(self) -> Problem:
        conditions = _held_ends(Condition("initial", "u", lambda t, x: -np.sin(np.pi * x)))
        zones = [Zone(name="Z1", title="shock", box={"x": (-0.1, 0.1)}), Zone(name="Z2", title="smooth")]
        return Problem(self.name, (0, self.duration), (-1, 1), self.equation, conditions, zones)


class AllenCahn(Parameters):
    """Two phases that separate, leaving sharp interfaces."""

    name = "allen-cahn"
    diffusion: float = Field(0.001, gt=0)
    reaction: float = Field(5.0, ge=0)

    def equation(self, f: Fields) -> Tensor:
        return f.u_t - self.diffusion * f.u_xx - self.reaction * f.u * (1 - f.u * f.u)

    def problem(self) -> Problem:
        conditions = _held_ends(Condition("initial", "u", lambda t, x: x**2 * np.cos(np.pi * x)), -1.0)
        return Problem(self.name, (0, self.duration), (-1, 1), self.equation, conditions)


class Diffusion(Parameters):
    """The heat equation, with the source that makes u = sin(πx) exp(-t) its solution."""

    name = "diffusion"
    diffusion: float = Field(1.0, gt=0)

    def equation(self, f: Fields) -> Tensor:
        from ..runtime import tf  # late, so that wrong settings are refused without TensorFlow

        source = (self.diffusion * np.pi**2 - 1) * tf.sin(np.pi * f.x) * tf.exp(-f.t)
        return f.u_t - self.diffusion * f.u_xx - source

    def exact(self, t: Array, x: Array) -> Array:
        return np.sin(np.pi * x) * np.exp(-t)

    def problem(self) -> Problem:
        conditions = _held_ends(Condition("initial", "u", self.exact))
        return Problem(self.name, (0, self.duration), (-1, 1), self.equation, conditions, exact=self.exact)


class Wave(Parameters):
    """A string released from rest in its first and fourth modes."""

    name = "wave"
    speed: float = Field(2.0, gt=0)

    def equation(self, f: Fields) -> Tensor:
        return f.u_tt - self.speed**2 * f.u_xx

    def exact(self, t: Array, x: Array) -> Array:
        along, since = np.pi * x, np.pi * self.speed * t
        return np.sin(along) * np.cos(since) + 0.5 * np.sin(4 * along) * np.cos(4 * since)

    def problem(self) -> Problem:
        conditions = [*_held_ends(Condition("initial", "u", self.exact)), Condition("initial", "u_t")]
        return Problem(self.name, (0, self.duration), (0, 1), self.equation, conditions, exact=self.exact)


_TABLES: tuple[type[Parameters], ...] = (AdvectionDispersion, Burgers, AllenCahn, Diffusion, Wave)
PROBLEMS = {table.name: table for table in _TABLES}
