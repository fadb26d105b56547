"""Surveys a saved run's gradients again. The run's own results stay as they are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError, WakelensError
from ..files import write_json
from ..geometry import Zones
from ..physics.problem import COORDINATES
from ..report import narrative, tables
from ..report.gradient_figures import gradient_figures
from ..report.style import figure_style, save_figure
from ..terminal import console
from .execute import assemble
from .folder import RunFolder, new_folder, refuse_occupied
from .parts import averaged
from .record import Zoned, read_toml


def diagnose_run(
    folder: RunFolder, config: Path | None, layers: Sequence[str], batches: int, out: Path | None
) -> None:
    folder.require_model()
    refuse_occupied(out)
    zones = None
    if config is not None:
        if not (stated := Zoned.parse({"zone": read_toml(config).get("zone", ())}, str(config)).zone):
            raise InputError(f"{config} has no [[zone]] table")
        zones = Zones(stated, COORDINATES if folder.record.command == "solve" else ("t", "x", "y"))
    parts = [RunFolder(path) for path in sorted(folder.windows.glob("*"))] or [folder]
    summaries, samples = zip(*(_survey(part, zones, layers, batches) for part in parts), strict=True)
    metrics = averaged(summaries)
    joined = {key: np.concatenate([sample[key] for sample in samples]) for key in samples[0]}
    titles = {zone.name: zone.title or "" for zone in zones.zones} if zones else {}

    target = new_folder(out, "diagnosis", folder.path / "diagnoses")
    write_json(target / "metrics.json", metrics | {"batches": batches})
    with figure_style():
        for name, figure in gradient_figures(joined, titles):
            save_figure(figure, target, name)
    tables.print_table(tables.zonal_table(metrics["zonal"], spread=True))
    tables.print_table(tables.magnitude_table(metrics["gradients"]))
    for sentence in (
        *narrative.drivers(metrics["zonal"], titles),
        *narrative.conflicts(metrics["gradients"], titles),
    ):
        console.print(sentence)
    console.print(f"Statistics and figures: {target}")


def _survey(
    folder: RunFolder, zones: Zones | None, layers: Sequence[str], batches: int
) -> tuple[dict[str, Any], dict[str, Array]]:
    from ..diagnostics.monitor import survey
    from ..runtime import computing
    from .checkpoints import Checkpoints
    from .export import load_model
    from .training import prepare_points

    predictor = load_model(folder.path)
    training = assemble(folder)
    if (
        Checkpoints(folder.checkpoints).restore(training.model) is None
        or training.model.steps_done < training.steps
    ):
        raise WakelensError(
            f"{folder.checkpoints} lacks the last checkpoint, which holds the points and loss scales"
        )
    prepare_points(training)
    # The stored predictor, not a rebuilt one: its features are those that it was trained with.
    training.model.use_predictor(predictor.corrected(None))
    with computing():
        return survey(training.model, batches, layers, zones)
