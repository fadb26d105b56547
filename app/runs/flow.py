"""A flow to reconstruct: its settings and vectors, and the scales and regions that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import ConvexHull, QhullError

from ..arrays import Array
from ..data import Observations, noise_level
from ..data.neighbours import typical_spacing
from ..data.pace import cycle_time
from ..data.storage import load_observations
from ..data.support import Support
from ..errors import InputError
from ..geometry import Zones, inside_any
from ..geometry.motion import common_period
from ..physics.navier_stokes import NavierStokes
from ..samplers.domain import Domain
from .folder import RunFolder
from .settings import FlowSettings, load_flow_settings

FEWEST_SPARSE_FRAMES, MOST_SPARSE_FRAMES = 201, 1000
NEVER = 1e30  # the time scale of a steady flow


@dataclass(frozen=True, eq=False)
class Flow:
    settings: FlowSettings
    observations: Observations

    @classmethod
    def of(cls, folder: RunFolder) -> "Flow":
        return cls(load_flow_settings(folder.config), load_observations(folder.observations))

    @cached_property
    def bounds(self) -> Array:
        """The lowest and the highest t, x, y of the vectors."""
        return np.array([self.observations.points.min(axis=0), self.observations.points.max(axis=0)])

    def even_times(self, count: int) -> Array:
        return np.linspace(self.bounds[0, 0], self.bounds[1, 0], count)

    @cached_property
    def frame_times(self) -> Array:
        """The times at which results are written: the frames', unless nearly every vector has its own."""
        times = self.observations.times
        if self.settings.data.steady:
            return times[:1]
        if self.observations.sparse and len(times) > MOST_SPARSE_FRAMES:
            return self.even_times(min(max(FEWEST_SPARSE_FRAMES, self.instants_needed), len(times)))
        return times

    @property
    def frame_interval(self) -> float:
        return float(np.median(np.diff(self.frame_times))) if len(self.frame_times) > 1 else 0.0

    @cached_property
    def instants_needed(self) -> int:
        """How many even times follow the record: the flow moves by one vector from each to the next."""
        data = self.observations
        intervals = [1 / (24 * each) for body in self.settings.body for each in body.repeat_frequencies]
        if data.sparse:
            intervals.append(typical_spacing(data.space_time(data.points[:200_000])) / data.speed)
        return 1 + int(np.ptp(data.times) / min(intervals, default=np.inf))

    @cached_property
    def period(self) -> float | None:
        """The period of the bodies' motion, if it has one."""
        return common_period([each for body in self.settings.body for each in body.repeat_frequencies])

    @property
    def span(self) -> Array:
        """The times over which a model's tables of time run."""
        return self.unit[0] * np.array([-1, 1]) if self.settings.data.steady else self.bounds[:, 0]

    @property
    def dynamic_pressure(self) -> float:
        assert self.settings.reference.velocity is not None
        return self.settings.fluid.density * self.settings.reference.velocity**2 / 2

    @cached_property
    def zones(self) -> Zones:
        return Zones(self.settings.zone)

    @cached_property
    def support(self) -> Support:
        return Support(self.observations, self.settings.data.steady)

    @cached_property
    def hull(self) -> shapely.Polygon:
        """The convex outline of the measured area."""
        places = self.observations.points[:, 1:]
        if not self.observations.sparse:
            frames = self.observations.spread_frames(8)
            places = np.vstack([places[self.observations.frame_rows(index)] for index in frames])
        try:
            hull = shapely.Polygon(places[ConvexHull(places - self.bounds[0, 1:]).vertices])
        except QhullError:
            raise InputError("the vectors lie along one line; a reconstruction needs an area") from None
        hull = hull.buffer(1e-6 * np.sqrt(hull.area), join_style="mitre")
        shapely.prepare(hull)
        return hull

    @cached_property
    def domain(self) -> Domain:
        """Where the equations hold: the measured area less the bodies, shadows and gaps included."""

        def is_fluid(points: Array) -> Array:
            return shapely.contains_xy(self.hull, *points[:, 1:].T) & ~inside_any(self.settings.body, points)

        return Domain(self.bounds[0], self.bounds[1], allowed=is_fluid)

    @cached_property
    def mean_velocity(self) -> Array:
        return self.observations.velocity.mean(axis=0, dtype=float)

    @cached_property
    def fluctuation(self) -> float:
        """The size of the velocity's departures from its mean: what a network has to describe."""
        spread = np.sqrt(self.observations.velocity.var(axis=0, dtype=float).sum())
        return float(max(spread, 1e-3 * np.hypot(*self.mean_velocity)))

    @cached_property
    def noise(self) -> float:
        """The standard deviation of the noise in one velocity component."""
        return float(np.nan_to_num(noise_level(self.observations)))

    @cached_property
    def speed(self) -> float:
        """The root mean square speed of the fluid, or of the fastest body if that is larger."""
        times = self.even_times(257)[:, None]
        walls = [body.velocity(times, body.to_world(times, body.hull)) for body in self.settings.body]
        fluid = np.hypot(np.hypot(*self.mean_velocity), self.fluctuation)
        return float(max([fluid, *(np.sqrt((wall**2).sum(axis=-1).mean()) for wall in walls)]))

    @cached_property
    def unit(self) -> Array:
        """The time and the lengths by which a model divides t, x, y."""
        length = np.sqrt(self.hull.area) / 3
        return np.array([NEVER if self.settings.data.steady else length / self.speed, length, length])

    @cached_property
    def cycle(self) -> float:
        return cycle_time(self.observations, self.fluctuation)

    @property
    def stiffness(self) -> float:
        """How much an error in velocity grows in the momentum residual: by advection, change or diffusion."""
        fluid = self.equations
        frequency = max([1 / self.cycle, *(each for body in self.settings.body for each in body.frequencies)])
        rate = max(2 * np.pi * frequency, fluid.viscosity * (np.pi / fluid.length) ** 2)
        return max(1.0, rate * fluid.length / fluid.speed)

    @cached_property
    def equations(self) -> NavierStokes:
        """A fixed physics weight is stated in reference units; a derived one needs only the data's own."""
        settings = self.settings
        length, speed = self.unit[1], self.speed
        if settings.training.loss == "squared":
            length, speed = settings.reference.length or length, settings.reference.velocity or speed
        assert settings.fluid.viscosity is not None
        fluid = settings.fluid.viscosity, settings.fluid.density
        return NavierStokes(*fluid, float(length), float(speed), settings.data.steady)
