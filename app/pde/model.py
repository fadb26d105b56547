"""A 1-D problem's untrained predictor, and the terms and the optimiser that train it."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..models import FieldModel, Network
from ..optimizers.levenberg_marquardt import LevenbergMarquardt
from ..physics.fields import Fields, Residual, Tensor, names_used
from ..runtime import keras, tf
from ..samplers.domain import Domain
from ..training.task import Blueprint, Term
from .conditions import check_conditions
from .problem import COORDINATES, Problem, evaluate
from .scales import Scales, scales_of
from .settings import SolveTraining


def residuals(problem: Problem, scales: Scales) -> dict[str, Residual]:
    """All conditions share one term, so that they are compiled once. Each point knows which it serves."""

    def equation(f: Fields) -> Tensor:
        value: Tensor = problem.equation(f)
        return value / scales.equation

    def conditions(f: Fields) -> Tensor:
        return sum(
            tf.where(
                tf.equal(f.condition, index), (each.measure(f) - f.target) * (each.weight**0.5 / scale), 0
            )
            for index, (each, scale) in enumerate(zip(problem.conditions, scales.conditions, strict=True))
        )

    return {"physics": equation, "conditions": conditions}


def blueprint(problem: Problem, settings: SolveTraining) -> Blueprint:
    _refuse_variables(problem)
    scales, dtype = scales_of(problem), "float64" if settings.least_squares else "float32"
    check_conditions(problem, scales)
    named = residuals(problem, scales)
    for residual in named.values():
        _check_traceable(problem, residual, dtype)
    shape = settings.widths, settings.activation, scales.size, scales.offset, settings.seed
    centre, unit = (problem.high + problem.low) / 2, (problem.high - problem.low) / 2
    predictor = FieldModel(
        COORDINATES, centre, unit, [Network(["u"], *shape, name="u", dtype=dtype)], dtype=dtype
    )

    edges = [problem.edge_points(each.edge, settings.edge_points) for each in problem.conditions]
    targets = [evaluate(each.value, *edge.T) for each, edge in zip(problem.conditions, edges, strict=True)]
    known = {
        "target": np.concatenate(targets),
        "condition": np.repeat(np.arange(len(edges)), settings.edge_points),
    }
    weight = settings.condition_weight * len(edges)
    terms = [
        Term("physics", "equation", named["physics"], problem.grid(*settings.grid), zonal=True),
        Term("conditions", "condition", named["conditions"], np.vstack(edges), known, weight=weight),
    ]
    domain, stride = Domain(problem.low, problem.high), 10 if settings.least_squares else 250
    return Blueprint(
        predictor, terms, domain, partial(_optimizer, settings), (), stride, settings.least_squares
    )


def _optimizer(settings: SolveTraining, factor: float) -> Any:
    if settings.least_squares:  # it never takes a step that raises the loss, so needs no smaller one
        return LevenbergMarquardt(corrections=settings.corrections)
    return keras.optimizers.Adam(factor * settings.learning_rate)


def _refuse_variables(problem: Problem) -> None:
    """Only the network is trained, so a variable would silently keep its first value."""
    with tf.GradientTape() as tape:
        for condition in problem.conditions:
            evaluate(condition.value, *problem.edge_points(condition.edge, 2).T)
        for residual in (problem.equation, *(condition.measure for condition in problem.conditions)):
            # A variable fails with columns of another type. Later checks explain any other failure.
            for dtype in ("float32", "float64"):
                with suppress(Exception):
                    names_used(residual, tf.ones([2], dtype))
    if variables := tape.watched_variables():
        raise InputError(
            f"problem '{problem.name}' uses the trainable variable '{variables[0].name}', but only the "
            "network is trained, so it would never change: use a plain number"
        )


def _check_traceable(problem: Problem, residual: Residual, dtype: str) -> None:
    def trace(column: Tensor) -> None:
        names_used(residual, column)

    try:
        tf.function(trace, autograph=False).get_concrete_function(tf.TensorSpec([2], dtype))
    except (NotImplementedError, TypeError) as error:
        raise InputError(
            f"problem '{problem.name}': apply only arithmetic and TensorFlow functions (tf.sin, tf.where) "
            f"to the fields of f: {str(error).splitlines()[0]}"
        ) from error
