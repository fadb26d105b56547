"""The built-in problems, each a table of parameters that makes a `Problem`."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, ClassVar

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

    def problem(self) -> Problem:
        raise NotImplementedError


class Transient(Parameters):
    duration: float = Field(1.0, gt=0)


class AdvectionDispersion(Transient):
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


class Burgers(Transient):
    """A sine wave that steepens into a standing shock."""

    name = "burgers"
    viscosity: float = Field(0.01 / np.pi, gt=0)

    def equation(self, f: Fields) -> Tensor:
        return f.u_t + f.u * f.u_x - self.viscosity * f.u_xx

    def problem(self) -> Problem:
        conditions = _held_ends(Condition("initial", "u", lambda t, x: -np.sin(np.pi * x)))
        zones = [Zone(name="Z1", title="shock", box={"x": (-0.1, 0.1)}), Zone(name="Z2", title="smooth")]
        return Problem(self.name, (0, self.duration), (-1, 1), self.equation, conditions, zones)


class AllenCahn(Transient):
    """Two phases that separate, leaving sharp interfaces."""

    name = "allen-cahn"
    diffusion: float = Field(0.001, gt=0)
    reaction: float = Field(5.0, ge=0)

    def equation(self, f: Fields) -> Tensor:
        return f.u_t - self.diffusion * f.u_xx - self.reaction * f.u * (1 - f.u * f.u)

    def problem(self) -> Problem:
        conditions = _held_ends(Condition("initial", "u", lambda t, x: x**2 * np.cos(np.pi * x)), -1.0)
        return Problem(self.name, (0, self.duration), (-1, 1), self.equation, conditions)


class Diffusion(Transient):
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


class Wave(Transient):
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


class PeriodicWave(Transient):
    """Sound in a closed loop of pipe: a pulse of pressure `p` splits, and its halves meet again."""

    name = "periodic-wave"
    speed: float = Field(1.0, gt=0)

    def equation(self, f: Fields) -> list[Tensor]:
        return [f.p_t + self.speed**2 * f.u_x, f.u_t + f.p_x]

    def exact(self, t: Array, x: Array) -> list[Array]:
        right, left = (np.exp(2 * np.cos(np.pi * (x - way * self.speed * t)) - 2) / 2 for way in (1, -1))
        return [right + left, (right - left) / self.speed]

    def problem(self) -> Problem:
        start = [Condition("initial", "p", lambda t, x: self.exact(t, x)[0]), Condition("initial", "u")]
        shape: dict[str, Any] = {"t": (0, self.duration), "x": (-1, 1), "fields": ("p", "u"), "periodic": "x"}
        return Problem(self.name, equation=self.equation, conditions=start, exact=self.exact, **shape)


class Schrodinger(Transient):
    """A pulse that focuses and spreads again, for the complex field u + iv."""

    name = "schrodinger"
    duration: float = Field(np.pi / 2, gt=0)
    amplitude: float = Field(2.0, gt=0)
    half_length: float = Field(5.0, gt=0)

    def equation(self, f: Fields) -> list[Tensor]:
        intensity = f.u * f.u + f.v * f.v
        return [f.u_t + 0.5 * f.v_xx + intensity * f.v, f.v_t - 0.5 * f.u_xx - intensity * f.u]

    def problem(self) -> Problem:
        start = [
            Condition("initial", "u", lambda t, x: self.amplitude / np.cosh(x)),
            Condition("initial", "v"),
        ]
        ranges = (0, self.duration), (-self.half_length, self.half_length)
        return Problem(self.name, *ranges, self.equation, start, fields=("u", "v"), periodic="x")


class KortewegDeVries(Transient):
    """A solitary wave. Its third derivative is the slope of a second field, v = u_xx."""

    name = "kdv"
    speed: float = Field(4.0, gt=0)

    def equation(self, f: Fields) -> list[Tensor]:
        return [f.u_t + 6 * f.u * f.u_x + f.v_x, f.v - f.u_xx]

    def exact(self, t: Array, x: Array) -> dict[str, Array]:
        u = self.speed / 2 / np.cosh(np.sqrt(self.speed) / 2 * (x - self.speed * t)) ** 2
        return {"u": u, "v": self.speed * u - 3 * u**2}

    def problem(self) -> Problem:
        places = ("initial", "u"), ("left", "u"), ("right", "u"), ("right", "v")
        conditions = [Condition(edge, name, partial(_one, self.exact, name)) for edge, name in places]
        ranges = (0, self.duration), (-4, 8)
        return Problem(self.name, *ranges, self.equation, conditions, exact=self.exact, fields=("u", "v"))


class Kovasznay(Parameters):
    """The steady flow behind a grid of bars, from its velocity on the boundary."""

    name = "kovasznay"
    reynolds: float = Field(40.0, gt=0)

    def equation(self, f: Fields) -> list[Tensor]:
        along = f.u * f.u_x + f.v * f.u_y + f.p_x - f.u_laplacian / self.reynolds
        across = f.u * f.v_x + f.v * f.v_y + f.p_y - f.v_laplacian / self.reynolds
        return [along, across, f.u_x + f.v_y]

    def exact(self, x: Array, y: Array) -> dict[str, Array]:
        rate = self.reynolds / 2 - np.hypot(self.reynolds / 2, 2 * np.pi)
        decay, phase = np.exp(rate * x), 2 * np.pi * y
        u, v = 1 - decay * np.cos(phase), rate / (2 * np.pi) * decay * np.sin(phase)
        return {"u": u, "v": v, "p": (1 - decay**2) / 2}

    def problem(self) -> Problem:
        places = product(("left", "right", "bottom", "top"), "uv")
        conditions = [Condition(edge, name, partial(_one, self.exact, name)) for edge, name in places]
        shape: dict[str, Any] = {"x": (-0.5, 1), "y": (-0.5, 1.5), "fields": ("u", "v", "p")}
        return Problem(self.name, equation=self.equation, conditions=conditions, exact=self.exact, **shape)


def _one(exact: Callable[..., dict[str, Array]], name: str, *coordinates: Array) -> Array:
    return exact(*coordinates)[name]


_TABLES: tuple[type[Parameters], ...] = (
    *(AdvectionDispersion, Burgers, AllenCahn, Diffusion, Wave),
    *(PeriodicWave, Schrodinger, KortewegDeVries, Kovasznay),
)
PROBLEMS = {table.name: table for table in _TABLES}
