"""Solves a 1-D problem in a run folder. TensorFlow loads only once the input has passed its checks."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..physics.problem import Problem
from ..terminal import console
from .folder import RunFolder
from .repair import repair_models
from .solve_settings import load_solve_settings, solve_request
from .solve_truth import read_solution_file

if TYPE_CHECKING:
    from .training import Training


def solve(
    problem: Problem | str,
    out: Path | str | None = None,
    *,
    truth: Path | str | None = None,
    resume: bool = False,
    **training: Any,
) -> RunFolder:
    """Solve a `Problem`, or a built-in one by name. `training` takes the keys of the `[training]` table.

    With `resume`, a run that `out` already holds goes on under its own settings.
    """
    if resume and out is not None and RunFolder(out).config.exists():
        folder = RunFolder.open(out)
        folder.check_inputs()
    else:
        if isinstance(training.get("sampler"), str):
            training["sampler"] = {"name": training["sampler"]}
        settings = solve_request(problem, Path(truth) if truth else None, None, {"training": training})
        folder = RunFolder.create(Path(out) if out else None, settings.problem.label, settings)
    try:
        with folder.locked():
            repair_models(folder)
            execute(folder, problem if isinstance(problem, Problem) else None)
    except InputError:
        if not resume:
            folder.discard_if_unused()
        raise
    return folder


def assemble(folder: RunFolder, problem: Problem | None = None) -> "Training":
    """The run's model, sampler and optimiser as they were before its first step."""
    settings = load_solve_settings(folder.config)
    problem = settings.stated_problem(problem)
    from .solve_assembly import assemble_problem

    return assemble_problem(problem, settings.training)


def execute(folder: RunFolder, problem: Problem | None = None) -> None:
    """Do every stage that is not yet done."""
    if not folder.model.exists():
        _train_and_score(folder, load_solve_settings(folder.config).stated_problem(problem))
    if not folder.finished:
        from .reporting import write_report

        write_report(folder)
    _print_errors(folder)


def _train_and_score(folder: RunFolder, problem: Problem) -> None:
    scored = folder.finished  # then only the model was lost
    file = None if scored else folder.record.truth
    truth = read_solution_file(Path(file.path), problem) if file else None
    training = assemble(folder, problem)

    from .export import save_model
    from .solve_scoring import score
    from .training import train

    train(folder, training)
    if not scored:
        score(folder, problem, training, truth)
    save_model(folder, training.model.predictor)


def _print_errors(folder: RunFolder) -> None:
    metrics = folder.read_metrics()
    for key, title in (("accuracy", "the reference solution"), ("truth", "the truth file")):
        if (error := metrics.get(key, {}).get("relative_l2")) is not None:
            console.print(f"Relative L2 error against {title}: {error:.2e}")
