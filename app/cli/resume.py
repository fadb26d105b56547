"""`resume`: take up a run where it stopped."""

from ..terminal import console
from . import options


def resume(run: options.Run, scheduler: options.Scheduler = None) -> None:
    """Finish a run that was interrupted, or rebuild its missing or damaged model."""
    from ..runs.execute import execute
    from ..runs.folder import RunFolder
    from ..runs.repair import repair_models

    folder = RunFolder.open(run)
    with folder.locked():
        if repair_models(folder) and folder.finished:
            console.print(f"{run} is already finished.")
            return
        if not folder.finished:  # rebuilding a model reads no input file
            folder.check_inputs()
        execute(folder, scheduler)
