"""The one way from a folder's settings to its report.

Each stage ends by writing one file, whose presence lets a resumed run skip it. Stages import their own
libraries, so TensorFlow loads only once the input has passed its checks.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..diagnostics.metrics import Metrics
from ..diagnostics.weighting import advised_weight, with_weight_advice
from ..errors import InputError, Interrupted
from ..files import read_json
from ..progress import log
from ..training.settings import FORMAT, RunSettings
from ..training.task import Results, Task
from .folder import RunFolder
from .jobs import run_jobs
from .migration import open_folder, task_of, upgraded

if TYPE_CHECKING:
    from ..models import Predictor


def start(
    settings: RunSettings, out: Path | None, label: str, scheduler: str | None = None, **given: Any
) -> RunFolder:
    folder = RunFolder.create(out, label, settings)
    try:
        return execute(folder, scheduler, **given)
    except InputError:
        folder.discard_if_unused()
        raise


def resume(folder: RunFolder, scheduler: str | None = None, **given: Any) -> RunFolder | None:
    """Finishes a run, or rebuilds its lost models. The result is None if there was nothing to do."""
    with folder.locked():
        if repair_models(folder) and folder.finished:
            return None
        if not folder.finished:  # rebuilding a model reads no input file
            folder.check_inputs()
        return execute(folder, scheduler, **given)


def execute(folder: RunFolder, scheduler: str | None = None, **given: Any) -> RunFolder:
    """Does every stage that is not yet done."""
    with folder.locked():
        try:
            folder = upgraded(folder)
            folder.save(task_of(folder, **given).prepare())
            task = task_of(folder, **given)
            model = _model(folder, task, scheduler)
            if not folder.finished:
                _results(folder, task, model or load_model(folder))
        except Interrupted as stop:
            raise Interrupted(f"{stop}; go on with `resume {folder.path}`", stop.signal) from None
    return folder


def _model(folder: RunFolder, task: Task, scheduler: str | None) -> "Predictor | None":
    """Trains the parts and then the run's own model, unless that is stored already."""
    spans, windows = [], []
    for index, (span, part) in enumerate(task.windows()):
        spans.append(span)
        windows.append(_laid_out(folder.windows / f"{index:03d}", part))
    members = [_laid_out(folder.members / f"seed-{seed}", part) for seed, part in task.members()]
    run_jobs([*windows, *members], scheduler)
    if folder.model.exists():
        return None
    model, results = _join(folder, windows, np.array(spans)) if windows else _train(folder, task)
    if not folder.finished:  # or else only the model had been lost
        for result in results:
            folder.save(result)
    from .export import write_keras, write_saved_model

    write_saved_model(model, folder.saved_model)
    write_keras(model, folder.model)
    return model


def _train(folder: RunFolder, task: Task) -> tuple["Predictor", list[Results]]:
    from ..runtime import computing
    from ..training.assembly import assemble
    from ..training.trainer import train

    with computing():
        training = assemble(task)
        diagnostics = train(training, folder.checkpoints, folder.tensorboard)
        # The stored settings will hold the steps either way, so they cannot tell.
        diagnostics.metrics["training"]["steps_stated"] = task.settings.training.steps is not None
        model, results = task.finish(training)
    return model, [diagnostics, results]


def _results(folder: RunFolder, task: Task, model: "Predictor") -> None:
    from .reporting import write_report

    log.info("Writing the results and the report")
    members = [load_model(RunFolder(path)) for path in sorted(folder.members.glob("seed-*"))]
    folder.save(task.results(model, members))
    folder.save(Results(_judged(task, folder.read_metrics())))
    write_report(folder, task)


def _judged(task: Task, metrics: Metrics) -> Metrics:
    """The task's verdict, with the advice on the physics weight that every kind of run shares."""
    verdict = task.judge(metrics)
    if not (balance := metrics.get("balance")):
        return {"verdict": verdict}
    balance["advised_weight"] = advised_weight(balance, task.settings.training.physics_weight)
    return {"balance": balance, "verdict": with_weight_advice(verdict, balance)}


def load_model(folder: RunFolder) -> "Predictor":
    folder.require_model()
    from .export import load_keras

    return load_keras(folder.model, f"; `resume {folder.path}` rebuilds it")


def _laid_out(path: Path, part: Results) -> RunFolder:
    folder = RunFolder(path)
    if not all(map(folder.has, part.arrays)):
        folder.save(part)
    return folder


def _join(folder: RunFolder, windows: Sequence[RunFolder], spans: Any) -> tuple["Predictor", list[Results]]:
    """One model for all the windows, with their metrics and histories averaged."""
    from ..models import BlendedModel

    metrics = [window.read_metrics() for window in windows]
    joined = averaged(metrics) | {"versions": metrics[0]["versions"], "windows": spans}
    for total in ("seconds", "retries", "parameters"):
        joined["training"][total] = sum(part["training"][total] for part in metrics)
    for name, points in joined["points"].items():
        points["count"] = sum(part["points"].get(name, {}).get("count", 0) for part in metrics)
    for term, stages in joined.get("zonal_training", {}).items():
        own = [part.get("zonal_training", {}).get(term, {}) for part in metrics]
        for span, summary in stages.items():
            summary["splits"] = sum(part[span]["splits"] for part in own if span in part)
    history = mean_history([read_json(window.history) for window in windows])
    results = Results(joined, {"drawn": windows[len(windows) // 2].arrays("drawn")}, history=history)
    for name in ("gradients", "held-out"):
        if parts := [window.arrays(name) for window in windows if window.has(name)]:
            results.arrays[name] = concatenated(parts)
    for window in windows:
        logs = folder.tensorboard / f"window-{window.path.name}"
        shutil.copytree(window.tensorboard, logs, dirs_exist_ok=True)
    # Each window hands over to the next through all the time that they share.
    models: list[Any] = [load_model(window) for window in windows]
    return BlendedModel(models, np.column_stack([spans[1:, 0], spans[:-1, 1]])), [results]


def averaged(parts: Sequence[Any]) -> Any:
    """The mean of nested tables of numbers, key by key, over the parts that have each figure."""
    parts = [part for part in parts if part is not None] or [None]
    if isinstance(parts[0], dict):
        keys = dict.fromkeys(key for part in parts for key in part)
        return {key: averaged([part[key] for part in parts if key in part]) for key in keys}
    alike = all(part == parts[0] or isinstance(part, str) for part in parts)
    return parts[0] if alike else float(np.mean(parts))


def mean_history(histories: Iterable[list[dict[str, float]]]) -> list[dict[str, float]]:
    """Each window stops when it has converged, so a step is averaged over those that took it."""
    by_step = defaultdict(list)
    for row in chain(*histories):
        by_step[row["step"]].append(row)
    return [averaged(by_step[step]) for step in sorted(by_step)]


def concatenated(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def repair_models(run: RunFolder) -> bool:
    """Whether the run and all its parts have a sound `model.keras`.

    A damaged one is set aside. Training then finds no step left to take after its last checkpoint, and
    saves the model again. A missing or damaged `saved_model/` is written here, from `model.keras`.
    """
    lacking = [folder for folder in _with_parts(run) if not _has_sound_model(folder)]
    if run.finished:
        for folder in lacking:
            # Only today's checkpoints fit today's assembly.
            if folder.windows.exists() or (folder.record.format == FORMAT and folder.last_checkpoint()):
                log.info(f"Rebuilding {folder.model} without training.")
            else:
                log.warning(f"{folder.path} has no last checkpoint that rebuilds it, so it trains again.")
                run.report.unlink(missing_ok=True)  # the results must be those of the new model
                if folder.path.parent == run.windows:
                    run.model.unlink(missing_ok=True)
    return not lacking


def _with_parts(run: RunFolder) -> Iterable[RunFolder]:
    yield run
    for config in sorted([*run.windows.glob("*/config.toml"), *run.members.glob("*/config.toml")]):
        yield from _with_parts(open_folder(config.parent))


def _has_sound_model(folder: RunFolder) -> bool:
    if not folder.model.exists():
        return False
    from .export import saved_model_loads, write_saved_model

    try:
        predictor = load_model(folder)
    except InputError:
        kept = folder.model.replace(folder.model.with_suffix(".damaged"))
        log.warning(f"{folder.model} is damaged; it is kept as {kept.name}.")
        return False
    if not saved_model_loads(folder.saved_model):
        write_saved_model(predictor, folder.saved_model)
        log.info(f"Rebuilt {folder.saved_model}, which was missing or damaged.")
    return True
