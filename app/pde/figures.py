"""Figures 2 to 4 of the grid-refinement paper, and the rest of a PDE's part of the report."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..arrays import Array
from ..diagnostics.metrics import Metrics
from ..report.page import Page
from ..report.style import PALETTE, new_figure
from ..report.tables import Table, formatted
from ..wording import format_time
from .solution_files import reference_name

DECADES = 3


class View:
    """A stored solution over the one or two `axes` that figures show. With three, they show the last time."""

    def __init__(self, solution: dict[str, Array], fields: Sequence[str]) -> None:
        self.solution, self.fields = solution, fields
        variables = [axis for axis in "txy" if axis in solution]
        self.axes, self.when = variables[-2:], ""
        if len(variables) == 3:
            self.when = f" at t = {format_time(float(solution['t'][-1]))}"

    def values(self, name: str) -> Array:
        return self.solution[name][-1] if self.when else self.solution[name]

    def reference(self, field: str) -> Array | None:
        name = reference_name(field, self.fields)
        return self.values(name) if name in self.solution else None

    def places(self, points: Array) -> tuple[Array, Array]:
        """The columns of `points` along the axes. On a line they lie at the foot of the figure."""
        first, *others = (points[:, "txy".index(axis)] for axis in self.axes)
        return first, others[0] if others else np.full(len(points), _floor(self.values("residual")))


def solution_page(metrics: Metrics, solution: dict[str, Array]) -> Page:
    """Only a sampler that draws from the reference set has a figure of repetitions."""
    view = View(solution, metrics.get("fields", ["u"]))
    names = ["solution"] if len(view.fields) == 1 else [f"solution-{field}" for field in view.fields]
    drawn: dict[str, Callable[[View], Figure]] = {
        name: partial(solution_figure, field=field) for name, field in zip(names, view.fields, strict=True)
    }
    drawn["points"] = points_figure
    if solution["repetitions"].any():
        drawn["repetitions"] = repetitions_figure
    answers = {name: formatted(value, ".6g") for name, value in metrics.get("unknowns", {}).items()}
    summary: list[Table | str] = [f"The unknown {name} is {value}." for name, value in answers.items()]
    tables = {}
    if accuracy := metrics.get("accuracy"):
        cells: dict[str, Any] = {name: value for name, value in accuracy.items() if name != "by_field"}
        cells |= {f"relative_l2 of {name}": value for name, value in accuracy.get("by_field", {}).items()}
        row = [formatted(value, ".4g") for value in cells.values()]
        tables["accuracy"] = Table("Accuracy against the reference", list(cells), [row])
        answers["relative L2 error"] = formatted(accuracy["relative_l2"], ".2e")
    for errors, title in ((accuracy, "the reference solution"), (metrics.get("truth"), "the truth file")):
        if errors:
            each = ", ".join(
                f"{name} {formatted(own, '.2e')}" for name, own in errors.get("by_field", {}).items()
            )
            summary.append(
                f"Relative L2 error against {title}: {each or formatted(errors['relative_l2'], '.2e')}"
            )
    figures = ((name, draw(view)) for name, draw in drawn.items())
    content = {"solution_figures": list(drawn)}
    return Page(f"Solution of {metrics['problem']}", answers, figures, tables, summary, lambda: content)


def solution_figure(view: View, field: str) -> Figure:
    u, reference = view.values(field), view.reference(field)
    names = ["u", "residual"] if reference is None else ["reference", "u", "error", "residual"]
    if len(view.axes) == 2:
        names += ["profiles", "end"]
    rows = 1 if len(names) == 2 else 2
    figure = new_figure(3.9 * len(names) / rows, 2.9 * rows)
    panels = dict(zip(names, figure.subplots(rows, len(names) // rows).flat, strict=True))
    shown = u if reference is None else reference
    limits = {"vmin": shown.min(), "vmax": shown.max()}
    _field(panels["u"], view, u, f"Network: {field}{view.when}", **limits)
    residual = "|Residual| of the equation" if len(view.fields) == 1 else "|Residual| of the system, scaled"
    _magnitude(panels["residual"], view, view.values("residual"), residual)
    if reference is not None:
        _field(panels["reference"], view, reference, "Reference", **limits)
        _magnitude(panels["error"], view, np.abs(u - reference), "|Network − reference|")
    if len(view.axes) == 2:
        _profiles(panels["profiles"], view, field)
        _end(panels["end"], view, field)
    return figure


def points_figure(view: View) -> Figure:
    figure, solution = new_figure(7, 4.4), view.solution
    axes = figure.subplots()
    title = f"Points at the end of training ({solution['sampler']}), over the |residual|{view.when}"
    _magnitude(axes, view, view.values("residual"), title, cmap="Greys", alpha=0.5)
    kept, drawn = np.split(solution["points"], [int(solution["reference_count"])])
    for points, name, colour in ((kept, "reference", PALETTE[1]), (drawn, "sampled", PALETTE[0])):
        if len(points):
            style: dict[str, Any] = {
                "color": colour,
                "linewidths": 0,
                "label": f"{len(points)} {name} points",
                "clip_on": False,
            }
            axes.scatter(*view.places(points), s=_dot_area(points), **style)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def repetitions_figure(view: View) -> Figure:
    figure = new_figure(7, 4.4)
    axes = figure.subplots()
    counts = view.solution["repetitions"]
    points = view.solution["points"][: len(counts)]
    area, drawn = 3 * _dot_area(points), counts > 0
    axes.scatter(*view.places(points[~drawn]), s=area, facecolors="none", edgecolors="0.7", linewidths=0.5)
    colours: dict[str, Any] = {"c": counts[drawn], "vmin": 1, "vmax": max(counts.max(), 2)}
    dots = axes.scatter(*view.places(points[drawn]), s=1.5 * area, **colours)
    figure.colorbar(dots, label="times drawn", ticks=MaxNLocator(integer=True))
    _label(axes, view, f"The {counts.sum()} draws from the reference set")
    return figure


def _dot_area(points: Array) -> float:
    return min(12.0, 8000 / len(points))


def _label(axes: Axes, view: View, title: str) -> None:
    axes.set(title=title, **dict(zip(("xlabel", "ylabel"), view.axes, strict=False)))


def _field(axes: Axes, view: View, values: Array, title: str, **style: Any) -> None:
    """An image over two axes, or a curve along one."""
    lines = [view.solution[axis] for axis in view.axes]
    if len(lines) == 1:
        axes.plot(*lines, values, linewidth=1)
        axes.set_yscale("log" if "norm" in style else "linear")
    else:
        extent = (*lines[0][[0, -1]], *lines[1][[0, -1]])
        image = axes.imshow(values.T, origin="lower", extent=extent, aspect="auto", **style)
        axes.figure.colorbar(image, ax=axes, extend="both" if "norm" in style else "neither")
    _label(axes, view, title)


def _floor(values: Array) -> float:
    # Not from the very largest value, or one bad corner would hide the rest.
    return max(np.quantile(values[np.isfinite(values)], 0.999), 1e-30) / 10**DECADES


def _magnitude(axes: Axes, view: View, values: Array, title: str, **style: Any) -> None:
    floor = _floor(values)
    style = {"cmap": "magma", "norm": LogNorm(floor, floor * 10**DECADES)} | style
    _field(axes, view, np.maximum(values, floor), title, **style)


def _profiles(axes: Axes, view: View, field: str) -> None:
    (first, second), reference = (view.solution[axis] for axis in view.axes), view.reference(field)
    for row in np.linspace(0, len(first) - 1, 5).astype(int):
        if reference is not None:
            axes.plot(second, reference[row], color="0.8", linewidth=3.5, zorder=1)
        label = f"{view.axes[0]} = {format_time(float(first[row]), np.ptp(first) / 100)}"
        axes.plot(second, view.values(field)[row], linewidth=1, label=label)
    title = "Profiles" if reference is None else "Profiles (reference in grey)"
    axes.set(xlabel=view.axes[1], ylabel=field, title=title)
    axes.legend(fontsize=7)


def _end(axes: Axes, view: View, field: str) -> None:
    """The field along the far end of the second axis, which is the outlet in the paper."""
    (first, second), reference = (view.solution[axis] for axis in view.axes), view.reference(field)
    title = f"At {view.axes[1]} = {second[-1]:.4g}"
    if reference is not None:
        axes.plot(first, reference[:, -1], color="0.8", linewidth=3.5, label="reference")
    axes.plot(first, view.values(field)[:, -1], linewidth=1, label="network")
    r2 = float(view.solution.get("outlet_r2", np.nan))
    if np.isfinite(r2):
        title += f": R² = {r2:.3%}" if r2 < 0.99999 else f": R² = 1 − {1 - r2:.1e}"
    axes.set(xlabel=view.axes[0], ylabel=field, title=title)
    axes.legend(fontsize=7)
