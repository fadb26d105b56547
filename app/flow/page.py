"""A flow's part of the report and of the terminal's summary. It needs no TensorFlow."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..diagnostics.metrics import Accuracy, Figures, Metrics
from ..geometry import Zones
from ..report.page import Page
from ..report.tables import Table, formatted, points_table, zonal_table
from ..training.task import Store
from . import figures
from .animation import animation
from .forces import COEFFICIENTS
from .settings import FlowSettings


def flow_page(settings: FlowSettings, zones: Zones, store: Store) -> Page:
    metrics, case = store.read_metrics(), settings.run and settings.run.case
    tables = {"data": _data_table(metrics["data"])}
    if "accuracy" in metrics:
        tables["accuracy"] = _accuracy_table(metrics["accuracy"])
    if "forces" in metrics:
        tables["loads"] = loads_table(metrics)
    if held_out := metrics["evidence"].get("held_out"):
        tables["held_out"] = _held_out_table(held_out)

    paper = {2: points_table(metrics), 3: tables.get("accuracy"), 4: zonal_table(metrics["zonal"])}
    summary: list[Table | str] = [
        table._replace(title=f"Table {index}. {table.title}") if case else table
        for index, table in paper.items()
        if table and (case or index != 2)
    ]
    if "loads" in tables:
        summary.append(tables["loads"])
    if (error := metrics.get("accuracy", {}).get("rRMSE", {}).get("p")) is not None:
        summary.append(f"Pressure error against the truth: {error:.2f}%")

    def content() -> dict[str, Any]:
        with store.open_fields() as fields:
            return {"movie": animation(fields, settings.walls)}

    title = f"Plunging foil, case {case}" if case else "Reconstruction"
    return Page(
        title, _answers(metrics, settings), _figures(settings, zones, store), tables, summary, content
    )


def _figures(settings: FlowSettings, zones: Zones, store: Store) -> Iterator[tuple[str, Figure]]:
    maps, source = store.arrays("maps"), "truth" if "accuracy" in store.read_metrics() else "measured"
    with store.open_fields() as fields:
        yield "fields", figures.fields_figure(maps, fields, settings.walls, source)
        yield "residuals", figures.residual_figure(maps, fields)
        yield "zones", figures.zones_figure(store.arrays("drawn"), zones, settings.walls, fields)
    if settings.walls and np.isfinite((forces := store.table("forces"))["fx"]).any():
        yield "forces", figures.forces_figure(forces)
        yield "surface-pressure", figures.surface_figure(store.table("surface"))


def _answers(metrics: Metrics, settings: FlowSettings) -> dict[str, str]:
    answers = {}
    if forces := metrics.get("forces"):
        part = " from pressure alone" if forces["unresolved"] else ""
        answers[f"mean drag coefficient{part}"] = _load(metrics, "mean", "cd", 3)
        answers["mean lift coefficient"] = _load(metrics, "mean", "cl", 3)
        answers["peak lift coefficient"] = _load(metrics, "peak", "cl", 3)
    length, speed = settings.reference_scales
    reynolds = length * speed / (settings.fluid.viscosity or np.nan)
    label = f"Reynolds number, with speed {speed:.4g} and length {length:.4g}"
    answers[label] = f"{reynolds:,.0f}" if reynolds >= 10 else f"{reynolds:.2g}"
    answers["pressure, root mean square"] = formatted(metrics["evidence"]["pressure_rms"])
    if accuracy := metrics.get("accuracy"):
        name = "pressure" if "p" in accuracy["rRMSE"] else "velocity"
        error = accuracy["rRMSE"].get("p", accuracy["arRMSE"])
        answers[f"{name} error against the truth"] = f"{formatted(error, '.2f')}%"
    return answers


def _load(metrics: Metrics, statistic: str, name: str, digits: int = 4) -> str:
    """A load as it is printed. One that is in doubt has fewer digits, and says so."""
    mark = metrics["verdict"]["marks"].get(statistic, {}).get(COEFFICIENTS.get(name, name), "good")
    value = metrics["forces"]["mean" if statistic == "mean" else "peak"][name]
    return formatted(value, f".{digits}g") if mark == "good" or value is None else f"{value:.2g} ({mark})"


def loads_table(metrics: Metrics) -> Table:
    forces, reference = metrics["forces"], metrics["reference"]
    names, periods = list(forces["mean"]), forces["periods"]
    mean = {0: "mean", 1: "mean over a period"}.get(periods, f"mean over {periods} periods")
    rows = [
        [label, *(_load(metrics, kind, name) for name in names)]
        for kind, label in (("mean", mean), ("peak", "peak"))
    ]
    if forces["control_volume_mean"].get("fx") is not None:
        rows.append(
            ["mean by control volume", *(formatted(forces["control_volume_mean"][name]) for name in names)]
        )
    title = "Loads per unit span" + (", from pressure alone" if forces["unresolved"] else "")
    title += f"; coefficients with speed {reference['velocity']:.4g} and length {reference['length']:.4g}"
    return Table(title, ["", *names], rows)


def _accuracy_table(accuracy: Accuracy) -> Table:
    """This is the zonal paper's Table 3."""
    header = ["aMAE", "arRMSE %", *(f"{name} %" for name in accuracy["rRMSE"])]
    percentages = [formatted(value, ".2f") for value in (accuracy["arRMSE"], *accuracy["rRMSE"].values())]
    return Table("Accuracy against the truth", header, [[formatted(accuracy["aMAE"], ".2e"), *percentages]])


def _held_out_table(held_out: dict[str, Figures]) -> Table:
    labels = {"trained": "vectors in training", "frames": "frames left out", "patches": "patches left out"}
    rows = [
        [labels[kind], formatted(errors["network"], ".1%"), formatted(errors.get("interpolation"), ".1%")]
        for kind, errors in held_out.items()
    ]
    header = ["", "network", "linear interpolation"]
    return Table("Velocity error before the last part of training", header, rows)


def _data_table(data: Figures) -> Table:
    rejected = {f"rejected: {cause}": count for cause, count in data["rejected"].items()}
    counts = {"frames": data["frames"], "vectors read": data["vectors"], **rejected, "used": data["used"]}
    return Table("Data", ["", "count"], [[name, f"{count:,}"] for name, count in counts.items()])
