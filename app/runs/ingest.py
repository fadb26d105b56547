"""A flow run's first stage: get the vectors, check them, and settle every setting that was left open."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from ..data import check_observations, read_observations, read_truth
from ..data.storage import save_observations
from ..geometry import default_zones
from ..terminal import messages
from .flow import Flow
from .folder import RunFolder
from .record import InputFile
from .settings import FlowSettings, load_flow_settings
from .windows import window_count

ZONAL_EVENTS = 40
# Steps grow as the square root of the vectors, between these bounds.
STEPS_PER_ROOT_VECTOR = 35
FEWEST_STEPS, MOST_STEPS = 12_000, 30_000
# The fewer the vectors, the more the equations must supply: from a million of them down to 3,000.
PHYSICS_WEIGHTS = (0.1, 1.0)


def ingest(folder: RunFolder) -> None:
    settings = _with_data(load_flow_settings(folder.config))
    assert settings.run is not None
    observations = read_observations([Path(file.path) for file in settings.run.files], settings.data)
    if settings.run.truth:  # a wrong file should not wait until after training
        read_truth(settings.run.truth.path, settings.data, settings.fluid.density, observations.si_units)
    for body in settings.body:
        body.check_units(observations.si_units)
        body.check_covers(*observations.times[[0, -1]])
    assessment = check_observations(observations, settings.body, settings.fluid.viscosity, settings.data)
    usable = assessment.usable()
    checks = [asdict(finding) for finding in assessment.findings]
    for finding in assessment.findings:
        if finding.level == "warning":
            messages.print(f"Warning: {finding.message}")
    length, velocity = settings.reference_scales(assessment)
    settings = settings.changed(reference={"length": length, "velocity": velocity})
    if usable.si_units and settings.fluid.density == 1:
        messages.print("Note: fluid.density is 1 kg/m³, so pressure and loads are per unit density.")
    del observations, assessment
    settings = resolve(Flow(settings, usable))
    folder.write_settings(settings)
    data = {
        "format": usable.format,
        "si_units": usable.si_units,
        "frames": len(usable.times),
        "vectors": usable.vectors_read,
        "used": len(usable),
        "rejected": dict(usable.rejected),
        "checks": checks,
    }
    folder.update_metrics(data=data)
    save_observations(usable, folder.observations)


def _with_data(settings: FlowSettings) -> FlowSettings:
    """A case that was given no data simulates its own, and is scored against that simulation."""
    assert settings.run is not None
    if settings.run.files:
        return settings
    from ..simulation.jobs import cached_simulation

    made = cached_simulation(settings.simulation_plan())
    inputs = {
        "files": (InputFile.of(made / "velocity.npz"),),
        "truth": settings.run.truth or InputFile.of(made / "truth.npz"),
    }
    return settings.model_copy(update={"run": settings.run.model_copy(update=inputs)})


def usual_steps(vectors: float) -> int:
    return int(np.clip(round(STEPS_PER_ROOT_VECTOR * np.sqrt(vectors), -3), FEWEST_STEPS, MOST_STEPS))


def usual_physics_weight(vectors: float) -> float:
    return float(f"{np.clip(0.1 * (1e6 / vectors) ** 0.4, *PHYSICS_WEIGHTS):.2g}")


def resolve(flow: Flow) -> FlowSettings:
    """The flow's settings with nothing left to be derived."""
    settings, training = flow.settings, flow.settings.training
    stream = flow.mean_velocity if np.hypot(*flow.mean_velocity) > 0.25 * flow.speed else np.zeros(2)
    windows = training.windows or window_count(flow)
    vectors = len(flow.observations) / windows
    steps = training.steps or usual_steps(vectors)
    weight = usual_physics_weight(vectors)
    # Errors in velocity grow by the stiffness in momentum, but not in continuity.
    continuity = round(flow.stiffness, 1) if training.loss == "robust" else 1.0
    interval = 50 * max(1, round(steps / ZONAL_EVENTS / 50)) if steps >= 50 else steps
    t_range, x_range, y_range = flow.bounds.T
    zones = settings.zone or default_zones(settings.body, t_range, x_range, y_range, stream)
    return settings.changed(
        zone=[zone.model_dump() for zone in zones],
        training={
            "steps": steps,
            "physics_weight": weight if training.physics_weight is None else None,
            "continuity_factor": training.continuity_factor or continuity,
            "windows": windows,
            "zonal_interval": interval if training.zonal_interval is None else None,
        },
    )
