"""Draws a run's figures and pages from what its folder holds: the report, and a later diagnosis."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import pandas as pd
import tomli_w
from matplotlib.figure import Figure

from ..diagnostics.metrics import Metrics
from ..errors import InputError
from ..files import read_json, read_toml, write_json
from ..geometry import Zones
from ..report import sentences, tables, zonal
from ..report.page import without_folders, write_page
from ..report.style import figure_style, save_figure
from ..training.settings import RunSettings
from ..training.task import Task
from .folder import RunFolder, new_folder, refuse_occupied
from .migration import open_folder, staged_metrics, task_of
from .pipeline import averaged, concatenated, load_model


@figure_style()
def _save(figures: Iterable[tuple[str, Figure]], folder: Path) -> None:
    for name, figure in figures:
        save_figure(figure, folder, name)


def _training_figures(
    folder: RunFolder, metrics: Metrics, titles: dict[str, str]
) -> Iterable[tuple[str, Figure]]:
    history = pd.DataFrame(read_json(folder.history), dtype=float)
    yield "training", zonal.training_curves(history)
    yield "zone-drivers", zonal.zone_drivers(metrics, history, titles)
    yield from zonal.gradient_figures(folder.arrays("gradients"), titles)


def write_report(folder: RunFolder, task: Task) -> None:
    """Writes `figures/` and `report.html`. It needs no TensorFlow."""
    page, metrics, record, titles = task.page(), staged_metrics(folder), folder.record, task.zones.titles
    _save(chain(_training_figures(folder, metrics, titles), page.figures), folder.figures)
    inputs = [file.model_dump() for file in record.inputs]
    paths = (
        [file.path for file in record.files],
        *([file.path] for file in (record.truth, record.taps) if file),
    )
    metrics, inputs, settings = without_folders([metrics, inputs, read_toml(folder.config)], *paths)
    training = metrics["training"]
    duration = {f"to train {round(training['steps']):,} steps": f"{training['seconds']:.0f} s"}
    shared = {"zonal": tables.zonal_table(metrics["zonal"], True), "points": tables.points_table(metrics)}
    write_page(
        "run.html",
        folder.report,
        title=page.title,
        metrics=metrics,
        verdict=metrics["verdict"],
        inputs=inputs,
        settings=tomli_w.dumps(settings),
        answers=page.answers | duration,
        tables={**shared, **page.tables},
        over_training=tables.training_tables(metrics),
        magnitudes=tables.stage_magnitude_tables(metrics),
        drivers=sentences.drivers(metrics, titles),
        noise=list(sentences.noise(metrics, titles)),
        conflicts=sentences.conflicts(metrics["gradients"], titles),
        vanishing=sentences.vanishing(metrics),
        **page.content(),
    )


def zonal_summary(folder: RunFolder, task: Task) -> list[tables.Table | str]:
    """What the terminal says of the zones. The paper's cases, which are about them, get tables too."""
    metrics, titles = staged_metrics(folder), task.zones.titles
    drivers = sentences.drivers(metrics, titles)
    if not folder.record.case:
        return [*drivers, ""]
    shown = [*tables.training_tables(metrics), *tables.stage_magnitude_tables(metrics)]
    return [*shown, *drivers, *sentences.noise(metrics, titles), ""]


def diagnose(
    folder: RunFolder, config: Path | None, layers: Sequence[str], batches: int, out: Path | None
) -> list[tables.Table | str]:
    """Surveys a run's gradients again, into a new folder, and gives a summary. The run's results stay."""
    folder.require_model()
    refuse_occupied(out)
    zones = task_of(folder).zones
    if config is not None:
        if not (stated := RunSettings.parse({"zone": read_toml(config).get("zone", ())}, str(config)).zone):
            raise InputError(f"{config} has no [[zone]] table")
        zones = Zones(stated, zones.inputs)
    from ..diagnostics.monitor import survey
    from ..training.assembly import thaw

    surveys = []
    for part in [open_folder(path) for path in sorted(folder.windows.glob("*"))] or [folder]:
        task, predictor = task_of(part), load_model(part).corrected(None)
        model = thaw(part.arrays("survey"), task.residuals(), predictor, task.zones)
        surveys.append(survey(model, batches, layers, zones))
    summaries, samples = zip(*surveys, strict=True)
    metrics, target = averaged(summaries), new_folder(out, "diagnosis", folder.path / "diagnoses")
    if config is None:  # the splits during training were made by the run's own zones
        metrics["zonal_training"] = staged_metrics(folder).get("zonal_training", {})
    write_json(target / "metrics.json", metrics | {"batches": batches})
    _save(zonal.gradient_figures(concatenated(samples), zones.titles), target)
    return [
        *tables.training_tables(metrics),
        tables.zonal_table(metrics["zonal"], spread=True),
        *tables.stage_magnitude_tables(metrics),
        tables.magnitude_table(metrics["gradients"]),
        *sentences.drivers(metrics, zones.titles),
        *sentences.noise(metrics, zones.titles),
        *sentences.conflicts(metrics["gradients"], zones.titles),
        f"Statistics and figures: {target}",
    ]
