"""A flow's untrained predictor, and the terms and the optimiser that train it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from ..geometry.space import times_of
from ..models import FieldModel, Network
from ..models.features import BodyFeatures, FourierFeatures, Scaling
from ..optimizers.schedules import Trapezoid, staircase
from ..optimizers.soap import SOAP
from ..physics.fields import Residual
from ..runtime import keras
from ..samplers.weighted import Importance, VorticityCutoff
from ..training.task import Blueprint, Term
from . import points as draws
from .flow import Flow
from .settings import FlowTraining

FOURIER_DEVIATIONS = (1.2, 1.8, 1.8)  # radians per unit of the model's t, x and y
DRAWN_VECTORS = 1_500_000  # the most rows that importance draws come from
PRESSURE_RATE = 0.3  # its only signal is the noisy residual, so it learns best more slowly
WEIGHT_DECAY = 0.003
HELD_OUT_UNTIL = 0.75  # of the steps
TRAINED_FRACTION = 0.05  # of the vectors in training, which are predicted beside the held-out ones


def residuals(flow: Flow) -> dict[str, Residual]:
    equations = replace(flow.equations, continuity_factor=flow.settings.training.continuity_factor or 1.0)
    return dict.fromkeys(("bulk", "boundary", "initial", "no_slip"), equations.misfit) | {
        "physics": equations.residuals
    }


def blueprint(flow: Flow) -> Blueprint:
    settings, kept = flow.settings.training, dict[str, Array]()
    rng = np.random.default_rng(settings.seed)
    terms, callbacks = (
        _as_in_the_paper(flow, rng) if settings.draws == "uniform" else _by_importance(flow, rng, kept)
    )
    return Blueprint(
        _predictor(flow),
        terms,
        flow.domain,
        partial(_optimizer, settings),
        callbacks,
        robust=settings.loss == "robust",
        zonal_balance=settings.zonal_balance,
        kept=kept,
    )


def _predictor(flow: Flow) -> FieldModel:
    training, space = flow.settings.training, flow.space
    time_unit = flow.length / flow.speed if space.clock else 0.0
    scaling = Scaling(
        flow.observations.bounds.mean(axis=0), np.array([time_unit, *[flow.length] * len(space.axes)])
    )
    speed = 1.5 * flow.fluctuation
    sizes = dict.fromkeys(space.components, speed) | {
        "p": flow.equations.density * speed * (flow.speed + speed)
    }
    means = dict(zip(space.components, flow.mean_velocity, strict=True))
    if not training.scaling:
        scaling, sizes, means = Scaling(0 * scaling.origin, np.sign(scaling.unit)), {}, {}

    def network(name: str, fields: tuple[str, ...], widths: tuple[int, ...]) -> Network:
        scale, offset = (
            [sizes.get(field, 1.0) for field in fields],
            [means.get(field, 0.0) for field in fields],
        )
        return Network(fields, widths, training.activation, scale, offset, training.seed, name=name)

    encoders: list[Any] = []
    if training.fourier_features:
        encoders.append(
            _carried_waves(training.fourier_features, flow.mean_velocity / flow.speed, training.seed)
        )
    if training.body_features:
        encoders += [BodyFeatures.around(wall, flow.span, scaling) for wall in flow.walls]
    if training.pressure_widths:
        networks = [
            network("velocity", space.components, training.widths),
            network("pressure", ("p",), training.pressure_widths),
        ]
    else:
        networks = [network("network", (*space.components, "p"), training.widths)]
    return FieldModel(space.coordinates, *scaling, networks, encoders, name="wakelens")


def _carried_waves(count: int, stream: Array, seed: int) -> FourierFeatures:
    """Random waves that travel with the mean stream, as the wake does."""
    frequencies = np.random.default_rng(seed).normal(size=(count, 3)) * FOURIER_DEVIATIONS
    frequencies[:, 0] -= frequencies[:, 1:] @ stream
    return FourierFeatures(frequencies.T.tolist())


def _optimizer(settings: FlowTraining, factor: float) -> Any:
    assert settings.steps is not None
    rates = [factor * rate for rate in settings.learning_rates]
    trapezoid = settings.schedule == "trapezoid"
    schedule = Trapezoid(rates[0], settings.steps) if trapezoid else staircase(rates, settings.steps)
    if settings.optimizer == "adam":
        return keras.optimizers.Adam(schedule)
    return SOAP(schedule, rate_factors={"pressure": PRESSURE_RATE}, weight_decay=WEIGHT_DECAY)


def _known(flow: Flow, velocity: Array) -> dict[str, Array]:
    return {f"known_{name}": column for name, column in zip(flow.space.components, velocity.T, strict=True)}


def _bulk(flow: Flow, points: Array, velocity: Array) -> Term:
    noise, signal = flow.noise / flow.equations.speed, flow.fluctuation / flow.equations.speed
    batch, known = flow.settings.training.data_batch, _known(flow, velocity)
    return Term("bulk", "data", residuals(flow)["bulk"], points, known, batch, 1.0, True, noise, signal)


def _condition(flow: Flow, name: str, points: Array, velocity: Array, weight: float = 1.0) -> Term:
    batch = flow.settings.training.edge_batch
    return Term(name, "condition", residuals(flow)[name], points, _known(flow, velocity), batch, weight)


def _wall_conditions(flow: Flow, weight: float, rng: np.random.Generator) -> list[Term]:
    if not flow.walls:
        return []
    points, surface = draws.wall_points(flow, draws.WALL_POINTS, rng)
    return [_condition(flow, "no_slip", points, surface.velocities, weight)] if len(points) else []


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
        _bulk(flow, data.points[~sides], data.velocity[~sides]),
        _condition(flow, "boundary", data.points[boundary], data.velocity[boundary]),
        _condition(flow, "initial", data.points[initial], data.velocity[initial]),
        *_wall_conditions(flow, 1.0, rng),
        _physics(flow, data.points[~sides], cutoffs[0].kept_count if cutoffs else None),
    ]
    return terms, list(cutoffs)


def _by_importance(
    flow: Flow, rng: np.random.Generator, kept: dict[str, Array]
) -> tuple[list[Term], list[Any]]:
    """Every vector is bulk data, drawn more often in vortices and near walls."""
    settings, data = flow.settings.training, flow.observations
    vortices, rows = draws.vortex_weights(flow), np.arange(min(20 * len(data), DRAWN_VECTORS)) % len(data)
    release = int(HELD_OUT_UNTIL * (settings.steps or 0)) if settings.hold_out else 0
    release = release // 50 * 50 or release
    weights, withheld = draws.data_weights(flow, vortices), draws.held_out_kinds(flow) > 0
    callbacks = [Importance("bulk", data.points, data.velocity, weights, withheld, release, settings.seed)]
    terms = [
        _bulk(flow, data.points[rows], data.velocity[rows]),
        *_wall_conditions(flow, settings.edge_batch / settings.data_batch, rng),
        _physics(flow, draws.collocation_points(flow, vortices, rng)),
    ]
    return terms, [*callbacks, _HeldOutPredictions(flow, release, kept)]


class _HeldOutPredictions(keras.callbacks.Callback):
    """Keeps what the model predicts for the withheld vectors, just before it first sees them."""

    def __init__(self, flow: Flow, release: int, kept: dict[str, Array]) -> None:
        super().__init__()
        self.flow, self.release, self.kept = flow, release, kept

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self.release and self.model.steps_done == self.release:
            fields = self.model.predictor.sample(self.flow.observations.points[_tested(self.flow)[0]])
            self.kept["held_out"] = self.flow.equations.velocity(fields).astype(np.float32)


def _tested(flow: Flow) -> tuple[Array, Array]:
    """The rows and the kinds of the held-out vectors, and of a sample of the others."""
    kinds = draws.held_out_kinds(flow)
    rows = np.flatnonzero((kinds > 0) | (np.random.default_rng(0).random(len(kinds)) < TRAINED_FRACTION))
    return rows, kinds[rows]


def held_out(flow: Flow, kept: Mapping[str, Array]) -> dict[str, Array]:
    (rows, kinds), data = _tested(flow), flow.observations
    return {
        "points": data.points[rows],
        "kind": kinds,
        "measured": data.velocity[rows],
        "predicted": kept["held_out"],
    }
