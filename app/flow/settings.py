"""FLOW.toml, and the `config.toml` of a flow's run. Nothing here needs TensorFlow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import tomli_w
from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationInfo, field_validator, model_validator

from ..arrays import Array
from ..data import DataSettings, Observations
from ..errors import InputError
from ..files import read_toml
from ..geometry import Wall, Zone, Zones
from ..geometry.bodies import AnyBody, Body
from ..geometry.open_wall import StatedWall
from ..geometry.stating import WallTable
from ..physics.equations import (
    LOADS,
    Axisymmetric,
    AxisymmetricMean,
    Equations,
    NavierStokes,
    ReynoldsAveraged,
)
from ..physics.loads import Reference
from ..schema import Settings
from ..simulation.plan import Plan, plan_simulation
from ..simulation.settings import SimulationSettings
from ..training.settings import Activation, RunSettings, TrainingSettings, Widths

BatchSize = Annotated[int, Field(ge=1, le=1_000_000)]


class Fluid(Settings):
    viscosity: PositiveFloat | None = None  # kinematic
    density: PositiveFloat = 1.0


class Pressure(Settings):
    """The `[pressure]` table says where the pressure is zero. By default that is the best that is known."""

    taps: Path | None = None
    reference: Literal["free-stream", "mean"] | None = None

    @field_validator("taps")
    @classmethod
    def _beside_the_settings(cls, taps: Path | None, info: ValidationInfo) -> Path | None:
        return taps and Path((info.context or {}).get("folder", "."), taps.expanduser()).resolve()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.taps and self.reference:
            raise ValueError("taps fix the reference; remove 'taps' or 'reference'")
        return self


class FlowTraining(TrainingSettings):
    """The `[training]` table, with the defaults of `reconstruct`. Cases and recipes lay theirs over it."""

    recipe: Literal["fast", "paper"] = "fast"
    quick: bool = False  # few steps unless they are stated, and no loads between the frames

    widths: Annotated[Widths, Field(min_length=1)] = (64, 64, 64, 64, 64)
    pressure_widths: Widths = (64, 64, 64)  # empty: one network gives all three fields
    activation: Activation = "swish"
    scaling: bool = True
    unit_length: PositiveFloat | None = None
    fourier_features: Annotated[int, Field(ge=0, le=1024)] = 48
    body_features: bool = True
    pressure_correction: bool = True

    optimizer: Literal["soap", "adam"] = "soap"
    schedule: Literal["trapezoid", "staircase"] = "trapezoid"
    learning_rates: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (0.015,)
    data_batch: BatchSize = 3072  # cheap, and with fewer the noise of the batches adds to that of the data
    physics_batch: BatchSize = 512
    collocation_points: Annotated[int, Field(ge=100, le=10**7)] | None = None  # that batches are drawn from
    edge_batch: BatchSize = 384  # each of boundary, initial and no-slip

    loss: Literal["robust", "squared"] = "robust"
    physics_weight: NonNegativeFloat | None = None
    continuity_factor: PositiveFloat | None = None
    wall_condition: Literal["no-slip", "slip"] | None = None
    draws: Literal["importance", "uniform"] = "importance"
    vorticity_cutoff: PositiveFloat | None = None  # for uniform draws, in reference units
    kept_fraction: Annotated[float, Field(ge=0, le=1)] = 0.05  # of the points below the cutoff
    zonal_balance: bool = False

    hold_out: bool = True
    windows: Annotated[int, Field(ge=1, le=1000)] | None = None
    ensemble: Annotated[int, Field(ge=1, le=64)] = 1

    @field_validator("loss", mode="before")
    @classmethod
    def _explain_huber(cls, loss: object) -> object:
        if loss == "huber":
            raise ValueError("this loss is gone: remove the key, and the default robust loss replaces it")
        return loss

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.schedule == "trapezoid" and len(self.learning_rates) > 1:
            raise ValueError("the trapezoid schedule takes one of 'learning_rates', its peak")
        if self.draws == "importance" and self.vorticity_cutoff is not None:
            raise ValueError("'vorticity_cutoff' needs draws = \"uniform\"")
        if self.zonal_balance and self.zonal_interval == 0:
            raise ValueError("'zonal_balance' needs a 'zonal_interval' above 0")
        return self


class FlowSettings(RunSettings):
    data: DataSettings = DataSettings()
    fluid: Fluid = Fluid()
    reference: Reference = Reference()
    body: tuple[AnyBody, ...] = ()
    wall: tuple[StatedWall, ...] = ()
    pressure: Pressure = Pressure()
    simulation: SimulationSettings = SimulationSettings()
    training: FlowTraining = FlowTraining()

    @field_validator("body", "wall", "zone", mode="before")
    @classmethod
    def _one_or_many(cls, tables: Any) -> Any:
        return [tables] if isinstance(tables, dict | Wall | Zone) else tables

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.data.space.clock and any(wall.moves for wall in self.walls):
            raise ValueError("the data is steady, but a body moves")
        if period := self.data.period:
            for frequency in (frequency for wall in self.walls for frequency in wall.frequencies):
                if abs(frequency * period / max(round(frequency * period), 1) - 1) > 0.01:
                    raise ValueError(
                        f"data.period is {period:g}, but a body's motion repeats every {1 / frequency:.4g}"
                    )
        rigid = [body.table for body in self.body if isinstance(body, Body)]
        if self.data.symmetry_axis is not None and any(table.heave or table.pitch for table in rigid):
            raise ValueError("a body in an axisymmetric flow can only surge along the axis")
        if self.data.dimensions:
            self._check_dimensions()
        if self.pressure.reference == "free-stream" and self.data.space.clock:
            raise ValueError(
                "only a steady or mean flow has a free-stream reference; taps fix it in any flow"
            )
        Zones(self.zone, self.data.space.coordinates if self.data.dimensions else "txyz")
        return self

    def _check_dimensions(self) -> None:
        """These wait until the vectors have shown whether they fill a plane or a volume."""
        if self.data.dimensions == 2:
            if self.reference.area and self.data.symmetry_axis is None:
                raise ValueError(
                    "reference.area needs a volume or data.symmetry_axis; planar loads are per span"
                )
            if any(wall.dimensions == 3 for wall in self.walls):
                raise ValueError(
                    "the vectors lie in a plane, but a body or a wall is stated in three dimensions"
                )
        elif any(getattr(body, "dimensions", 2) == 2 for body in self.body):
            raise ValueError('the vectors fill a volume, so each body must have the shape "sphere" or "mesh"')
        elif self.data.symmetry_axis is not None or self.training.draws == "uniform":
            raise ValueError('the vectors fill a volume; symmetry_axis and draws = "uniform" are for a plane')

    @classmethod
    def load(cls, path: Path | None, /, **changes: Any) -> Self:
        """The settings in a FLOW.toml, if there is one, with the tables of `changes` laid over them."""
        stated = cls.parse(read_toml(path), str(path), {"folder": path.parent}) if path else cls()
        return stated.changed(**changes)

    @property
    def bodies(self) -> tuple[Wall, ...]:
        """The bodies that are known. Once the vectors have been assessed, all are."""
        return tuple(body for body in self.body if isinstance(body, Wall))

    @property
    def walls(self) -> tuple[Wall, ...]:
        return (*self.bodies, *self.wall)

    @property
    def attachments(self) -> dict[str, Mapping[str, Array]]:
        tables = (getattr(wall, "table", wall) for wall in (*self.body, *self.wall))
        found = (table.attachment for table in tables if isinstance(table, WallTable))
        return {attachment.name: attachment.arrays for attachment in found if attachment}

    @property
    def reference_scales(self) -> tuple[float, float]:
        """The reference length and speed, once a run has resolved them."""
        assert self.reference.length and self.reference.velocity
        return self.reference.length, self.reference.velocity

    @property
    def dynamic_pressure(self) -> float:
        return self.fluid.density * self.reference_scales[1] ** 2 / 2

    @property
    def load_units(self) -> dict[str, float]:
        """A load's coefficient is the load over its unit."""
        length, speed = self.reference_scales
        force = self.dynamic_pressure * (self.reference.area or length)
        arms = {"f": 1.0, "m": length, "p": speed}  # of the forces, the moments and the power
        return {name: force * arms[name[0]] for name in LOADS[len(self.data.space.axes)]}

    def equations(self, observations: Observations, length: float = 1.0, speed: float = 1.0) -> Equations:
        """The equations that suit these vectors."""
        names, axis = observations.names, self.data.symmetry_axis
        fluid = (self.fluid.viscosity or 0.0, self.fluid.density, length, speed, observations.space)
        if axis is None:
            return (ReynoldsAveraged if "uu" in names else NavierStokes)(*fluid, measured=names)
        side = 1.0 if np.mean(observations.places[:, 1] > axis) > 0.45 else -1.0
        return (AxisymmetricMean if "uu" in names else Axisymmetric)(
            *fluid, measured=names, axis=axis, side=side
        )

    def simulation_plan(self) -> Plan:
        bodies = [body for body in self.body if isinstance(body, Body) and body.dimensions == 2]
        if self.wall or self.data.symmetry_axis is not None or len(bodies) < len(self.body):
            limits = "no [[wall]], no outlines, mask, sphere or mesh, and no symmetry_axis"
            raise InputError(f"the solver simulates planar flow round rigid, closed bodies: {limits}")
        fluid, reference = self.fluid, self.reference
        return plan_simulation(
            bodies, fluid.viscosity, fluid.density, reference.length, reference.velocity, self.simulation
        )

    def simulated_toml(self, plan: Plan) -> str:
        """The FLOW.toml that goes with the files which `plan` has made."""
        # [data] and [run] describe other files, and the simulated data is in the bodies' own numbers.
        left_out: Any = {"data": True, "run": True, "pressure": True, "body": {"__all__": {"converted_from"}}}
        table = self.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude=left_out)
        table["reference"] = {"length": plan.reference_length, "velocity": plan.reference_velocity}
        return tomli_w.dumps(table | {"simulation": plan.settings.model_dump(mode="json")})
