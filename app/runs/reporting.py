"""Draws a run's figures and its page from the files in its folder. It needs no TensorFlow."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w
import xarray as xr
from matplotlib.figure import Figure

from ..errors import InputError
from ..files import read_arrays, read_json
from ..geometry import Zones
from ..report import flow_figures, load_figures, narrative, tables
from ..report.animation import animation
from ..report.gradient_figures import gradient_figures
from ..report.page import write_page
from ..report.pde_figures import draw_pde_figures
from ..report.style import figure_style, save_figure
from ..report.training_figures import training_curves, zone_drivers
from ..terminal import console
from .folder import RunFolder
from .record import RunRecord, read_toml
from .settings import FlowSettings, load_flow_settings

TONES = {"good": "green", "caution": "yellow", "unreliable": "red"}


def rewrite_report(folder: RunFolder) -> None:
    with folder.locked():
        if "verdict" not in folder.read_metrics() or not folder.model.exists():
            raise InputError(f"{folder.path} has no results yet: finish it with `resume {folder.path}`")
        write_report(folder)


@figure_style()
def write_report(folder: RunFolder) -> None:
    """Write `figures/` and `report.html`, and print the summary."""
    metrics, record = folder.read_metrics(), folder.record
    settings = None if record.command == "solve" else load_flow_settings(folder.config)
    titles = {zone.name: zone.title or "" for zone in settings.zone} if settings else {}
    shared = _save(folder, _training_figures(folder, metrics, titles))
    if settings:
        with xr.open_dataset(
            folder.fields, engine="netcdf4", decode_times=False, decode_timedelta=False
        ) as fields:
            _save(folder, _flow_figures(folder, settings, fields))
            particular: dict[str, Any] = {"movie": animation(fields, settings.body)}
        title = f"Plunging foil, case {record.case}" if record.case else "Reconstruction"
    else:
        draw_pde_figures(folder.solution, folder.figures)
        drawn = sorted(
            (file.stem for file in folder.figures.glob("[!.]*.png")),
            key=lambda name: (name != "solution", name),
        )
        particular = {"solution_figures": [name for name in drawn if name not in shared]}
        title = f"Solution of {metrics['problem']}"
    shareable = partial(_without_folders, folders=_input_folders(record))
    write_page(
        "run.html",
        folder.report,
        folder.figures,
        title=title,
        name=folder.path.resolve().name,
        metrics=shareable(metrics),
        answers=_answers(metrics, settings),
        verdict=shareable(metrics["verdict"]),
        tables=_tables(metrics),
        drivers=narrative.drivers(metrics["zonal"], titles),
        conflicts=narrative.conflicts(metrics["gradients"], titles),
        vanishing=narrative.vanishing(metrics["gradients"]),
        inputs=shareable([file.model_dump() for file in record.inputs]),
        settings=tomli_w.dumps(shareable(read_toml(folder.config))),
        **particular,
    )
    _print_summary(folder, metrics)


def _input_folders(record: RunRecord) -> list[str]:
    """The folders that hold the inputs. Files keep the part of their path that tells them apart."""
    groups = [record.files, [record.truth] if record.truth else []]
    parents = [[str(Path(file.path).parent) for file in group] for group in groups if group]
    return sorted(
        (os.path.commonpath(group).rstrip(os.sep) + os.sep for group in parents), key=len, reverse=True
    )


def _without_folders(content: Any, folders: list[str]) -> Any:
    """The page is made to be shared, so nothing on it says where the user keeps files."""
    if isinstance(content, dict):
        return {key: _without_folders(value, folders) for key, value in content.items()}
    if isinstance(content, list):
        return [_without_folders(value, folders) for value in content]
    for folder in folders if isinstance(content, str) else ():
        content = content.replace(folder, "") if len(folder) > 1 else content
    return content


def _save(folder: RunFolder, figures: Iterator[tuple[str, Figure]]) -> list[str]:
    names = []
    for name, figure in figures:
        save_figure(figure, folder.figures, name)
        names.append(name)
    return names


def _training_figures(
    folder: RunFolder, metrics: Mapping[str, Any], titles: Mapping[str, str]
) -> Iterator[tuple[str, Figure]]:
    history = pd.DataFrame(read_json(folder.history), dtype=float)
    yield "training", training_curves(history)
    if metrics["zonal"]:
        yield "zone-drivers", zone_drivers(metrics["zonal"], history, titles)
        yield from gradient_figures(read_arrays(folder.gradients), titles)


def _flow_figures(
    folder: RunFolder, settings: FlowSettings, fields: xr.Dataset
) -> Iterator[tuple[str, Figure]]:
    maps = read_arrays(folder.maps)
    source = "truth" if "accuracy" in folder.read_metrics() else "measured"
    yield "fields", flow_figures.fields_figure(maps, fields, settings.body, source)
    yield "residuals", flow_figures.residual_figure(maps, fields)
    yield (
        "zones",
        flow_figures.zones_figure(read_arrays(folder.drawn), Zones(settings.zone), settings.body, fields),
    )
    if settings.body and np.isfinite((forces := pd.read_csv(folder.forces))["fx"]).any():
        yield "forces", load_figures.forces_figure(forces)
        yield "surface-pressure", load_figures.surface_figure(pd.read_csv(folder.surface))


def _tables(metrics: Mapping[str, Any]) -> dict[str, tables.Table]:
    found = {
        "zonal": tables.zonal_table(metrics["zonal"], spread=True),
        "points": tables.points_table(metrics),
    }
    optional = {
        "accuracy": ("accuracy" in metrics, tables.accuracy_table),
        "loads": ("forces" in metrics, tables.loads_table),
        "data": ("data" in metrics, tables.data_table),
        "held_out": (metrics.get("evidence", {}).get("held_out"), tables.held_out_table),
    }
    return found | {name: make(metrics) for name, (present, make) in optional.items() if present}


def _answers(metrics: Mapping[str, Any], settings: FlowSettings | None) -> dict[str, str]:
    answers = {}
    if forces := metrics.get("forces"):
        part = " from pressure alone" if forces.get("unresolved") else ""
        answers[f"mean drag coefficient{part}"] = tables.load_figure(metrics, "mean", "cd", 3)
        answers["mean lift coefficient"] = tables.load_figure(metrics, "mean", "cl", 3)
        answers["peak lift coefficient"] = tables.load_figure(metrics, "peak", "cl", 3)
    if settings and settings.reference.length and settings.reference.velocity and settings.fluid.viscosity:
        reynolds = settings.reference.length * settings.reference.velocity / settings.fluid.viscosity
        scales = f"speed {settings.reference.velocity:.4g} and length {settings.reference.length:.4g}"
        answers[f"Reynolds number, with {scales}"] = (
            f"{reynolds:,.0f}" if reynolds >= 10 else f"{reynolds:.2g}"
        )
        answers["pressure, root mean square"] = tables.number(metrics["evidence"]["pressure_rms"])
    accuracy = metrics.get("accuracy", {})
    if "p" in accuracy.get("rRMSE", {}):
        answers["pressure error against the truth"] = f"{tables.number(accuracy['rRMSE']['p'], '.2f')}%"
    elif "arRMSE" in accuracy:
        answers["velocity error against the truth"] = f"{tables.number(accuracy['arRMSE'], '.2f')}%"
    if "relative_l2" in accuracy:
        answers["relative L2 error"] = tables.number(accuracy["relative_l2"], ".2e")
    training = metrics["training"]
    return answers | {f"to train {round(training['steps']):,} steps": f"{training['seconds']:.0f} s"}


def _print_summary(folder: RunFolder, metrics: Mapping[str, Any]) -> None:
    console.print()
    for table in tables.summary_tables(metrics, as_in_paper=folder.record.command == "case"):
        tables.print_table(table)
    if (error := metrics.get("accuracy", {}).get("rRMSE", {}).get("p")) is not None:
        console.print(f"Pressure error against the truth: {error:.2f}%")
    if verdict := metrics.get("verdict"):
        console.print(
            f"Verdict: {verdict['level']}. {verdict['headline']}", style=f"bold {TONES[verdict['level']]}"
        )
        for reason in verdict["reasons"]:
            if reason["level"] != "good":
                console.print(f"  {reason['name']} ({reason['level']}): {reason['text']}")
        if verdict.get("advice"):
            console.print(f"Likeliest cause: {verdict['advice']}")
    console.print(f"Report: {folder.report}\nGradients: tensorboard --logdir {folder.tensorboard}")
