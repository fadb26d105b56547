"""`inspect`: what was read, and whether it is fit for a reconstruction."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..terminal import console
from ..wording import format_time
from . import options

if TYPE_CHECKING:
    from ..data import Assessment
    from ..runs.settings import FlowSettings

STYLES = {"ok": "green", "untested": "yellow", "warning": "yellow", "refused": "red"}
VERDICTS = {
    "ok": "The data is fit for a reconstruction.",
    "warning": "The data is fit for a reconstruction, but see the warnings and untested checks above.",
    "refused": "reconstruct will refuse this data until the causes above are mended.",
}


def inspect(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Velocity files, or their folder.")],
    config: options.Config = None,
    viscosity: Annotated[float | None, typer.Option(metavar="NU", help="Kinematic viscosity.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the vectors and bodies: .png, .pdf or .svg.")
    ] = None,
) -> None:
    """What was read, and whether it is fit for a reconstruction."""
    from ..data import check_observations, survey_observations
    from ..runs.settings import load_flow_settings

    if plot and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise typer.BadParameter("the name must end in .png, .pdf or .svg", param_hint="--plot")
    settings = load_flow_settings(config)
    if viscosity is not None:
        settings = settings.changed(fluid={"viscosity": viscosity})
    observations = survey_observations(files, settings.data)
    for body in settings.body:
        body.check_units(observations.si_units or bool(observations.columns["x"]["unit"]))
    assessment = check_observations(observations, settings.body, settings.fluid.viscosity, settings.data)
    summary = _summarise(assessment, settings)
    if plot:
        from ..report.vectors import draw_vectors

        draw_vectors(assessment, settings.body, plot)
    if as_json:
        print(json.dumps(summary, indent=2, allow_nan=False))
    else:
        _print(summary)


def _summarise(assessment: "Assessment", settings: "FlowSettings") -> dict[str, Any]:
    import numpy as np

    data = assessment.observations
    columns = dict(zip("txyuv", [*data.points.T, *data.velocity.T], strict=True))
    ranges = {f"{name}_range": [float(column.min()), float(column.max())] for name, column in columns.items()}
    needs = [f"data.{setting}" for setting in data.missing_settings]
    if settings.fluid.viscosity is None:
        needs.append("fluid.viscosity")

    length, speed = settings.reference_scales(assessment)
    viscosity = settings.fluid.viscosity if set(needs) <= {"data.frame_interval"} else None
    reynolds = speed * length / viscosity if viscosity else np.inf
    timed = len(data.times) > 1 and "data.frame_interval" not in needs
    return {
        "files": len(data.sources),
        "format": data.format,
        "si_units": data.si_units,
        "columns": dict(data.columns),
        "frames": len(data.times),
        "frame_interval": float(np.median(np.diff(data.times))) if timed else None,
        "vectors": data.vectors_read,
        "valid": len(data),
        "rejected": dict(data.rejected),
        **ranges,
        "spacing": data.spacing,
        "speed": data.speed,
        "max_speed": max(
            float(np.hypot(*part.T).max(initial=0)) for part in np.array_split(data.velocity, 64)
        ),
        "reference": {"length": length, "velocity": speed},
        "reynolds": reynolds if reynolds < np.inf else None,
        "needs": needs,
        **assessment.as_dict(),
    }


def _print(summary: dict[str, Any]) -> None:
    from ..data.findings import printable

    for label, text in _rows(summary).items():
        console.print(f"{label:<10}{printable(text)}", emoji=False)
    console.print()
    for finding in summary["findings"]:
        console.print(f"{finding['level']:<10}", style=STYLES[finding["level"]], end="")
        console.print(printable(finding["message"]), emoji=False)
    console.print(f"\n{VERDICTS[summary['verdict']]}")
    if summary["needs"]:
        console.print(f"reconstruct will need {', '.join(summary['needs'])}.")


def _column(role: str, name: str | None, unit: str | None) -> str:
    return role + (f" = '{name}'" if name else "") + (f" in {unit}" if unit else "")


def _rows(summary: dict[str, Any]) -> dict[str, str]:
    second, metre, speed = (" s", " m", " m/s") if summary["si_units"] else ("", "", "")

    def span(name: str, unit: str) -> str:
        low, high = summary[f"{name}_range"]
        return f"{name} {low + 0:.4g} to {high + 0:.4g}{unit}"

    frames = f"{summary['frames']:,}"
    if summary["frame_interval"]:
        step = summary["frame_interval"]
        first, last = (format_time(t, step) for t in summary["t_range"])
        frames += f", t {first} to {last}{second}, typically {step:.4g}{second} apart"
    causes = summary["rejected"] | {
        "by the median test": summary["outliers"],
        "inside a body": summary["inside_bodies"],
    }
    rows = {
        "Files": f"{summary['files']:,} ({summary['format']}), in {'SI' if metre else 'their own'} units",
        "Columns": ", ".join(_column(role, **column) for role, column in summary["columns"].items()),
        "Frames": frames,
        "Vectors": f"{summary['vectors']:,} read, {summary['valid']:,} valid",
        "Rejected": ", ".join(f"{count:,} {cause}" for cause, count in causes.items() if count) or "none",
        "Extent": f"{span('x', metre)}, {span('y', metre)}, spacing {summary['spacing']:.3g}{metre}",
        "Velocity": f"{span('u', speed)}, {span('v', speed)}",
        "Speed": f"typically {summary['speed']:.4g}{speed}, at most {summary['max_speed']:.4g}{speed}",
    }
    if summary["reynolds"] is not None:
        length, velocity = summary["reference"].values()
        rows["Reynolds"] = (
            f"{summary['reynolds']:.4g} (length {length:.4g}{metre}, speed {velocity:.4g}{speed})"
        )
    return rows
