"""Finds a run's missing and damaged models, so that resuming it builds them again."""

from ..errors import InputError
from ..files import read_arrays
from ..terminal import messages
from .folder import RunFolder
from .record import read_toml


def repair_models(run: RunFolder) -> bool:
    """This gives whether the run and all its parts have a sound `model.keras`.

    A damaged one is set aside. Training then finds no step left to take after its last checkpoint, and
    saves the model again. A missing or damaged `saved_model/` is written here, from `model.keras`.
    """
    lacking = [folder for folder in _with_parts(run) if not _check_model(folder)]
    if run.finished:
        for folder in lacking:
            if folder.windows.exists() or _has_last_checkpoint(folder):
                messages.print(f"Rebuilding {folder.model} without training.")
            else:
                messages.print(f"{folder.path} has lost its last checkpoint too, so it must train again.")
                run.report.unlink(missing_ok=True)  # the results must be those of the new model
    return not lacking


def _with_parts(run: RunFolder) -> list[RunFolder]:
    configs = sorted([*run.windows.glob("*/config.toml"), *run.members.glob("*/config.toml")])
    return [run, *(folder for config in configs for folder in _with_parts(RunFolder(config.parent)))]


def _check_model(folder: RunFolder) -> bool:
    if not folder.model.exists():
        return False
    from .export import load_model, saved_model_loads, write_saved_model

    try:
        predictor = load_model(folder.path)
    except InputError:
        kept = folder.model.replace(folder.model.with_suffix(".damaged"))
        messages.print(f"{folder.model} is damaged; it is kept as {kept.name}.")
        return False
    if not saved_model_loads(folder.saved_model):
        write_saved_model(predictor, folder.saved_model)
        messages.print(f"Rebuilt {folder.saved_model}, which was missing or damaged.")
    return True


def _has_last_checkpoint(folder: RunFolder) -> bool:
    try:
        newest = read_arrays(max(folder.checkpoints.glob("step-*.npz")))
    except ValueError:  # there is none, or it is damaged
        return False
    return bool(newest["step"] == read_toml(folder.config)["training"]["steps"])
