"""The terms and the optimiser that train a flow's model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from math import gcd
from typing import Any

import numpy as np

from ..arrays import Array
from ..geometry.space import times_of
from ..optimizers.schedules import Trapezoid, staircase
from ..optimizers.soap import SOAP
from ..physics.fields import Fields, Residual, Tensor
from ..runtime import keras
from ..samplers.weighted import Importance, VorticityCutoff
from ..training.convergence import Convergence
from ..training.task import Blueprint, Term
from . import points as draws
from .boundary_layer import BoundaryLayer
from .flow import Flow
from .networks import untrained_model
from .preparation import usual_budget
from .settings import FlowTraining

DRAWN_VECTORS = 1_500_000  # the most rows that importance draws come from
STRESS_WEIGHT = 0.5
PRESSURE_RATE = 0.3  # its only signal is the noisy residual, so it learns best more slowly
WEIGHT_DECAY = 0.003
STRIDE = 50  # steps between callbacks
HELD_OUT_UNTIL = 0.75  # of the steps
TESTED_RECORD = 1_000_000  # vectors
TRAINED_FRACTION = 0.05  # of the vectors in training, which are predicted beside the held-out ones


def residuals(flow: Flow) -> dict[str, Residual]:
    equations = replace(flow.equations, continuity_factor=flow.settings.training.continuity_factor or 1.0)

    def trusted_misfit(f: Fields) -> dict[str, Tensor]:
        return {name: misfit * f[f"trust_{name}"] for name, misfit in equations.misfit(f).items()}

    return {
        "bulk": equations.misfit if flow.trust is None else trusted_misfit,
        "boundary": equations.misfit,
        "initial": equations.misfit,
        "stresses": equations.fitted_misfit,
        "no_slip": equations.no_slip,
        "slip": equations.slip,
        "physics": equations.residuals,
    }


def blueprint(flow: Flow) -> Blueprint:
    settings, kept = flow.settings.training, dict[str, Array]()
    rng, budget = np.random.default_rng(settings.seed), usual_budget(flow)
    steps: Any = settings.steps

    def release() -> int:
        step = int(HELD_OUT_UNTIL * kept.get("steps", settings.steps or budget.most)) * settings.hold_out
        return step // STRIDE * STRIDE or step

    if settings.draws == "uniform":
        terms, callbacks = _as_in_the_paper(flow, rng)
    else:
        terms, callbacks = _by_importance(flow, rng, release)
        callbacks.append(_HeldOutPredictions(flow, release, kept))
    if steps is None:
        callbacks.append(convergence := Convergence(terms[0], budget.fewest, budget.most, kept))
        steps = convergence.steps
    return Blueprint(
        untrained_model(flow),
        terms,
        flow.domain,
        partial(_optimizer, settings, steps),
        callbacks,
        stride=gcd(STRIDE, release()),
        robust=settings.loss == "robust",
        zonal_balance=settings.zonal_balance,
        kept=kept,
        most_steps=budget.most,
    )


def _optimizer(settings: FlowTraining, steps: Any, factor: float) -> Any:
    rates = [factor * rate for rate in settings.learning_rates]
    schedule = Trapezoid(rates[0], steps) if settings.schedule == "trapezoid" else staircase(rates, steps)
    if settings.optimizer == "adam":
        return keras.optimizers.Adam(schedule)
    return SOAP(schedule, rate_factors={"pressure": PRESSURE_RATE}, weight_decay=WEIGHT_DECAY)


def _known(flow: Flow, velocity: Array) -> dict[str, Array]:
    return {f"known_{name}": column for name, column in zip(flow.space.components, velocity.T, strict=True)}


def _measurements(flow: Flow) -> dict[str, Array]:
    known = _known(flow, flow.measurements.velocity)
    if flow.trust is not None:
        known |= {
            f"trust_{name}": column for name, column in zip(flow.space.components, flow.trust.T, strict=True)
        }
    if (reaches := flow.measurements.reaches) is not None:
        known |= {
            f"reach_{name}": column for name, column in zip(flow.space.coordinates, reaches.T, strict=True)
        }
    return known


def _data_terms(flow: Flow, rows: Array) -> list[Term]:
    """These rows of the vectors make the bulk term, and their stresses another."""
    data, equations, batch = flow.observations, flow.equations, flow.settings.training.data_batch
    noise, signal = flow.noise / equations.speed, flow.signal / equations.speed
    known = {name: column[rows] for name, column in _measurements(flow).items()}
    bulk = Term(
        "bulk", "data", residuals(flow)["bulk"], flow.measurements.points[rows], known, batch, zonal=True
    )
    terms = [replace(bulk, noise=noise, signal=signal)]
    if equations.fitted:
        whole = data.select(np.isfinite([data[name] for name in equations.fitted]).all(axis=0))
        known = {f"known_{name}": whole[name] for name in equations.fitted}
        noise = float(np.nan_to_num(whole.sampling.noise(equations.fitted))) / equations.speed**2
        stresses = Term("stresses", "data", equations.fitted_misfit, whole.points, known, max(batch // 2, 1))
        terms.append(replace(stresses, weight=STRESS_WEIGHT, noise=noise))
    return terms


def _condition(flow: Flow, name: str, points: Array, known: dict[str, Array], weight: float = 1.0) -> Term:
    return Term(
        name, "condition", residuals(flow)[name], points, known, flow.settings.training.edge_batch, weight
    )


def _wall_conditions(flow: Flow, weight: float, rng: np.random.Generator) -> list[Term]:
    """The fluid sticks to each wall, unless the vectors miss its layer or only its normal motion is known."""
    slips, terms = [not wall.material or BoundaryLayer.of(flow, wall).slips for wall in flow.walls], []
    for name, wanted in (("no_slip", False), ("slip", True)):
        if walls := [wall for wall, own in zip(flow.walls, slips, strict=True) if own == wanted]:
            points, surface = draws.wall_points(flow, walls, draws.WALL_POINTS, rng)
            known = _known(flow, surface.velocities)
            if wanted:
                known |= {f"normal_{axis}": surface.normals[:, i] for i, axis in enumerate(flow.space.axes)}
            if len(points):
                terms.append(_condition(flow, name, points, known, weight))
    return terms


def _physics(flow: Flow, points: Array, reference_count: int | None = None) -> Term:
    settings = flow.settings.training
    term = Term(
        "physics", "equation", residuals(flow)["physics"], points, batch=settings.physics_batch, zonal=True
    )
    weight = settings.physics_weight or 0.0
    return replace(term, weight=weight, stiffness=flow.stiffness, reference_count=reference_count)


def _as_in_the_paper(flow: Flow, rng: np.random.Generator) -> tuple[list[Term], list[Any]]:
    """Five terms, drawn uniformly. Bulk and physics share the vectors between the top and bottom rows."""
    settings, data = flow.settings.training, flow.observations
    (x, y), (left, bottom), top = data.places.T, flow.region.low, flow.region.high[1]
    sides = np.minimum(y - bottom, top - y) < data.spacing / 2
    boundary, initial = sides | (x < left + data.spacing / 2), times_of(data.points) == data.times[0]
    cutoffs = []
    if settings.vorticity_cutoff is not None:
        vorticity = draws.measured_vorticity(data)[~sides] * flow.equations.length / flow.equations.speed
        rule = settings.vorticity_cutoff, settings.kept_fraction, settings.seed
        cutoffs = [VorticityCutoff(term, vorticity, *rule) for term in ("bulk", "physics")]
    terms = [
        *_data_terms(flow, np.flatnonzero(~sides)),
        _condition(flow, "boundary", data.points[boundary], _known(flow, data.velocity[boundary])),
        _condition(flow, "initial", data.points[initial], _known(flow, data.velocity[initial])),
        *_wall_conditions(flow, 1.0, rng),
        _physics(flow, data.points[~sides], cutoffs[0].kept_count if cutoffs else None),
    ]
    return terms, list(cutoffs)


def _by_importance(
    flow: Flow, rng: np.random.Generator, release: Callable[[], int]
) -> tuple[list[Term], list[Any]]:
    """Every vector is bulk data, drawn more often in vortices and near walls."""
    settings, data = flow.settings.training, flow.observations
    vortices, rows = draws.vortex_weights(flow), np.arange(min(20 * len(data), DRAWN_VECTORS)) % len(data)
    weights, withheld = draws.data_weights(flow, vortices), flow.held_out > 0
    known = np.column_stack(list(_measurements(flow).values()))
    callbacks = [
        Importance("bulk", flow.measurements.points, known, weights, withheld, release, settings.seed)
    ]
    terms = [
        *_data_terms(flow, rows),
        *_wall_conditions(flow, settings.edge_batch / settings.data_batch, rng),
        _physics(flow, draws.collocation_points(flow, vortices, rng)),
    ]
    return terms, callbacks


class _HeldOutPredictions(keras.callbacks.Callback):
    """Keeps what the model predicts for the withheld vectors, just before it first sees them."""

    def __init__(self, flow: Flow, release: Callable[[], int], kept: dict[str, Array]) -> None:
        super().__init__()
        self.flow, self.release, self.kept = flow, release, kept

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if 0 < self.model.steps_done == self.release():
            fields = self.model.predictor.sample(self.flow.observations.points[_tested(self.flow)[0]])
            self.kept["held_out"] = self.flow.equations.velocity(fields).astype(np.float32)


def _tested(flow: Flow) -> tuple[Array, Array]:
    """The rows and the kinds of the held-out vectors, and of a sample of the others."""
    kinds = flow.held_out
    # A sample of a long record is enough.
    chances = np.array([TRAINED_FRACTION, 1, 1], np.float32)[kinds] * min(1, TESTED_RECORD / len(kinds))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(kinds), np.float32) < chances)
    return rows, kinds[rows]


def held_out(flow: Flow, kept: Mapping[str, Array]) -> dict[str, Array]:
    (rows, kinds), data = _tested(flow), flow.observations
    return {
        "points": data.points[rows],
        "kind": kinds,
        "measured": data.velocity[rows],
        "predicted": kept["held_out"],
    }
