"""Measures a trained 1-D run, and stores what its figures show."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..diagnostics.accuracy import relative_l2
from ..diagnostics.verdict import judge
from ..files import write_arrays
from ..physics.problem import Problem
from ..physics.problem_scales import scales_of
from ..simulation.method_of_lines import TOLERANCE, NoReference, reference_solution
from ..terminal import messages
from .folder import RunFolder
from .solve_settings import RECIPES, load_solve_settings
from .training import Training

TIMES, POSITIONS = 201, 401


def score(folder: RunFolder, problem: Problem, training: Training, truth: Array | None) -> None:
    model, (sampler,) = training.model, training.samplers
    grid = problem.grid(TIMES, POSITIONS)
    u = model.predictor.sample(grid)["u"].reshape(TIMES, POSITIONS)
    scaled_residual = model.residual_norms("physics", grid).reshape(TIMES, POSITIONS)
    solution = {
        "t": grid[::POSITIONS, 0],
        "x": grid[:POSITIONS, 1],
        "u": u,
        "residual": scaled_residual * scales_of(problem).equation,
        "points": sampler.points.in_use(),
        "reference_count": 0 if sampler.settings.name == "rad" else sampler.reference_count,
        "repetitions": sampler.repetitions(),
        "sampler": sampler.settings.name,
    }
    metrics: dict[str, Any] = {"residual": {"scaled_rms": np.sqrt(np.mean(scaled_residual**2))}}
    try:
        reference = reference_solution(problem, TIMES, POSITIONS)
    except NoReference as cause:
        messages.print(f"The reference solver cannot check this problem: {cause}.")
    else:
        if reference.error > TOLERANCE:
            messages.print(f"The reference solution is itself only accurate to about {reference.error:.0e}.")
        outlet_r2 = _r_squared(u[:, -1], reference.u[:, -1], np.ptp(reference.u))
        solution |= {"reference": reference.u, "outlet_r2": outlet_r2}
        metrics["accuracy"] = _errors(u, reference.u) | {
            "outlet_r2": outlet_r2,
            "reference_error": reference.error,
        }
    if truth is not None:
        metrics["truth"] = _errors(model.predictor.sample(truth[:, :2])["u"], truth[:, 2])
    usual_steps = RECIPES[load_solve_settings(folder.config).training.recipe]["steps"]
    write_arrays(folder.solution, solution)
    folder.update_metrics(problem=problem.name, usual={"steps": usual_steps}, **metrics)
    folder.update_metrics(verdict=judge(folder.read_metrics()))


def _errors(predicted: Array, true: Array) -> dict[str, float]:
    relative = relative_l2(predicted, true) if true.any() else np.nan
    return {
        "relative_l2": relative,
        "relative_l2_squared": relative**2,
        "max_error": float(np.abs(predicted - true).max()),
    }


def _r_squared(predicted: Array, true: Array, field_range: float) -> float:
    """NaN for a curve that is constant, as at an end that a condition holds."""
    if np.ptp(true) <= 1e-6 * field_range:
        return np.nan
    return float(1 - np.mean((predicted - true) ** 2) / true.var())
