"""A flow's first stage: read the vectors, check them, and settle every setting that was left open."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from ..arrays import Array
from ..data import Observations
from ..data.checks import Assessment, check_observations
from ..data.reading import read_observations, read_taps, read_truth
from ..errors import InputError
from ..geometry import default_zones
from ..geometry.space import norm
from ..geometry.zones import stream_axes, wall_zones
from ..progress import log
from ..training.settings import InputFile
from ..training.task import Results
from .boundary_layer import spoilt_rows
from .flow import Flow
from .placing import placed_walls
from .reference import usable_taps
from .scales import free_stream, mean_length, record_length
from .settings import FlowSettings, FlowTraining
from .windows import window_count

ZONAL_EVENTS = 40
STEPS, STEADY_STEPS = (6000, 12_000), (4000, 7000)  # the fewest and the most
QUICK_SHARE = 0.15  # of the fewest
# The sparser the vectors, the more the equations must supply. They are counted in a unit of space and time.
PHYSICS_WEIGHTS, DENSE = (0.1, 1.0), 40_000
STEADY_DENSE = 500_000  # a steady flow has no other frames to lean on
STEADY_CONTINUITY = 3.0  # continuity holds exactly, and carries the flow across a gap to the wall
TURBULENT_SHARE = 1 / 3  # of that weight: stresses are noisy, so their equations hold less well
CORRELATIONS_PER_UNIT = 3.0


def assess(observations: Observations, settings: FlowSettings) -> tuple[Assessment, FlowSettings]:
    """Checks the vectors, and settles the walls' sides and the reference length, speed and area."""
    settings, findings = placed_walls(observations, settings)
    source = replace(observations.provenance, findings=(*observations.provenance.findings, *findings))
    observations = replace(observations, provenance=source)
    equations = settings.equations(observations)
    assessment = check_observations(observations, settings.walls, equations, settings.data)
    vectors = assessment.sound_sample(100_000)
    stream = free_stream(vectors, settings).velocity
    shorter_side = float(np.ptp(vectors.places, axis=0).min())
    length, speed = settings.reference.resolved(
        settings.bodies, settings.simulation.stream or stream, shorter_side, vectors.speed
    )
    area = settings.reference.area or _frontal_area(settings, observations.times[:1], length, stream)
    return assessment, settings.changed(reference={"length": length, "velocity": speed, "area": area})


def _frontal_area(settings: FlowSettings, times: Array, length: float, stream: Array) -> float | None:
    """The area that the first body shows to the stream. A planar flow has none: its loads are per span."""
    bodies, axis = settings.bodies, settings.data.symmetry_axis
    if axis is not None:
        radius = np.abs(bodies[0].extremes(times)[..., 1] - axis).max() if bodies else length / 2
        return float(np.pi * radius**2)
    if len(stream) == 2:
        return None
    if not bodies:
        return length**2
    vertices, faces = bodies[0].mesh(times[0])
    shadows = shapely.polygons((vertices @ stream_axes(stream)[1:].T)[faces])
    return float(shapely.union_all(shadows[shapely.area(shadows) > 0], grid_size=1e-6 * length).area)


def prepare(settings: FlowSettings, data: Any = None, truth: Any = None) -> Results:
    """`data` and `truth` are in memory, or else the run's record names their files."""
    settings = _with_simulation(settings)
    assert settings.run is not None
    if data is None:
        data = [Path(file.path) for file in settings.run.files]
        if not data:
            cause = "this run was stopped before it had stored the data that it was given"
            raise InputError(f"{cause}; start it again")
    observations = read_observations(data, settings.data)
    arrays: dict[str, Any] = {}
    if truth is not None:
        arrays["truth"] = read_truth(truth, observations, settings.data, settings.fluid.density).stored()
    elif settings.run.truth:  # a wrong file should not wait until after training
        read_truth(Path(settings.run.truth.path), observations, settings.data, settings.fluid.density)
    is_speed_stated = settings.reference.velocity or settings.simulation.stream
    assessment, settings = assess(observations, settings)
    usable, checks = assessment.usable(), [asdict(finding) for finding in assessment.findings]
    del observations, assessment
    for check in checks:
        if check["level"] == "warning":
            log.warning(check["message"])
    usable = _without_spoilt_rows(Flow(settings, usable))
    source = usable.provenance
    if source.si_units and settings.fluid.density == 1:
        log.info("Note: fluid.density is 1 kg/m³, so pressure and loads are per unit density.")
    description = {
        "format": source.format,
        "si_units": source.si_units,
        "frames": len(usable.times),
        "vectors": source.vectors_read,
        "used": len(usable),
        "rejected": dict(source.rejected),
        "checks": checks,
        "snapshots": source.snapshots,
        "stream_doubt": 0.0 if is_speed_stated else free_stream(usable, settings).doubt,
    }
    flow = _with_scales(Flow(settings, usable))
    if settings.pressure.taps:
        taps = read_taps(settings.pressure.taps, usable, settings.data, settings.fluid.density)
        arrays["taps"] = usable_taps(flow, taps).stored()
    arrays["observations"] = usable.stored()
    return Results({"data": description}, arrays, settings=resolved_settings(flow))


def _with_simulation(settings: FlowSettings) -> FlowSettings:
    """A case that was given no data simulates its own, and is scored against that simulation."""
    if not settings.run or not settings.run.case or settings.run.files:
        return settings
    from ..simulation.jobs import cached_simulation

    made = cached_simulation(settings.simulation_plan())
    velocity, truth = (InputFile.of(made / name) for name in ("velocity.npz", "truth.npz"))
    return settings.changed(run={"files": [velocity], "truth": settings.run.truth or truth})


class Budget(NamedTuple):
    """The bounds on the steps of a training that stops when it has converged, and its physics weight."""

    fewest: int
    most: int
    physics_weight: float

    @property
    def typical(self) -> int:
        return (self.fewest + self.most) // 2


def usual_budget(flow: Flow) -> Budget:
    dense = DENSE if flow.space.clock else STEADY_DENSE
    weight = np.clip(PHYSICS_WEIGHTS[0] * np.cbrt(dense / flow.vectors_per_unit), *PHYSICS_WEIGHTS)
    if "uu" in flow.observations.names:
        weight *= TURBULENT_SHARE
    return Budget(*(STEPS if flow.space.clock else STEADY_STEPS), float(f"{weight:.2g}"))


def _fixed_steps(training: FlowTraining, budget: Budget) -> int | None:
    """The result is None where the training can judge its own convergence."""
    if training.steps or training.quick:
        return training.steps or round(QUICK_SHARE * budget.fewest)
    is_open_ended = (
        training.schedule == "trapezoid" and training.loss == "robust" and not training.sampler.grows
    )
    return None if is_open_ended else budget.typical


def _without_spoilt_rows(flow: Flow) -> Observations:
    """Averaging leaves such rows in a mean flow. In a record they vary, and the median test finds them."""
    data = flow.observations
    if not (flow.walls and flow.space.is_mean and flow.settings.data.remove_outliers):
        return data
    spoilt = np.any([spoilt_rows(flow, wall) for wall in flow.walls], axis=0)
    return data.without({"along a wall": spoilt})


def _with_scales(flow: Flow) -> Flow:
    """The flow with its unit length settled."""
    if flow.settings.training.unit_length:
        return flow
    if flow.has_own_scales:
        length = CORRELATIONS_PER_UNIT * mean_length(flow.correlation_lengths)
    elif flow.observations.sampling.pooled:  # no frame shows the field, so the view alone gives a length
        length = flow.length
    else:
        length = min(record_length(flow.active, flow.walls, flow.noise), flow.length)
    return Flow(flow.settings.changed(training={"unit_length": float(f"{length:.3g}")}), flow.observations)


def resolved_settings(flow: Flow) -> FlowSettings:
    """The flow's settings with nothing left to be derived, except steps that the training will settle."""
    settings, training = flow.settings, flow.settings.training
    windows = training.windows or window_count(flow)
    budget = usual_budget(flow)
    steps = _fixed_steps(training, budget) or budget.typical
    # Errors in velocity grow by the stiffness in momentum, but not in continuity.
    continuity = flow.stiffness if flow.space.clock else max(flow.stiffness, STEADY_CONTINUITY)
    derived: dict[str, Any] = {
        "steps": _fixed_steps(training, budget),
        "windows": windows,
        "physics_weight": budget.physics_weight,
        "continuity_factor": round(continuity, 1) if training.loss == "robust" else 1.0,
        "zonal_interval": 50 * max(1, round(steps / ZONAL_EVENTS / 50)) if steps >= 50 else steps,
    }
    has_stream = norm(flow.mean_velocity) > 0.25 * flow.speed
    stream = flow.mean_velocity if has_stream else 0 * flow.mean_velocity
    t_range, *ranges = flow.observations.bounds.T
    if settings.wall and not settings.bodies:
        zones = wall_zones(settings.wall[0], float(norm(flow.correlation_lengths[1])) / 2)
    else:
        zones = default_zones(settings.bodies, t_range, ranges, stream)
    return settings.changed(
        zone=[zone.model_dump() for zone in settings.zone or zones],
        training={key: value for key, value in derived.items() if getattr(training, key) is None},
    )
