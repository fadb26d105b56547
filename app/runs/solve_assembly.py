"""Puts a 1-D problem's predictor, loss terms, sampler and optimiser together."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..models.field_model import FieldModel
from ..models.least_squares import LeastSquaresPINN
from ..models.loss_term import LossTerm
from ..models.network import Network
from ..models.pinn import PINN
from ..models.point_set import PointSet
from ..optimizers.levenberg_marquardt import LevenbergMarquardt
from ..physics.fields import Fields, Residual, Tensor, names_used
from ..physics.problem import COORDINATES, Problem, evaluate
from ..physics.problem_conditions import check_conditions
from ..physics.problem_scales import Scales, scales_of
from ..runtime import computing, keras, tf
from ..samplers.catalogue import make_sampler
from ..samplers.domain import Domain
from .solve_settings import SolveTraining
from .training import Training


@computing()
def assemble_problem(problem: Problem, settings: SolveTraining) -> Training:
    _refuse_variables(problem)
    scales = scales_of(problem)
    check_conditions(problem, scales)
    dtype = "float64" if settings.least_squares else "float32"
    network = Network(
        ["u"],
        settings.widths,
        settings.activation,
        scales.size,
        scales.offset,
        settings.seed,
        name="u",
        dtype=dtype,
    )
    centre, unit = (problem.high + problem.low) / 2, (problem.high - problem.low) / 2
    predictor = FieldModel(COORDINATES, centre, unit, [network], dtype=dtype)
    terms = [_physics(problem, settings, scales, dtype), _conditions(problem, settings, scales, dtype)]
    kind = LeastSquaresPINN if settings.least_squares else PINN
    model = kind(predictor, terms, settings.seed, settings.zonal_interval)
    domain, reference_count = Domain(problem.low, problem.high), settings.grid[0] * settings.grid[1]
    sampler = make_sampler(settings.sampler, "physics", domain, reference_count, settings.seed)
    stride = 10 if settings.least_squares else 250
    return Training(model, partial(_optimizer, settings), settings.steps, [sampler], stride)


def _optimizer(settings: SolveTraining, factor: float) -> Any:
    if settings.least_squares:  # it never takes a step that raises the loss, so needs no smaller one
        return LevenbergMarquardt(corrections=settings.corrections)
    return keras.optimizers.Adam(factor * settings.learning_rate)


def _physics(problem: Problem, settings: SolveTraining, scales: Scales, dtype: str) -> LossTerm:
    def residual(f: Fields) -> Tensor:
        value: Tensor = problem.equation(f)
        return value / scales.equation

    _check_traceable(problem, residual, dtype)
    spare, adaptive = settings.sampler.spare_rows(settings.steps), settings.sampler.adaptive
    points = PointSet(
        problem.grid(*settings.grid), problem.zoning(), spare=spare, adaptive=adaptive, dtype=dtype
    )
    return LossTerm("physics", residual, points, zonal=True)


def _conditions(problem: Problem, settings: SolveTraining, scales: Scales, dtype: str) -> LossTerm:
    """One term for all conditions, so that they are compiled once. Each point knows which it serves."""
    conditions = problem.conditions
    edges = [problem.edge_points(condition.edge, settings.edge_points) for condition in conditions]
    known = {
        "target": np.concatenate(
            [evaluate(c.value, *edge.T) for c, edge in zip(conditions, edges, strict=True)]
        ),
        "condition": np.repeat(np.arange(len(conditions)), settings.edge_points),
    }

    def residual(f: Fields) -> Tensor:
        return sum(
            tf.where(
                tf.equal(f.condition, index),
                (condition.measure(f) - f.target) * (condition.weight**0.5 / scale),
                0,
            )
            for index, (condition, scale) in enumerate(zip(conditions, scales.conditions, strict=True))
        )

    _check_traceable(problem, residual, dtype)
    points = PointSet(np.vstack(edges), problem.zoning(), known, dtype=dtype)
    return LossTerm("conditions", residual, points, settings.condition_weight * len(conditions))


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
