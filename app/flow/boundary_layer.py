"""Whether the vectors resolve a wall's boundary layer, and which of them to leave out if they do not."""

from typing import NamedTuple, Self

import numpy as np

from ..arrays import Array
from ..data.stencils import search_tree
from ..geometry import Wall, wall_distance
from ..geometry.space import norm, points_at, times_of
from ..physics.equations import Equations
from ..physics.loads import Sample, Stresses, tangential
from .flow import Flow

WIDEST_GAP = 1.3  # viscous lengths; farther out, a laminar profile is no longer near its tangent at the wall
MOST_SLIP = 0.85
THIN = 4.0  # viscous lengths; vectors farther out than this lie beyond the layer
SUBLAYER = 5.0  # wall units, within which a turbulent profile is still linear
BLASIUS = 0.664
POOLED_VECTORS = 20_000
ROWS, VOTERS = 4, 25  # the rows along a wall that are tested, and the vectors of a row that decide together
OFF_TREND = 0.08  # of the speed outside


class BoundaryLayer(NamedTuple):
    thickness: float  # the viscous length √(ν L / U), or √(2 ν / ω) if that is less
    gap: float  # from the wall to the nearest vectors, where no shadow lies on it
    slip: float  # the speed of those vectors past the wall, over that of vectors farther out
    wall_units: float  # y⁺ = √(u y / ν) of the nearest vectors, or zero in a laminar flow
    condition: str | None  # the wall condition, if the settings state one

    @classmethod
    def of(cls, flow: Flow, wall: Wall) -> Self:
        """Measures the layer on the vectors of a few frames."""
        data, sampling, measured = flow.observations, flow.observations.sampling, []
        for t in data.times[data.spread_frames(8)]:
            frame, surface = data.select(sampling.around(t, POOLED_VECTORS)), wall.surface(t, 200)
            speeds = norm(frame.velocity - wall.velocity(times_of(frame.points), frame.places))
            tree = search_tree(sampling.positions(frame.points))
            gap, nearest = tree.query(sampling.positions(points_at(t, surface.places)))
            outside = surface.places + 12 * np.quantile(gap, 0.15) * surface.normals
            farther = tree.query(sampling.positions(points_at(t, outside)))[1]
            heights = wall.signed_distance(times_of(frame.points[nearest]), frame.places[nearest])
            measured.append([gap, heights, speeds[nearest], speeds[farther], surface.areas])
        gap, heights, inner, outer, areas = np.hstack(measured)
        seen = areas * (gap <= np.quantile(gap, 0.15) + data.spacing)
        speed = np.sqrt(np.average(outer**2, weights=areas))
        rate = max([speed / wall.length, *(np.pi * frequency for frequency in wall.frequencies), 1e-30])
        typical = np.quantile(heights, 0.5, weights=seen, method="inverted_cdf")
        viscosity, nearest_speed = flow.equations.viscosity, np.average(inner, weights=seen)
        thickness = float(np.sqrt(viscosity / rate))
        may_be_turbulent = "uu" in data.names or (not flow.space.clock and typical > WIDEST_GAP * thickness)
        wall_units = np.sqrt(nearest_speed * abs(typical) / viscosity) if may_be_turbulent else 0.0
        slip = inner @ seen / (outer @ seen or 1)
        condition = flow.settings.training.wall_condition
        return cls(thickness, float(typical), float(slip), float(wall_units), condition)

    @property
    def resolved(self) -> bool:
        return self.gap <= WIDEST_GAP * self.thickness and not (self._is_missed or self.slips)

    @property
    def slips(self) -> bool:
        """Whether the vectors show so little of the layer that no-slip would only distort the flow."""
        return self.condition == "slip" if self.condition else self._is_missed

    @property
    def _is_missed(self) -> bool:
        return self.slip > MOST_SLIP or self.gap > THIN * self.thickness or self.wall_units > SUBLAYER

    @property
    def cause(self) -> str:
        if self.wall_units > SUBLAYER:
            return f"the nearest vectors lie at least {self.wall_units:.0f} wall units from the wall"
        if self.gap > WIDEST_GAP * self.thickness:
            return f"the nearest vectors lie {self.gap / self.thickness:.1f} viscous lengths from the wall"
        if self.slip > MOST_SLIP:
            return "the vectors nearest the wall have not slowed down"
        return 'training.wall_condition is "slip"'

    def laminar_shear(self, sample: Sample, equations: Equations, stresses: Stresses) -> Array:
        """The shear 0.664 ρ ν U / δ that Blasius's layer would have under the flow outside it."""
        places, normals, _, velocities = stresses.surface
        outside = equations.velocity(sample(points_at(stresses.times, places + 3 * self.gap * normals)))
        along = tangential(outside.reshape(places.shape) - velocities, normals)
        return BLASIUS * equations.density * equations.viscosity * along / self.thickness


def spoilt_rows(flow: Flow, wall: Wall) -> Array:
    """Marks the vectors along a wall that break away from the flow outside, if the fluid is to slip there.

    Windows that overlap the wall, and its reflections, spoil whole rows, which no median test finds. Taken
    at their word they would pose as a thick slow layer, across which the pressure is wrong. So each row is
    compared with the straight continuation of the two beyond it, from the outermost inwards.
    """
    data, layer = flow.observations, BoundaryLayer.of(flow, wall)
    spoilt = np.zeros(len(data), bool)
    if not layer.slips:
        return spoilt
    heights, pitch = wall_distance([wall], data.points), min(data.spacing, 2 * layer.gap)
    rows = np.floor((heights - max(layer.gap - pitch, 0)) / pitch).clip(0)
    for row in reversed(range(ROWS)):
        if len(own := np.flatnonzero((rows == row) & ~spoilt)) < VOTERS:
            continue
        points, steps = data.points[own], 1e-3 * pitch * np.eye(data.points.shape[1])
        normals = np.column_stack([wall_distance([wall], points + step) - heights[own] for step in steps[1:]])
        outward = np.column_stack([np.zeros(len(own)), pitch * normals / (norm(normals)[:, None] + 1e-300)])
        near, far = (data.sampling.interpolate(points + count * outward) for count in (1.5, 3))
        allowance = OFF_TREND * np.fmax(norm(far), flow.speed / 2) + 6 * flow.noise
        breaks = norm(data.velocity[own] - (2 * near - far)) > allowance
        tree = search_tree(data.places[own])
        condemned = breaks[tree.query(data.places[own], VOTERS)[1]].mean(axis=1) > 0.5
        # A fault of much of a row is one of the method, though it shows less where the flow is slow.
        condemned |= condemned.mean() > 1 / 3
        # The vectors between it and the wall go too, and so do the next ones out, whose windows overlap it.
        inner = np.flatnonzero(rows <= row + 1)
        spoilt[inner] |= condemned[tree.query(data.places[inner])[1]]
    return spoilt
