"""Closed-form flows of a fluid of unit density, to test solvers and models against."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array


@dataclass(frozen=True)
class TaylorVortex:
    """A vortex with no net circulation, spreading as a stream carries it: an exact Navier-Stokes solution.

    At t = 0 it lies at `centre` and turns counter-clockwise, fastest at `radius`, where it has `speed`.
    """

    viscosity: float
    radius: float = 1.0
    speed: float = 1.0
    centre: tuple[float, float] = (0.0, 0.0)
    stream: tuple[float, float] = (0.0, 0.0)

    def fields(self, t: ArrayLike, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array, Array]:
        """Gives u, v and p, the last being zero far away."""
        t = np.asarray(t, dtype=float)
        dx = np.asarray(x) - self.centre[0] - self.stream[0] * t
        dy = np.asarray(y) - self.centre[1] - self.stream[1] * t
        core = self.radius**2 + 2 * self.viscosity * t
        spin = self.speed * self.radius**3 / core**2 * np.exp((1 - (dx**2 + dy**2) / core) / 2)
        return self.stream[0] - spin * dy, self.stream[1] + spin * dx, -core * spin**2 / 2


@dataclass(frozen=True)
class StokesCylinder:
    """A cylinder at x = amplitude cos(2 pi frequency t) in still fluid; exact for a small amplitude."""

    viscosity: float
    diameter: float
    amplitude: float
    frequency: float

    def force(self, t: ArrayLike) -> Array:
        """The force of the fluid on the cylinder, along x and per unit span."""
        displaced = np.pi * self.diameter**2 / 4
        return (-displaced * (2 * self._dipole - 1) * self._rate * self._velocity(t)).real

    def fields(self, t: ArrayLike, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array, Array]:
        """Gives u, v and p outside the cylinder, the last being zero far away."""
        from scipy.special import kv

        radius, velocity = self.diameter / 2, self._velocity(t)
        position = (np.asarray(x) - (velocity / self._rate).real + 1j * np.asarray(y)) / radius
        r, (cos, sin) = np.abs(position), (np.cos(np.angle(position)), np.sin(np.angle(position)))
        z = self._wavenumber * r
        potential, layer = self._dipole / r**2, 2 / kv(0, self._wavenumber)
        radial = (velocity * (potential - layer * kv(1, z) / z)).real * cos
        around = (velocity * (potential - layer * (kv(0, z) + kv(1, z) / z))).real * sin
        pressure = (self._rate * velocity * self._dipole).real * radius * cos / r
        return radial * cos - around * sin, radial * sin + around * cos, pressure

    @property
    def _rate(self) -> complex:
        return 2j * np.pi * self.frequency

    @property
    def _wavenumber(self) -> complex:
        """The wavenumber of the viscous layer, times the radius."""
        return self.diameter / 2 * np.sqrt(self._rate / self.viscosity)

    @property
    def _dipole(self) -> complex:
        """The strength of the outer flow, relative to that without viscosity."""
        from scipy.special import kv

        return kv(2, self._wavenumber) / kv(0, self._wavenumber)

    def _velocity(self, t: ArrayLike) -> Array:
        return self.amplitude * self._rate * np.exp(self._rate * np.asarray(t))


@dataclass(frozen=True)
class JoukowskiAirfoil:
    """Potential flow of unit speed round an airfoil of about unit chord, leaving its cusp smoothly.

    The airfoil is the image, under z = ζ + c²/ζ with c = 1/4, of a circle through ζ = c about `centre`.
    """

    centre: complex = -0.025 + 0.015j
    incidence: float = 0.07

    def outline(self, count: int = 400) -> Array:
        around = self.centre + (0.25 - self.centre) * np.exp(2j * np.pi * (np.arange(count) + 0.5) / count)
        z = around + 0.0625 / around
        return np.column_stack([z.real, z.imag])

    @property
    def circulation(self) -> float:
        """The circulation is clockwise, and equals the lift."""
        return float(4 * np.pi * self._radius * np.sin(self.incidence - np.angle(0.25 - self.centre)))

    def fields(self, t: ArrayLike, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array, Array]:
        """Gives u, v and p, the last being zero far away. All are NaN inside the airfoil."""
        arm = self._arm(x, y)
        inside = abs(arm) < self._radius * (1 - 1e-9)
        conjugate = np.where(inside, complex(np.nan, np.nan), self._conjugate(arm))
        return conjugate.real, -conjugate.imag, (1 - abs(conjugate) ** 2) / 2

    def surface_pressure(self, x: ArrayLike, y: ArrayLike) -> Array:
        """The pressure on the airfoil, at places that may miss its surface by a little."""
        arm = self._arm(x, y)
        return (1 - abs(self._conjugate(arm * self._radius / abs(arm))) ** 2) / 2

    @property
    def _radius(self) -> float:
        return abs(0.25 - self.centre)

    def _arm(self, x: ArrayLike, y: ArrayLike) -> Array:
        """The place in the plane of ζ, from the circle's centre."""
        z = np.asarray(x) + 1j * np.asarray(y)
        arms = (z + np.multiply.outer([1, -1], np.sqrt(z * z - 0.25))) / 2 - self.centre
        return np.where(abs(arms[0]) > abs(arms[1]), *arms)

    def _conjugate(self, arm: Array) -> Array:
        """The conjugate velocity u - iv."""
        stream = np.exp(-1j * self.incidence)
        on_circle = stream - self._radius**2 / (stream * arm**2) + 1j * self.circulation / (2 * np.pi * arm)
        return on_circle / (1 - 0.0625 / (arm + self.centre) ** 2)


@dataclass(frozen=True)
class HillsVortex:
    """A spherical vortex of unit radius, at rest in a unit stream along its axis y = 0. It is inviscid."""

    def fields(self, t: ArrayLike, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array, Array]:
        """Gives u, v and p, the last being zero far away."""
        x, y = np.asarray(x), np.asarray(y)
        squared = x * x + y * y
        inside, outer = squared < 1, np.maximum(squared, 1) ** -2.5
        u = np.where(inside, 1.5 * (squared + y * y - 1), 1 + outer * (y * y / 2 - x * x))
        v = -1.5 * x * y * np.where(inside, 1, outer)
        # The total head is uniform outside, and inside it falls in proportion to the stream function.
        head = 0.5 + np.where(inside, 7.5 * 0.75 * y * y * (squared - 1), 0)
        return u, v, head - (u * u + v * v) / 2


@dataclass(frozen=True)
class Beltrami:
    """An Arnold-Beltrami-Childress flow, decaying as a stream carries it: an exact Navier-Stokes solution.

    Seen from the stream, its vorticity is `wavenumber` times its velocity, so the total head is uniform.
    """

    viscosity: float
    wavenumber: float = 1.0
    amplitudes: tuple[float, float, float] = (1.0, 0.8, 0.6)
    stream: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def fields(
        self, t: ArrayLike, x: ArrayLike, y: ArrayLike, z: ArrayLike
    ) -> tuple[Array, Array, Array, Array]:
        """Gives u, v, w and p, the last being zero where the fluid moves with the stream."""
        t = np.asarray(t, dtype=float)
        kx, ky, kz = (
            self.wavenumber * (np.asarray(place) - speed * t)
            for place, speed in zip((x, y, z), self.stream, strict=True)
        )
        a, b, c = (size * np.exp(-self.viscosity * self.wavenumber**2 * t) for size in self.amplitudes)
        u = a * np.sin(kz) + c * np.cos(ky)
        v = b * np.sin(kx) + a * np.cos(kz)
        w = c * np.sin(ky) + b * np.cos(kx)
        return self.stream[0] + u, self.stream[1] + v, self.stream[2] + w, -(u * u + v * v + w * w) / 2
