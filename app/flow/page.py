"""A flow's part of the report and of the terminal's summary. It needs no TensorFlow."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..diagnostics.metrics import Accuracy, Figures, Metrics
from ..diagnostics.verdict import number, worst
from ..geometry import Zones
from ..report.page import Page
from ..report.tables import Table, formatted, points_table, zonal_table
from ..training.task import Store
from . import figures, load_figures
from .animation import animation
from .forces import COEFFICIENTS
from .reference import KINDS, TITLES
from .sections import cut
from .settings import FlowSettings


def flow_page(settings: FlowSettings, zones: Zones, store: Store) -> Page:
    metrics, case = store.read_metrics(), settings.run and settings.run.case
    tables = {"data": _data_table(metrics["data"])}
    if "accuracy" in metrics:
        tables["accuracy"] = _accuracy_table(metrics)
    if errors := metrics.get("estimated_error"):
        tables["errors"] = _errors_table(errors)
    if _has_loads(metrics):
        tables["loads"] = loads_table(metrics)
        if _swims(metrics, settings):
            tables["strokes"] = _strokes_table(metrics["forces"]["propulsion"], settings)
    if held_out := metrics["evidence"].get("held_out"):
        tables["held_out"] = _held_out_table(held_out)

    answers = _answers(metrics, settings)
    summary: list[Table | str] = [
        f"{label[0].upper()}{label[1:]}: {value}" for label, value in answers.items()
    ]
    summary += [f"The pressure has {metrics['pressure_reference']}.", ""]
    summary += [
        tables[name]
        for name in ("loads", "strokes", "errors", "accuracy")
        if name in tables and not (case and name == "accuracy")
    ]
    if case:
        paper = {2: points_table(metrics), 3: tables.get("accuracy"), 4: zonal_table(metrics["zonal"])}
        summary += [table._replace(title=f"Table {n}. {table.title}") for n, table in paper.items() if table]

    def content() -> dict[str, Any]:
        with store.open_fields() as fields:
            scene = _scene(fields, settings, store)
            level = float(scene.fields["z"]) if "z" in fields.coords else None
            return {"movie": animation(scene.fields, scene.walls), "level": level}

    title = f"Plunging foil, case {case}" if case else "Reconstruction"
    return Page(title, answers, _figures(settings, zones, store), tables, summary, content)


def _reference(metrics: Metrics) -> str:
    return TITLES[KINDS[metrics["pressure_reference"]]]


def _scene(fields: Any, settings: FlowSettings, store: Store) -> figures.Scene:
    metrics, maps, walls = store.read_metrics(), store.arrays("maps"), settings.walls
    if "z" in fields.coords:
        fields = fields.sel(z=maps["focus"][2], method="nearest")
    drawn = cut(walls, 2, float(fields["z"])) if "z" in fields.coords else walls
    units, reference = metrics["data"]["si_units"], _reference(metrics)
    return figures.Scene(fields, maps["extent"].tolist(), drawn, units, reference, settings.dynamic_pressure)


def _figures(settings: FlowSettings, zones: Zones, store: Store) -> Iterator[tuple[str, Figure]]:
    metrics, maps = store.read_metrics(), store.arrays("maps")
    taps = store.table("taps") if "taps" in metrics else None
    with store.open_fields() as fields:
        scene, is_volume = _scene(fields, settings, store), "z" in fields.coords
        if is_volume:
            yield "slices", figures.slices_figure(scene, fields, settings.walls, maps["focus"])
        elif fields.sizes["t"] == 1:
            yield "pressure", figures.pressure_figure(scene)
        yield "fields", figures.fields_figure(scene, maps, "truth" if "accuracy" in metrics else "measured")
        if "pressure_error" in maps:
            yield "pressure-error", figures.error_figure(scene, maps["pressure_error"])
        yield "residuals", figures.residual_figure(scene, maps)
        yield "zones", figures.zones_figure(scene, store.arrays("drawn"), zones)
    if taps is not None:
        yield "taps", load_figures.taps_figure(scene, taps)
    if not (settings.walls and len(surface := store.table("surface").dropna(subset="cp"))):
        return
    if is_volume:
        yield "surface-pressure", load_figures.mesh_figure(scene, surface, settings.walls)
    else:
        yield "surface-pressure", load_figures.surface_figure(scene, surface, taps)
    if len(forces := store.table("forces")) > 1 and _has_loads(metrics):
        units = settings.load_units
        shown = (
            units if settings.data.symmetry_axis is None else {name: units[name] for name in ("fx", "power")}
        )
        yield "forces", load_figures.forces_figure(scene, forces, shown)
        if _swims(metrics, settings):
            yield "strokes", load_figures.strokes_figure(scene, store.table("along-body"), units["fx"])


def _has_loads(metrics: Metrics) -> bool:
    return "forces" in metrics and bool(metrics["forces"]["in_view"] or metrics["forces"]["partial"])


def _swims(metrics: Metrics, settings: FlowSettings) -> bool:
    """Whether the strokes are worth a place in the report: those of a body that deforms, or makes thrust."""
    propulsion = metrics["forces"]["propulsion"]
    if "gross_thrust" not in propulsion or (settings.run and settings.run.case):
        return False
    return number(propulsion["gross_thrust"]) > number(propulsion["gross_drag"]) or not all(
        body.rigid for body in settings.bodies
    )


def _answers(metrics: Metrics, settings: FlowSettings) -> dict[str, str]:
    """The figures that lead the report and the terminal's summary, by their labels."""
    answers, forces, steady = {}, metrics.get("forces"), not settings.data.space.clock
    if forces and forces["in_view"]:
        mean, part = "" if steady else "mean ", " from pressure alone" if forces["unresolved"] else ""
        answers[f"{mean}drag coefficient{part}"] = _load(metrics, "mean", "cd", 3) + _error(
            metrics, settings, "mean", "fx"
        )
        if settings.data.symmetry_axis is None:
            answers[f"{mean}lift coefficient"] = _load(metrics, "mean", "cl", 3) + _error(
                metrics, settings, "mean", "fy"
            )
            if not steady:
                answers["peak lift coefficient"] = _load(metrics, "peak", "cl", 3) + _error(
                    metrics, settings, "peak", "fy"
                )
        answers |= _propulsion_answers(metrics, settings)
    if steady and (span := metrics["evidence"].get("cp_range")):
        where = "on the wall" if forces else "in the view"
        answers[f"Cp {where}, against {_reference(metrics)}"] = " to ".join(
            formatted(end, ".3f") for end in span
        )
    else:
        answers["pressure, root mean square"] = formatted(metrics["evidence"]["pressure_rms"])
    if errors := metrics.get("estimated_error"):
        answers["estimated error of the pressure"] = f"{_rounded(errors['p'])}%"
    if (taps := metrics.get("taps")) and taps["count"] > 1:
        answers[f"RMS difference in Cp from {taps['count']} taps"] = formatted(taps["rms_cp"], ".2g")
    if accuracy := metrics.get("accuracy"):
        name = "pressure" if "p" in accuracy["rRMSE"] else "velocity"
        error = accuracy["rRMSE"].get("p", accuracy["arRMSE"])
        answers[f"{name} error against the truth"] = f"{formatted(error, '.2f')}%"
    length, speed = settings.reference_scales
    reynolds = length * speed / (settings.fluid.viscosity or np.nan)
    label = f"Reynolds number, with speed {speed:.4g} and length {length:.4g}"
    return answers | {label: f"{reynolds:,.0f}" if reynolds >= 10 else f"{reynolds:.2g}"}


def _propulsion_answers(metrics: Metrics, settings: FlowSettings) -> dict[str, str]:
    """A swimmer is judged by Froude's efficiency, and a rigid foil by its net thrust."""
    propulsion, labels = metrics["forces"]["propulsion"], {}
    if not all(body.rigid for body in settings.bodies) and propulsion.get("froude_efficiency"):
        labels = {"stroke_power": "power of the stroke", "froude_efficiency": "Froude efficiency"}
    elif propulsion.get("efficiency"):
        labels = {
            name: name.replace("_", " ") for name in ("thrust_coefficient", "power_coefficient", "efficiency")
        }
    rests_on = {"thrust_coefficient": ["fx"], "power_coefficient": ["power"]}
    answers = {}
    for name, label in labels.items():
        marks = [metrics["verdict"]["marks"]["mean"][load] for load in rests_on.get(name, ["fx", "power"])]
        answers[label] = _marked(propulsion[name], worst(*marks), 3)
    return answers


def _strokes_table(propulsion: Figures, settings: FlowSettings) -> Table:
    causes, unit = ("", "_suction", "_push", "_friction"), settings.load_units["fx"]
    rows = [
        [name, *(formatted(number(propulsion[f"gross_{name}{cause}"]) / unit) for cause in causes)]
        for name in ("thrust", "drag")
    ]
    title = f"Mean thrust and drag as coefficients, at a speed of {propulsion['speed']:.3g} through the fluid"
    return Table(title, ["", "whole", "suction", "push", "friction"], rows)


def _marked(value: float | None, mark: str, digits: int) -> str:
    """A number that is in doubt has fewer digits, and says so."""
    return formatted(value, f".{digits}g") if mark == "good" or value is None else f"{value:.2g} ({mark})"


def _load(metrics: Metrics, statistic: str, name: str, digits: int = 4) -> str:
    mark = metrics["verdict"]["marks"].get(statistic, {}).get(COEFFICIENTS.get(name, name), "good")
    return _marked(metrics["forces"]["mean" if statistic == "mean" else "peak"][name], mark, digits)


def loads_table(metrics: Metrics) -> Table:
    forces, reference = metrics["forces"], metrics["reference"]
    names, periods, rows = list(forces["mean"]), forces["periods"], []
    labels = {"mean": {0: "mean", 1: "mean over a period"}.get(periods, f"mean over {periods} periods")}
    if metrics["data"]["frames"] > 1 and forces["peak"] != forces["mean"]:
        labels["peak"] = "peak"
    if forces["in_view"]:
        rows += [[label, *(_load(metrics, kind, name) for name in names)] for kind, label in labels.items()]
    others = {
        "mean by control volume": forces["control_volume_mean"],
        f"partial: the wall in view, against {_reference(metrics)}": forces["partial"],
    }
    rows += [
        [label, *(formatted(own[name]) for name in names)]
        for label, own in others.items()
        if own.get("fx") is not None
    ]
    is_volume = "fz" in names
    title = (
        "Loads" if is_volume else "Loads on the whole ring" if "area" in reference else "Loads per unit span"
    )
    title += ", from pressure alone" if forces["unresolved"] else ""
    title += f"; coefficients with speed {reference['velocity']:.4g} and "
    title += f"area {reference['area']:.4g}" if "area" in reference else f"length {reference['length']:.4g}"
    header = ["", *names]
    if is_volume:  # so many loads would not fit across a page
        header, *rows = map(list, zip(header, *rows, strict=True))
    return Table(title, header, rows)


def _rounded(error: float | None) -> str:
    """An error has two digits."""
    return formatted(error and float(f"{error:.2g}"), "g")


def _error(metrics: Metrics, settings: FlowSettings, statistic: str, name: str) -> str:
    """The error bar of a coefficient. A peak has the relative error of its history."""
    if name not in metrics.get("estimated_error", {}):
        return ""
    load = metrics["forces"]["components"][name]
    error = load["mean_error"] if statistic == "mean" else load["error"] * abs(load["peak"]) / load["rms"]
    return f" ± {_rounded(number(error) / settings.load_units[name])}"


def _errors_table(errors: Figures) -> Table:
    title = "Estimated error, in % of each one's root mean square; it is meant to hold nine times in ten"
    return Table(title, list(errors), [[_rounded(error) for error in errors.values()]])


def _accuracy_table(metrics: Metrics) -> Table:
    """This is the zonal paper's Table 3."""

    def row(accuracy: Accuracy) -> list[str]:
        percentages = (formatted(value, ".2f") for value in (accuracy["arRMSE"], *accuracy["rRMSE"].values()))
        return [formatted(accuracy["aMAE"], ".2e"), *percentages]

    header = ["aMAE", "arRMSE %", *(f"{name} %" for name in metrics["accuracy"]["rRMSE"])]
    rows = [row(metrics["accuracy"])]
    if alone := metrics.get("networks_alone"):
        header, rows = [*header, ""], [[*rows[0], "the result"], [*row(alone), "the networks alone"]]
    return Table("Accuracy against the truth", header, rows)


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
    averaged = {"snapshots averaged": data["snapshots"]} if data.get("snapshots") else {}
    counts = {
        **averaged,
        "frames": data["frames"],
        "vectors read": data["vectors"],
        **rejected,
        "used": data["used"],
    }
    return Table("Data", ["", "count"], [[name, f"{count:,}"] for name, count in counts.items()])
