"""What can be measured about a reconstruction without knowing the true pressure."""

from collections.abc import Mapping

import numpy as np
from scipy.stats import binned_statistic_dd

from ..arrays import Array
from ..diagnostics.metrics import Evidence
from ..geometry.space import norm, places_of, rms_length, times_of
from ..physics.equations import Equations, curl
from ..physics.fields import Fields
from ..physics.loads import Sample
from .flow import Flow

CHECKED_POINTS = 60_000
POINTS_PER_PIXEL = 12
TRANSITION = 300.0  # a shear layer is rarely steady above this Reynolds number, on its thickness


def gather_evidence(flow: Flow, sample: Sample) -> tuple[Evidence, dict[str, Array]]:
    """The figures that the verdict rests on, and maps of the residual and of the misfit."""
    equations, data = flow.equations, flow.observations
    rows = np.random.default_rng(0).choice(len(data), min(len(data), CHECKED_POINTS), replace=False)
    misses = flow.measurements.misses(lambda points: equations.velocity(sample(points)), rows)
    misfit = misses / flow.fluctuation
    sizes = norm(misfit)
    # These points lie off the vectors and between the frames, where mere memorising would show.
    points = flow.domain.draw(CHECKED_POINTS, np.random.default_rng(0))
    fields = sample(points)
    residual, unsteadiness, viscous_share = _momentum_shares(fields, equations)
    early = points[:4096]
    late = np.column_stack([times_of(early) + flow.frame_interval / 4, places_of(early)])
    change = equations.velocity_gradient(sample(late)) - equations.velocity_gradient(sample(early))
    is_mean = flow.space.is_mean
    reynolds = flow.fluctuation * norm(flow.correlation_lengths[1]) / equations.viscosity if is_mean else 0.0
    evidence: Evidence = {
        # The worst half per cent is left out: outliers that the checks let through say nothing of the model.
        "misfit": rms_length(misfit[sizes <= np.quantile(sizes, 0.995)]),
        "noise": np.sqrt(len(flow.space.axes)) * flow.noise / flow.fluctuation,
        "residual": residual.mean(),
        "unsteadiness": unsteadiness.mean(),
        "viscous_share": viscous_share.mean(),
        "vorticity_change": norm(curl(change)).sum() / (np.linalg.norm(change, axis=(1, 2)).sum() or 1),
        "pressure_rms": float(np.std(fields["p"])),
        "cp_range": (np.percentile(fields["p"], [0.1, 99.9]) / flow.dynamic_pressure).tolist(),
        "turbulent": "uu" in equations.fitted,
        "may_be_turbulent": "uu" not in equations.fitted and is_mean and bool(reynolds > TRANSITION),
    }
    smallest_cell = 0.0 if flow.observations.sampling.pooled else 1.5 * flow.observations.spacing
    maps = {
        "residual": _time_mean(flow, points, residual),
        "misfit": _time_mean(flow, data.points[rows], sizes, smallest_cell),
    }
    return evidence, maps | {"extent": np.transpose([flow.region.low, flow.region.high])[:2].ravel()}


def _momentum_shares(fields: Mapping[str, Array], equations: Equations) -> list[Array]:
    """The sizes of the momentum residual, of the unsteady term and of the viscous term, at each point.

    They are measured against the mean size of the terms that should cancel. Those are the fluid's
    acceleration and the pressure gradient; in a slow viscous flow the latter leads.
    """
    momentum = equations.momentum(Fields.of(fields))
    terms = {name: np.column_stack(columns) for name, columns in momentum.items()}
    change = equations.velocity(fields, "_t")
    scale = max(norm(change + terms["advection"]).mean(), norm(terms["pressure"]).mean(), 1e-300)
    return [norm(part) / scale for part in (sum(terms.values()), change, terms["linear"] - change)]


def _time_mean(flow: Flow, points: Array, values: Array, smallest_cell: float = 0.0) -> Array:
    """An image over x and y, which is NaN where no point fell."""
    low, high = flow.region.low[:2], flow.region.high[:2]
    cell = max(np.sqrt(np.prod(high - low) * POINTS_PER_PIXEL / len(points)), smallest_cell)
    bins = np.ceil((high - low) / cell).astype(int)
    box = np.transpose([low, high])
    return binned_statistic_dd(places_of(points)[:, :2], values, bins=bins, range=box).statistic.T
