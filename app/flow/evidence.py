"""What can be measured about a reconstruction without knowing the true pressure."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.stats import binned_statistic_dd

from ..arrays import Array
from ..data import Observations
from ..diagnostics.metrics import Evidence
from ..geometry.space import norm, places_of, times_of
from ..physics.equations import Equations, curl
from ..physics.fields import Fields
from ..physics.loads import Sample
from .flow import Flow
from .points import FRAME, PATCH

CHECKED_POINTS = 200_000
FALSE_VECTOR = 10  # median errors
POINTS_PER_PIXEL = 25
TRANSITION = 300.0  # a shear layer is rarely steady above this Reynolds number, on its thickness
COMPARED_FRAMES, COMPARED_POINTS = 8, 3200


def rms_length(vectors: Array) -> float:
    return float(np.sqrt(np.mean(norm(vectors) ** 2)))


def gather_evidence(flow: Flow, sample: Sample) -> tuple[Evidence, dict[str, Array]]:
    """The figures that the verdict rests on, and maps of the residual and of the misfit."""
    equations, data = flow.equations, flow.observations
    rows = np.random.default_rng(0).choice(len(data), min(len(data), CHECKED_POINTS), replace=False)
    misfit = (
        flow.measurements.misses(lambda points: equations.velocity(sample(points)), rows) / flow.fluctuation
    )
    sizes = norm(misfit)
    # These points lie off the vectors and between the frames, where mere memorising would show.
    points = flow.domain.draw(
        CHECKED_POINTS if flow.space.clock else CHECKED_POINTS // 2, np.random.default_rng(0)
    )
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


def held_out_errors(
    held: Mapping[str, Array], observations: Observations, scale: float
) -> dict[str, dict[str, float]]:
    """The velocity errors over `scale`, of the network and of linear interpolation from the same vectors."""
    withheld = held["points"][held["kind"] > 0]
    errors, rng = {}, np.random.default_rng(0)
    for name, kind in (("trained", 0), ("frames", FRAME), ("patches", PATCH)):
        rows, baseline = np.flatnonzero(held["kind"] == kind), {}
        if kind and len(rows):
            if not observations.sampling.pooled:  # each frame costs a search
                times = times_of(held["points"][rows])
                rows = rows[np.isin(times, rng.permutation(np.unique(times))[:COMPARED_FRAMES])]
            rows = rng.permutation(rows)[:COMPARED_POINTS]
            seen = _seen_around(times_of(held["points"][rows]), observations, withheld)
            interpolated = seen.sampling.interpolate(held["points"][rows])
            misses = norm(held["predicted"][rows] - held["measured"][rows])
            # Where the network and the neighbours agree, and both are far off, the vector itself is false.
            agree = norm(held["predicted"][rows] - interpolated) < misses / 4
            is_false = agree & (misses > FALSE_VECTOR * np.median(misses))
            if (known := np.isfinite(interpolated).all(axis=1) & ~is_false).any():
                rows = rows[known]
                baseline = {"interpolation": rms_length(interpolated[known] - held["measured"][rows]) / scale}
        if len(rows):
            misses = held["predicted"][rows] - held["measured"][rows]
            errors[name] = {"network": rms_length(misses) / scale, **baseline}
    return errors


def _seen_around(times: Array, data: Observations, withheld: Array) -> Observations:
    """The vectors that were not withheld, or of a plain record just those in the frames beside `times`."""
    groups = [slice(0, len(data))]
    if not (data.sampling.pooled or data.space.period):
        hidden = np.bincount(np.searchsorted(data.times, times_of(withheld)), minlength=len(data.times))
        left = np.flatnonzero(hidden < np.diff(data.frame_starts))
        beside = data.times[left].searchsorted(times, "right") - 1, data.times[left].searchsorted(times)
        groups = [data.frame_rows(index) for index in np.unique(left.take(beside, mode="clip"))]
    keys = pd.Index(_row_keys(withheld)).unique()
    rows = [own.start + np.flatnonzero(keys.get_indexer(_row_keys(data.points[own])) < 0) for own in groups]
    return data.select(np.concatenate(rows))


def _row_keys(points: Array) -> Array:
    """One integer for each row, which equal rows share: a hash of its bits."""
    bits = np.ascontiguousarray(points, np.float64).view(np.uint64)
    multipliers = np.random.default_rng(0).integers(2**62, size=bits.shape[1], dtype=np.uint64)
    return (bits ^ (bits >> 29)) @ multipliers
