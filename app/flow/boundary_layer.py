"""Whether the vectors resolve a wall's boundary layer, so that its friction can be measured."""

from typing import NamedTuple, Self

import numpy as np

from ..arrays import Array
from ..data.stencils import search_tree
from ..geometry import Wall
from ..geometry.space import norm, points_at, times_of
from ..geometry.walls import quarter_turn
from ..physics.equations import Equations
from ..physics.loads import Sample, Stresses
from .flow import Flow

WIDEST_GAP = 1.3  # viscous lengths; farther out, a laminar profile is no longer near its tangent at the wall
MOST_SLIP = 0.85
THIN = 4.0  # viscous lengths; vectors farther out than this lie beyond the layer
SUBLAYER = 5.0  # wall units, within which a turbulent profile is still linear
BLASIUS = 0.664
POOLED_VECTORS = 20_000


class BoundaryLayer(NamedTuple):
    thickness: float  # the viscous length √(ν L / U), or √(2 ν / ω) if that is less
    gap: float  # from the wall to the nearest vectors, where no shadow lies on it
    slip: float  # the speed of those vectors past the wall, over that of vectors farther out
    wall_units: float  # y⁺ = √(u y / ν) of the nearest vectors, or zero unless the flow is turbulent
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
        wall_units = np.sqrt(nearest_speed * abs(typical) / viscosity) if "uu" in data.names else 0.0
        slip = inner @ seen / (outer @ seen or 1)
        return cls(
            float(np.sqrt(viscosity / rate)),
            float(typical),
            float(slip),
            float(wall_units),
            flow.settings.training.wall_condition,
        )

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
        along = np.sum((outside.reshape(places.shape) - velocities) * quarter_turn(normals), axis=-1)
        return BLASIUS * equations.density * equations.viscosity * along / self.thickness
