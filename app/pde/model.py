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
from ..training.task import Blueprint, Term
from .problem import COORDINATES, Problem, evaluate
from .scales import Scales, check_conditions, scales_of
from .settings import SolveTraining


def residuals(problem: Problem, scales: Scales) -> dict[str, Residual]:
    """All conditions share one term, so that they are compiled once. Each point knows which it serves."""

    def equation(f: Fields) -> Tensor:
        value: Tensor = problem.equation(f)
        return value / scales.equation

    def conditions(f: Fields) -> Tensor:
        parts = []
        for index, (each, scale) in enumerate(zip(problem.conditions, scales.conditions, strict=True)):
            misfit = (each.measure(f) - f.target) * (each.weight**0.5 / scale)
            parts.append(tf.where(tf.equal(f.condition, index), misfit, 0))
        return sum(parts)

    return {"physics": equation, "conditions": conditions}


def blueprint(problem: Problem, settings: SolveTraining) -> Blueprint:
    _refuse_variables(problem)
    scales, dtype = scales_of(problem), "float64" if settings.least_squares else "float32"
    check_conditions(problem, scales)
    named = residuals(problem, scales)
    for residual in named.values():
        _check_traceable(problem, residual, dtype)
    shape = settings.widths, settings.activation, scales.size, scales.offset, settings.seed
    centre, unit = (problem.domain.high + problem.domain.low) / 2, problem.domain.extent / 2
    network = Network(["u"], *shape, name="u", dtype=dtype)
    predictor = FieldModel(COORDINATES, centre, unit, [network], dtype=dtype)

    edges = [problem.edge_points(each.edge, settings.edge_points) for each in problem.conditions]
    targets = [evaluate(each.value, *edge.T) for each, edge in zip(problem.conditions, edges, strict=True)]
    numbers = np.repeat(np.arange(len(edges)), settings.edge_points)
    known = {"target": np.concatenate(targets), "condition": numbers}
    weight = settings.condition_weight * len(edges)
    inside = problem.grid(*settings.grid)
    terms = [
        Term("physics", "equation", named["physics"], inside, weight=settings.physics_weight, zonal=True),
        Term("conditions", "condition", named["conditions"], np.vstack(edges), known, weight=weight),
    ]
    optimizer, stride = partial(_optimizer, settings), 10 if settings.least_squares else 250
    return Blueprint(predictor, terms, problem.domain, optimizer, (), stride, settings.least_squares)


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
        use = f"problem '{problem.name}' uses the trainable variable '{variables[0].name}'"
        fault = "only the network is trained, so it would never change"
        raise InputError(f"{use}, but {fault}: use a plain number")


def _check_traceable(problem: Problem, residual: Residual, dtype: str) -> None:
    def trace(column: Tensor) -> None:
        names_used(residual, column)

    try:
        tf.function(trace, autograph=False).get_concrete_function(tf.TensorSpec([2], dtype))
    except (NotImplementedError, TypeError) as error:
        rule = "apply only arithmetic and TensorFlow functions (tf.sin, tf.where) to the fields of f"
        raise InputError(f"problem '{problem.name}': {rule}: {str(error).splitlines()[0]}") from error
