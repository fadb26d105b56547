"""A flow run's last stage: fields, loads, evidence and scores, from the stored model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import binned_statistic_2d

from ..arrays import Array
from ..data import read_truth
from ..diagnostics.accuracy import snapshot_errors
from ..diagnostics.evidence import held_out_errors, momentum_shares, rms, vorticity_change
from ..diagnostics.verdict import judge
from ..files import read_arrays, write_arrays
from ..geometry import inside_any
from ..physics.loads import Sample
from ..terminal import messages
from .cases import CASES, RECIPES
from .ensemble import add_force_spread, pressure_spread, spread_coverage
from .export import load_model
from .field_files import write_fields
from .flow import Flow
from .flow_points import vorticity
from .folder import RunFolder
from .forces import write_forces
from .ingest import usual_physics_weight, usual_steps
from .pressure_fit import PRESSURE_REFERENCE
from .reporting import write_report

# One set of names, so that everything here shares one compiled function.
NAMES = (
    "u",
    "v",
    "p",
    "p_x",
    "p_y",
    *(f"{field}_{d}" for field in "uv" for d in ("t", "x", "y", "laplacian")),
)
CHECKED_POINTS = 200_000
DRAWN_POINTS = 40_000
POINTS_PER_PIXEL = 25


def write_results(folder: RunFolder) -> None:
    messages.print("Writing fields, loads and the report")
    flow = Flow.of(folder)
    sample, *members = (
        partial(load_model(path).sample, names=NAMES)
        for path in (folder.path, *sorted(folder.members.glob("seed-*")))
    )
    write_fields(folder, flow, sample, PRESSURE_REFERENCE, members)
    evidence, maps = _evidence(folder, flow, sample)
    sections: dict[str, Any] = {"pressure_reference": PRESSURE_REFERENCE, "evidence": evidence}
    sections |= {"reference": flow.settings.reference.model_dump(), "usual": _usual(flow)}
    if flow.settings.body:
        sections["forces"] = write_forces(folder, flow, sample)
        if members:
            add_force_spread(folder, flow, [sample, *members])
    if members:
        sections["ensemble"] = pressure_spread(flow, [sample, *members])
    scores, snapshot = _compare(folder, flow, sample, members)
    write_arrays(folder.maps, maps | snapshot)
    folder.update_metrics(**sections, **scores)
    folder.update_metrics(verdict=judge(folder.read_metrics()))
    write_report(folder)


def _evidence(folder: RunFolder, flow: Flow, sample: Sample) -> tuple[dict[str, Any], dict[str, Array]]:
    measured = flow.observations.sample(CHECKED_POINTS)
    fitted = sample(measured.points)
    misfit = np.column_stack([fitted["u"], fitted["v"]]) - measured.velocity
    # Off the vectors and between the frames, where a model that only memorised them would show it.
    points = flow.domain.draw(CHECKED_POINTS, np.random.default_rng(0))
    fields = sample(points)
    shares = momentum_shares(fields, flow.equations)
    residual = shares["residual"]
    early = points[:4096]
    late = early + np.array([flow.frame_interval / 4, 0, 0])
    sizes = np.hypot(*misfit.T)
    evidence: dict[str, Any] = {
        # Less the worst half per cent: outliers that the checks let through say nothing about the model.
        "misfit": rms(misfit[sizes <= np.quantile(sizes, 0.995)]) / flow.fluctuation,
        "noise": np.sqrt(2) * flow.noise / flow.fluctuation,
        **{name: share.mean() for name, share in shares.items()},
        "vorticity_change": vorticity_change(sample(early), sample(late)),
        "clock_shown_by_body": _clock_shown_by_body(folder, flow),
        "pressure_rms": np.sqrt(np.mean(fields["p"] ** 2)),
    }
    if folder.held_out.exists():
        held = read_arrays(folder.held_out)
        evidence["held_out"] = held_out_errors(held, flow.observations, flow.fluctuation)
    cell = 0.0 if flow.observations.sparse else 1.5 * flow.observations.spacing
    maps = {
        "residual": _time_mean(flow, points, residual),
        "misfit": _time_mean(flow, measured.points, sizes / flow.fluctuation, cell),
    }
    return evidence, maps


def _clock_shown_by_body(folder: RunFolder, flow: Flow) -> bool:
    """Whether a body that fits the data moves fast enough for a wrong clock to have put it out of step."""
    fits = [
        check["level"] == "ok" for check in folder.read_metrics()["data"]["checks"] if check["name"] == "body"
    ]
    return all(fits) and any(body.peak_speed > flow.observations.speed / 4 for body in flow.settings.body)


def _usual(flow: Flow) -> dict[str, Any]:
    """How the run's budget and weight compare with those that it would have had by default."""
    training, record = flow.settings.training, flow.settings.run
    vectors = len(flow.observations) / (training.windows or 1)
    paper_rules = training.loss == "squared"
    weight = CASES[3]["physics_weight"] if paper_rules else usual_physics_weight(vectors)
    return {
        "steps": RECIPES[training.recipe]["steps"] if record and record.case else usual_steps(vectors),
        "physics_weight_ratio": (training.physics_weight or 0) / weight,
        "paper_rules": paper_rules,
    }


def _time_mean(flow: Flow, points: Array, values: Array, smallest_cell: float = 0.0) -> Array:
    """An image over the measured area, NaN where no point fell."""
    extent = np.ptp(flow.bounds[:, 1:], axis=0)
    cell = max(np.sqrt(extent.prod() * POINTS_PER_PIXEL / len(points)), smallest_cell)
    bins = np.ceil(extent / cell).astype(int)
    return binned_statistic_2d(*points[:, 1:].T, values, bins=bins, range=flow.bounds.T[1:]).statistic.T


def _compare(
    folder: RunFolder, flow: Flow, sample: Sample, members: Sequence[Sample]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Scores against any truth, and the middle snapshot of the truth or else the data, for drawing."""
    truth = folder.record.truth
    points, fields = flow.observations.points, dict(zip("uv", flow.observations.velocity.T, strict=True))
    scores: dict[str, Any] = {}
    if truth is not None and Path(truth.path).exists():
        reference = read_truth(truth.path, flow.settings.data, flow.settings.fluid.density)
        fluid = ~inside_any(flow.settings.body, reference.points)
        points, fields = (
            reference.points[fluid],
            {name: values[fluid] for name, values in reference.fields.items()},
        )
        predicted = sample(points)
        scores["accuracy"] = snapshot_errors(points[:, 0], predicted, fields)
        if members and "p" in fields:
            pressures = [predicted["p"], *(member(points)["p"] for member in members)]
            scores["accuracy"]["spread_coverage"] = spread_coverage(points[:, 0], pressures, fields["p"])
    times = np.unique(points[:, 0])
    rows = np.flatnonzero(points[:, 0] == times[len(times) // 2])
    rows = rows[:: 1 + len(rows) // DRAWN_POINTS]
    predicted = sample(points[rows])
    snapshot = {"snapshot_points": points[rows]}
    if not flow.observations.sparse:
        frame = flow.observations.frame(int(np.abs(flow.observations.times - points[rows[0], 0]).argmin()))
        measured = np.column_stack([frame.points[:, 1:], vorticity(frame)])
        snapshot["measured_vorticity"] = measured[:: 1 + len(frame) // DRAWN_POINTS]
    for name, values in fields.items():
        snapshot |= {f"reference_{name}": values[rows], f"predicted_{name}": predicted[name]}
    return scores, snapshot
