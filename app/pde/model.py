"""A problem's untrained predictor, and the terms and the optimiser that train it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from ..models import FieldModel, Network
from ..models.features import FourierFeatures
from ..models.network import Unknowns
from ..optimizers.levenberg_marquardt import LevenbergMarquardt
from ..optimizers.schedules import Trapezoid
from ..physics.fields import Fields, Residual, Tensor, names_used
from ..runtime import keras, tf
from ..training.task import Blueprint, Term
from .problem import Measured, Problem
from .scales import Scales
from .settings import SolveTraining

SINE_GAIN = 6.0


def residuals(problem: Problem, scales: Scales) -> dict[str, Residual]:
    """All conditions share one term, so that they are compiled once. Each point knows which it serves."""

    def equations(f: Fields) -> list[Tensor]:
        return [value / scale for value, scale in zip(problem.residuals(f), scales.equations, strict=True)]

    def conditions(f: Fields) -> Tensor:
        parts = []
        for index, (each, scale) in enumerate(zip(problem.conditions, scales.conditions, strict=True)):
            misfit = (each.measure(f) - f.known_value) * (each.weight**0.5 / scale)
            parts.append(tf.where(tf.equal(f.known_condition, index), misfit, 0))
        return sum(parts)

    def data(f: Fields) -> list[Tensor]:
        names = problem.measured.values if problem.measured else ()
        return [
            (f[name] - f[f"known_{name}"]) * f[f"known_{name}_seen"] / scales.sizes[name] for name in names
        ]

    return {"physics": equations, "conditions": conditions, "data": data}


def blueprint(problem: Problem, scales: Scales, settings: SolveTraining) -> Blueprint:
    dtype = "float64" if settings.least_squares else "float32"
    named, inside = residuals(problem, scales), problem.grid(*settings.grid)
    terms = [
        Term("physics", "equation", named["physics"], inside, weight=settings.physics_weight, zonal=True)
    ]
    if problem.conditions:
        terms.append(_conditions(problem, named["conditions"], settings))
    if problem.measured:
        terms.append(_data(problem.measured, named["data"], settings))
    for term in terms:
        _check_traceable(problem, term.residual, dtype)
    predictor = _untrained_model(problem, scales, settings, dtype)
    optimizer, stride = partial(_optimizer, settings), 10 if settings.least_squares else 250
    return Blueprint(predictor, terms, problem.domain, optimizer, (), stride, settings.least_squares)


def _untrained_model(problem: Problem, scales: Scales, settings: SolveTraining, dtype: str) -> FieldModel:
    """The network sees each axis mapped to [-1, 1], and a periodic one only through its sine and cosine."""
    sizes, offsets = list(scales.sizes.values()), list(scales.offsets.values())
    shape = settings.widths, settings.activation, sizes, offsets, settings.seed
    network = Network(problem.fields, *shape, name="u" if problem.fields == ("u",) else "fields", dtype=dtype)
    coordinates, domain = problem.space.coordinates, problem.domain
    waves = np.pi * np.eye(len(coordinates))[:, np.isin(coordinates, problem.periodic)]
    model = FieldModel(
        coordinates,
        (domain.high + domain.low) / 2,
        domain.extent / 2,
        [network],
        [FourierFeatures(waves.tolist(), dtype=dtype)] if problem.periodic else [],
        periodic=problem.periodic,
        unknowns=Unknowns(problem.unknowns, dtype=dtype) if problem.unknowns else None,
        dtype=dtype,
    )
    if settings.activation == "sin":  # with Glorot's weights, a sine would be almost straight
        first = network.dense[0]
        first.kernel.assign(SINE_GAIN * first.kernel)
        first.bias.assign(np.random.default_rng(settings.seed).uniform(-np.pi, np.pi, first.units))
    return model


def centre(predictor: Any, points: Array, floating: Sequence[str]) -> None:
    """Gives a mean of zero to the fields whose level is open, and has drifted in training."""
    (network,) = predictor.networks
    means = [values.mean() if name in floating else 0.0 for name, values in predictor.sample(points).items()]
    network.dense[-1].bias.assign_sub(means / network.scale)


def _conditions(problem: Problem, residual: Residual, settings: SolveTraining) -> Term:
    edges = [problem.edge_points(each.edge, settings.edge_points) for each in problem.conditions]
    targets = [
        problem.evaluate(each.value, edge) for each, edge in zip(problem.conditions, edges, strict=True)
    ]
    numbers = np.repeat(np.arange(len(edges)), len(edges[0]))
    known = {"known_value": np.concatenate(targets), "known_condition": numbers}
    weight = settings.condition_weight * len(edges)
    return Term("conditions", "condition", residual, np.vstack(edges), known, weight=weight)


def _data(measured: Measured, residual: Residual, settings: SolveTraining) -> Term:
    known = {f"known_{name}": np.nan_to_num(values) for name, values in measured.values.items()}
    known |= {f"known_{name}_seen": np.isfinite(values) for name, values in measured.values.items()}
    return Term("data", "data", residual, measured.points, known, weight=settings.data_weight, zonal=True)


def _optimizer(settings: SolveTraining, factor: float) -> Any:
    if settings.least_squares:  # it never takes a step that raises the loss, so needs no smaller one
        return LevenbergMarquardt(corrections=settings.corrections)
    rate = factor * settings.learning_rate
    return keras.optimizers.Adam(
        Trapezoid(rate, settings.steps, fall=settings.fall) if settings.fall else rate
    )


def refuse_variables(problem: Problem) -> None:
    """Only the network and the unknowns are trained, so a variable would silently keep its first value."""
    with tf.GradientTape() as tape:
        for condition in problem.conditions:
            problem.evaluate(condition.value, problem.edge_points(condition.edge, 2))
        for residual in (problem.residuals, *(condition.measure for condition in problem.conditions)):
            # A variable fails with columns of another type. Later checks explain any other failure.
            for dtype in ("float32", "float64"):
                with suppress(Exception):
                    names_used(residual, tf.ones([2], dtype))
    if variables := tape.watched_variables():
        remedy = "use a plain number, or name it in unknowns"
        problem.refuse(f"the trainable variable '{variables[0].name}' would never change: {remedy}")


def _check_traceable(problem: Problem, residual: Residual, dtype: str) -> None:
    def trace(column: Tensor) -> None:
        names_used(residual, column)

    try:
        tf.function(trace, autograph=False).get_concrete_function(tf.TensorSpec([2], dtype))
    except (NotImplementedError, TypeError) as error:
        rule = "apply only arithmetic and TensorFlow functions (tf.sin, tf.where) to the fields of f"
        problem.refuse(f"{rule}: {str(error).splitlines()[0]}")
