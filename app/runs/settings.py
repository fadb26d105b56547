"""FLOW.toml, and the `config.toml` of a flow's run. Nothing here needs TensorFlow."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from ..data import Assessment, DataSettings
from ..geometry import Body
from ..physics.reference import Reference
from ..samplers.settings import SamplerSettings
from ..schema import Settings
from ..simulation.plan import Plan, plan_simulation
from ..simulation.settings import SimulationSettings
from .record import FORMAT, RunRecord, TrainingSettings, Zoned, merged, read_toml

Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=2048)], ...], Field(max_length=64)]
BatchSize = Annotated[int, Field(ge=1, le=1_000_000)]


class Fluid(Settings):
    viscosity: PositiveFloat | None = None  # kinematic
    density: PositiveFloat = 1.0


class FlowTraining(TrainingSettings):
    """The `[training]` table, with the defaults of `reconstruct`. Cases and recipes lay theirs over it."""

    recipe: Literal["fast", "paper"] = "fast"

    widths: Annotated[Widths, Field(min_length=1)] = (64, 64, 64, 64, 64)
    pressure_widths: Widths = (64, 64, 64)  # empty: one network gives all three fields
    activation: Literal["swish", "tanh", "sigmoid", "sin"] = "swish"
    scaling: bool = True
    fourier_features: Annotated[int, Field(ge=0, le=1024)] = 48
    body_features: bool = True
    pressure_correction: bool = True

    optimizer: Literal["soap", "adam"] = "soap"
    schedule: Literal["trapezoid", "staircase"] = "trapezoid"
    learning_rates: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (0.015,)
    data_batch: BatchSize = 3072  # cheap, and with fewer the noise of the batches adds to that of the data
    physics_batch: BatchSize = 512
    edge_batch: BatchSize = 384  # each of boundary, initial and no-slip

    loss: Literal["robust", "huber", "squared"] = "robust"
    physics_weight: NonNegativeFloat | None = None
    continuity_factor: PositiveFloat | None = None
    draws: Literal["importance", "uniform"] = "importance"
    vorticity_cutoff: PositiveFloat | None = None  # for uniform draws, in reference units
    kept_fraction: Annotated[float, Field(ge=0, le=1)] = 0.05  # of the points below the cutoff
    sampler: SamplerSettings = SamplerSettings()
    zonal_balance: bool = False

    hold_out: bool = True
    windows: Annotated[int, Field(ge=1, le=1000)] | None = None
    ensemble: Annotated[int, Field(ge=1, le=64)] = 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.schedule == "trapezoid" and len(self.learning_rates) > 1:
            raise ValueError("the trapezoid schedule takes one of 'learning_rates', its peak")
        if self.draws == "importance" and self.vorticity_cutoff is not None:
            raise ValueError("'vorticity_cutoff' needs draws = \"uniform\"")
        if self.zonal_balance and self.zonal_interval == 0:
            raise ValueError("'zonal_balance' needs a 'zonal_interval' above 0")
        return self


class FlowSettings(Zoned):
    run: RunRecord | None = None
    data: DataSettings = DataSettings()
    fluid: Fluid = Fluid()
    reference: Reference = Reference()
    body: tuple[Body, ...] = ()
    simulation: SimulationSettings = SimulationSettings()
    training: FlowTraining = FlowTraining()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.data.steady and any(body.moves for body in self.body):
            raise ValueError("data.steady is set, but a body moves")
        return self

    def simulation_plan(self) -> Plan:
        fluid, reference = self.fluid, self.reference
        return plan_simulation(
            self.body, fluid.viscosity, fluid.density, reference.length, reference.velocity, self.simulation
        )

    def reference_scales(self, assessment: Assessment) -> tuple[float, float]:
        """The reference length and speed for these vectors. A stream that is stated beats a measured one."""
        vectors = assessment.sound_sample(100_000)
        stream = vectors.stream if self.simulation.stream is None else self.simulation.stream
        shorter_side = float(np.ptp(vectors.points[:, 1:], axis=0).min())
        if np.hypot(*vectors.stream) < 0.1 * max((body.peak_speed for body in self.body), default=0):
            stream = self.simulation.stream or (0, 0)  # the drift that a body stirs up is no stream
        return self.reference.resolved(self.body, stream, shorter_side, vectors.speed)

    def changed(self, **tables: Any) -> "FlowSettings":
        """These settings with `tables` laid over them, checked again."""
        return FlowSettings.parse(merged(self.model_dump(exclude_unset=True), tables), "")


def load_flow_settings(path: Path | None) -> FlowSettings:
    if path is None:
        return FlowSettings()
    return _migrated(FlowSettings.parse(read_toml(path), str(path), {"folder": path.parent}))


def _migrated(settings: FlowSettings) -> FlowSettings:
    """A run keeps the loss that it began with: what format 1 calls "robust" is "huber"."""
    if settings.run and settings.run.format == 1 and settings.training.loss == "robust":
        return settings.changed(run={"format": FORMAT}, training={"loss": "huber"})
    return settings
