"""A flow to reconstruct: its settings and vectors, and the scales and regions that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..data import Observations
from ..data.stencils import Grid
from ..geometry import Space, Wall, inside_any
from ..geometry.motions import common_period
from ..geometry.region import Cells, Region
from ..geometry.space import norm, places_of
from ..geometry.vectors import bounding_box
from ..geometry.walls import rms_speed
from ..physics.equations import Equations, curl
from ..samplers.domain import Domain
from .holding_out import held_out_kinds
from .measurements import Measurements
from .scales import active_part, correlation_lengths
from .settings import FlowSettings

INSTANTS_PER_PERIOD = 24
UNIT_CELLS, CELLS = 850, (7600, 13_500)  # to a unit of area, and in all
EXACT_ENOUGH = 0.01  # of the fluctuations: the model fits no vector more closely, however certain it is


def _spread(data: Observations) -> float:
    return float(np.sqrt(sum(column.var(dtype=float) for column in data.velocity.T)))


@dataclass(frozen=True, eq=False)
class Flow:
    settings: FlowSettings
    observations: Observations

    @property
    def space(self) -> Space:
        return self.observations.space

    @property
    def walls(self) -> tuple[Wall, ...]:
        return self.settings.walls

    @cached_property
    def frequencies(self) -> list[float]:
        return [frequency for wall in self.walls for frequency in wall.frequencies]

    @cached_property
    def period(self) -> float | None:
        """The stated period, or else that of the bodies' motion if it has one."""
        return self.space.period or common_period(self.frequencies)

    @cached_property
    def span(self) -> Array:
        """The first and the last time, which for a periodic flow lie one period apart."""
        if self.space.period:
            return self.observations.times[0] + np.array([0, self.space.period])
        return self.observations.times[[0, -1 if self.space.clock else 0]]

    def even_times(self, count: int) -> Array:
        return np.linspace(self.span[0], self.span[1], count)

    @cached_property
    def longest_interval(self) -> float:
        """Instants that lie farther apart than this would not follow the bodies' motion."""
        return 1 / (INSTANTS_PER_PERIOD * max(self.frequencies, default=1e-300))

    @cached_property
    def frame_times(self) -> Array:
        """The times at which results are written."""
        sampling = self.observations.sampling
        return sampling.instants(self.longest_interval) if self.space.clock else self.span[:1]

    @cached_property
    def load_times(self) -> Array:
        """The frames, and the times half-way between them, which a quick run leaves out."""
        frames = self.frame_times
        return frames if self.settings.training.quick else np.union1d(frames, (frames[1:] + frames[:-1]) / 2)

    @cached_property
    def frame_interval(self) -> float:
        return float(np.median(np.diff(self.frame_times))) if len(self.frame_times) > 1 else 0.0

    @cached_property
    def region(self) -> Region:
        """The measured area, which reaches down to the open walls that the vectors lie along."""
        data = self.observations
        groups = [slice(None)] if data.sampling.pooled else data.sampling.some_groups(8)
        edges = [wall.surface(0.0).places for wall in self.settings.wall if wall.table.seen]
        corners = np.vstack([places_of(data.bounds), *edges])
        places = np.vstack([*(data.places[rows] for rows in groups), *edges])
        return Region(places, bounding_box(corners))

    @cached_property
    def grid(self) -> Grid | None:
        """The grid of all frames, of which a body may hide part in each; None if they are scattered."""
        data = self.observations
        return data.sampling.grid_of(np.vstack([data.places[rows] for rows in data.sampling.some_groups(4)]))

    @cached_property
    def view(self) -> Region:
        """Where the flow is known: the measured area, with its mirror image in an axis of symmetry."""
        return self.region.including(self.equations.images)

    @cached_property
    def focus(self) -> Array:
        """The place through which a volume is cut for drawing: the first body, or else the most vorticity."""
        data = self.observations
        if self.settings.bodies:
            centre = self.walls[0].extremes(self.frame_times).mean(axis=(0, 1))
            return centre.clip(self.region.low, self.region.high)
        some = data.select(data.sampling.around(data.times[len(data.times) // 2], 20_000))
        if len(self.space.axes) == 2:
            return some.places.mean(axis=0)
        return np.average(some.places, 0, np.nan_to_num(norm(curl(some.sampling.gradients())) ** 2) + 1e-300)

    @cached_property
    def domain(self) -> Domain:
        """Where the equations hold: the measured area less the solids, shadows and gaps included."""

        def is_fluid(points: Array) -> Array:
            return self.region.contains(places_of(points)) & ~inside_any(self.walls, points)

        low, high = np.column_stack([self.span, [self.region.low, self.region.high]])
        return Domain(low, high, allowed=is_fluid)

    @cached_property
    def mean_velocity(self) -> Array:
        return np.array([column.mean(dtype=float) for column in self.observations.velocity.T])

    @cached_property
    def fluctuation(self) -> float:
        """The size of the velocity's departures from its mean."""
        return max(_spread(self.observations), 1e-3 * float(norm(self.mean_velocity)))

    @cached_property
    def active(self) -> Observations:
        return active_part(self.observations, self.noise)

    @cached_property
    def signal(self) -> float:
        """The fluctuation where the flow varies, which is what a network has to describe."""
        if self.has_own_scales or self.observations.sampling.pooled:
            return self.fluctuation
        return max(_spread(self.active), self.fluctuation)

    @cached_property
    def held_out(self) -> Array:
        return held_out_kinds(self.observations, self.region.low)

    @cached_property
    def measurements(self) -> Measurements:
        return Measurements.of(self.observations)

    @cached_property
    def trust(self) -> Array | None:
        return self.measurements.trust(EXACT_ENOUGH * self.fluctuation)

    @cached_property
    def noise(self) -> float:
        """The standard deviation of the noise in one velocity component."""
        if self.measurements.reaches is not None and self.measurements.typical_sigma:
            return self.measurements.typical_sigma
        return float(np.nan_to_num(self.observations.sampling.noise()))

    @cached_property
    def speed(self) -> float:
        """The root mean square speed of the fluid, or of the fastest wall if that is larger."""
        fluid = float(norm([*self.mean_velocity, self.fluctuation]))
        return max([fluid, *(rms_speed(wall, self.even_times(257)) for wall in self.walls)])

    @cached_property
    def length(self) -> float:
        """The length that a model takes as its unit."""
        return self.settings.training.unit_length or self.region.cell(1) / 3

    @cached_property
    def cells(self) -> Cells:
        """The lattice on which the pressure is corrected and its error estimated."""
        is_plain = len(self.space.axes) == 2 and not self.has_own_scales
        wanted = UNIT_CELLS * (self.region.cell(1) / self.length) ** 2 if is_plain else np.inf
        return self.region.cells(self.region.cell(np.clip(wanted, *CELLS)))

    @property
    def vectors_per_unit(self) -> float:
        """How many vectors lie in a unit of the model's space and time."""
        space = (self.region.cell(1) / self.length) ** len(self.space.axes)
        return float(len(self.observations) / (space * max(np.ptp(self.span) * self.speed / self.length, 1)))

    @property
    def has_own_scales(self) -> bool:
        """Whether the flow has layers, whose lengths along and across them the model takes apart."""
        return self.space.is_mean or bool(self.settings.wall)

    def scale_of(self, wall: Wall) -> float:
        """The length of a body. That of an open wall is only as much as is in view, so the flow's serves."""
        return wall.length if wall.closed else self.length

    @cached_property
    def correlation_lengths(self) -> Array:
        return correlation_lengths(self.observations, self.walls, self.noise)

    @cached_property
    def cycle_time(self) -> float:
        return self.observations.sampling.cycle_time(self.fluctuation)

    @property
    def stiffness(self) -> float:
        """How much an error in velocity grows in the momentum residual: by advection, change or diffusion."""
        fluid, frequency = self.equations, max([1 / self.cycle_time, *self.frequencies])
        rate = max(2 * np.pi * frequency, fluid.viscosity * (np.pi / fluid.length) ** 2)
        return max(1.0, rate * fluid.length / fluid.speed)

    @cached_property
    def equations(self) -> Equations:
        """A fixed physics weight is stated in reference units; a derived one needs only the data's own."""
        scales = self.settings.reference_scales if self.settings.training.loss == "squared" else None
        return self.settings.equations(self.observations, *(scales or (self.length, self.speed)))

    @property
    def dynamic_pressure(self) -> float:
        return self.settings.dynamic_pressure
