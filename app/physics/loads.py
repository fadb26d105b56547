"""Force, moment and power of the fluid on a wall, from any field that can be sampled."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import PositiveFloat

from ..arrays import Array
from ..geometry.space import norm, points_at
from ..geometry.vectors import cross
from ..geometry.walls import Surface, Wall, fading
from ..schema import Settings
from .equations import LOADS, Equations
from .fields import Fields

Sample = Callable[[Array], Mapping[str, Array]]
"""Gives the coordinates and the equations' `derivatives` at rows of points."""

LAYER_NODES = {2: 24, 3: 12}
MOST_STRETCH = 10.0  # or the fan of fluid round a sharp corner would all act on one panel


class Reference(Settings):
    """The `[reference]` table, for force coefficients and the Reynolds number."""

    length: PositiveFloat | None = None
    velocity: PositiveFloat | None = None
    area: PositiveFloat | None = None  # of a body in space; planar loads are per unit span

    def resolved(
        self, walls: Sequence[Wall], stream: Iterable[float], length: float = 1.0, speed: float = 1.0
    ) -> tuple[float, float]:
        """Gives the length and the speed. Every command derives those that are not stated in this way.

        They are the first body's length and the speed of the stream, or in still fluid the peak speed of
        the walls. `length` and `speed` serve where there is no body.
        """
        peak = max((wall.peak_speed for wall in walls), default=0.0)
        length = self.length or (walls[0].length if walls else length)
        return length, self.velocity or math.hypot(*stream) or peak or speed


class Stresses(NamedTuple):
    """The stresses (times, panels) on a wall. The shear is a vector along it, and NaN if it is unknown."""

    wall: Wall
    times: Array
    surface: Surface
    pressure: Array
    shear: Array
    spans: Array | float = 1.0  # how far each panel extends out of the plane

    def panel_loads(self) -> dict[str, Array]:
        """Each panel's `LOADS`, whole and in two parts. The whole leaves out an unknown shear.

        The moment is about the pivot, right-handed, and the power is traction times wall velocity.
        """
        places, normals, lengths, velocities = self.surface
        areas = lengths * self.spans
        arms, names = places - self.wall.pivot(self.times)[:, None], LOADS[self.wall.dimensions]
        forces = {
            "pressure": (-self.pressure * areas)[..., None] * normals,
            "shear": self.shear * areas[..., None],
        }
        parts: dict[str, Array] = {}
        for part, force in forces.items():
            power = np.sum(force * velocities, axis=-1, keepdims=True)
            loads = np.moveaxis(np.concatenate([force, cross(arms, force), power], axis=-1), -1, 0)
            parts |= {f"{name}_{part}": values for name, values in zip(names, loads, strict=True)}
        whole = {name: parts[f"{name}_pressure"] + np.nan_to_num(parts[f"{name}_shear"]) for name in names}
        return whole | parts

    def loads(self) -> dict[str, Array]:
        return {name: values.sum(axis=1) for name, values in self.panel_loads().items()}


def wall_stresses(sample: Sample, wall: Wall, equations: Equations, times: Array) -> Stresses:
    """The field's own pressure and shear at the wall."""
    surface = wall.surface(times)
    f, normals = Fields.of(sample(points_at(times, surface.places))), surface.normals
    traction = np.einsum("nij,nj->ni", equations.stress(f), np.vstack([*normals])).reshape(normals.shape)
    pressure, spans = f.p.reshape(surface.areas.shape), equations.span(surface.places)
    shear = tangential(traction, normals)
    if not wall.rigid:
        # A wall that stretches has a viscous stress across it. The slopes along the wall give that best.
        gradient, flat = equations.velocity_gradient(f), np.vstack([*normals])
        stretching = equations.divergence(f) - np.einsum("ni,nij,nj->n", flat, gradient, flat)
        viscosity = equations.density * equations.viscosity
        shear -= 2 * viscosity * stretching.reshape(pressure.shape)[..., None] * normals
    return Stresses(wall, times, surface, pressure, shear, spans)


def tangential(vectors: Array, normals: Array) -> Array:
    return vectors - normals * np.sum(vectors * normals, axis=-1, keepdims=True)


def balanced(
    stresses: Stresses,
    sample: Sample,
    equations: Equations,
    depth: float,
    clearance: Callable[[Array], Array],
) -> Stresses:
    """The stresses that balance the momentum of the fluid within `depth` of the wall.

    No vector lies on the wall, so the velocity's slope there is the least certain part of a field. What it
    gets wrong shows as a momentum residual r in the layer above. As in von Kármán's momentum integral, the
    traction τ becomes  τ - ρ ∫ w r dn,  where the window w fades with the height n. An exact solution's
    stresses stay as they are.

    `clearance` gives the distance of points from the nearest wall, and zero outside the view.
    """
    surface, wall = stresses.surface, stresses.wall
    first = Surface(*(part[0] for part in surface))
    neighbours = wall.neighbours(first)

    def cross_sections(places: Array) -> Array:
        """This grows as the area that each panel's normals pass through does."""
        return norm(places[:, neighbours] - places[:, :, None]).mean(axis=-1) ** (wall.dimensions - 1)

    nodes, weights = np.polynomial.legendre.leggauss(LAYER_NODES[wall.dimensions])
    missing = np.zeros_like(surface.places)
    on_wall = np.minimum(clearance(points_at(stresses.times, surface.places)), 0)  # rounding of a curved wall
    for root, weight in zip((nodes + 1) / 2, weights, strict=True):
        height = depth * root**3  # a network can bend within a hundredth of the depth from the wall
        places = surface.places + height * surface.normals
        points = points_at(stresses.times, places)
        residual = np.column_stack(equations.imbalance(Fields.of(sample(points))))
        # In a hollow or a narrow gap, the fluid counts for the nearer wall.
        residual[clearance(points) - on_wall < 0.9 * height] = 0
        stretch = np.minimum(cross_sections(places) / cross_sections(surface.places), MOST_STRETCH)
        thickness = 1.5 * weight * root**2 * depth * fading(height / depth)
        missing -= equations.density * thickness * stretch[..., None] * residual.reshape(places.shape)
    # The correction is spread along the wall in a way that keeps its integral.
    kernel = np.exp(-0.5 * (3 * wall.separations(first) / depth) ** 2)
    missing = kernel / (first.areas @ kernel) @ (missing * surface.areas[..., None])
    missing *= (first.areas / surface.areas)[..., None]
    return stresses._replace(
        pressure=stresses.pressure - np.sum(missing * surface.normals, axis=-1),
        shear=stresses.shear + tangential(missing, surface.normals),
    )


def control_volume_loads(
    sample: Sample, wall: Wall, equations: Equations, times: Array, reach: float
) -> Array:
    """The `LOADS` at each time from the momentum of the fluid within `reach`, with no wall stress.

    The force is  F = ∫ ρ u (u - c)·∇w - ρ w (∂u/∂t + c·∇u) + (p - τ)·∇w dV,  where the window w fades from
    one to zero and moves with the wall's velocity c. That is the mean of many sharp-edged volumes. A wall
    that deforms has no one velocity, so there c is the fluid's own, and the power is left unknown.
    """
    loads = np.empty((len(times), len(LOADS[wall.dimensions])))
    for row, t, (places, volumes, slopes) in zip(loads, times, wall.volumes(times, reach), strict=True):
        f = Fields.of(sample(points_at(t, places)))
        velocity, span = equations.velocity(f), equations.span(places)
        carried = wall.velocity(t, places) if wall.rigid else velocity
        volumes, slopes = volumes * span, slopes * span[:, None]
        rate = equations.velocity(f, "_t") + np.einsum("nij,nj->ni", equations.velocity_gradient(f), carried)
        # Only differences matter, and the lattice cancels a uniform part only approximately.
        departure, pressure = velocity - velocity.mean(axis=0), f.p - f.p.mean()
        inflow = np.sum((velocity - carried) * slopes, axis=1, keepdims=True)
        forces = equations.density * (inflow * departure - volumes[:, None] * rate)
        forces += pressure[:, None] * slopes - np.einsum("nij,nj->ni", equations.stress(f), slopes)
        # A parcel's arm changes as it moves through the volume.
        turning = equations.density * volumes @ cross(velocity - carried, departure)
        moment, power = cross(places - wall.pivot(t), forces).sum(axis=0) + turning, np.nan
        if wall.rigid:
            steps = np.eye(wall.dimensions) * wall.length
            swings = wall.velocity(t, wall.pivot(t) + steps) - wall.velocity(t, wall.pivot(t))
            work_of_turning = turning @ cross(steps, swings).sum(axis=0) / (2 * wall.length**2)
            power = np.sum(carried * forces) + work_of_turning
        row[:] = (*forces.sum(axis=0), *moment, power)
    return loads


def combined_loads(
    loads: Sequence[Mapping[str, Array]], walls: Sequence[Wall], times: Array
) -> dict[str, Array]:
    """The sum over the walls, with moments about the first one's pivot."""
    total = {name: sum((own[name] for own in loads), np.zeros(len(times))) for name in loads[0]}
    for own, wall in zip(loads, walls, strict=True):
        arms, axes = wall.pivot(times) - walls[0].pivot(times), wall.dimensions
        for part in (name.removeprefix("fx") for name in own if name.startswith("fx")):
            force = np.column_stack([own[name + part] for name in LOADS[axes][:axes]])
            for name, moment in zip(LOADS[axes][axes:-1], cross(arms, force).T, strict=True):
                total[name + part] += moment
    return total
