"""Figures 2 to 4 of the grid-refinement paper, and the rest of a 1-D run's part of the report."""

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

Solution = dict[str, Array]
DECADES = 3


def solution_page(metrics: Metrics, solution: Solution) -> Page:
    """Only a sampler that draws from the reference set has a figure of repetitions."""
    drawn = {"solution": solution_figure, "points": points_figure}
    if solution["repetitions"].any():
        drawn["repetitions"] = repetitions_figure
    answers, tables = {}, {}
    summary: list[Table | str] = []
    if accuracy := metrics.get("accuracy"):
        row = [formatted(value, ".4g") for value in accuracy.values()]
        tables["accuracy"] = Table("Accuracy against the reference", list(accuracy), [row])
        answers["relative L2 error"] = formatted(accuracy["relative_l2"], ".2e")
    for errors, title in ((accuracy, "the reference solution"), (metrics.get("truth"), "the truth file")):
        if errors:
            summary.append(f"Relative L2 error against {title}: {formatted(errors['relative_l2'], '.2e')}")
    figures = ((name, draw(solution)) for name, draw in drawn.items())
    content = {"solution_figures": list(drawn)}
    return Page(f"Solution of {metrics['problem']}", answers, figures, tables, summary, lambda: content)


def solution_figure(solution: Solution) -> Figure:
    u, reference = solution["u"], solution.get("reference")
    layout: list[Any] = [["u", "residual"], ["profiles", "outlet"]]
    if reference is not None:
        layout = [["reference", "u", "error"], ["residual", "profiles", "outlet"]]
    figure = new_figure(3.9 * len(layout[0]), 5.8)
    panels = figure.subplot_mosaic(layout)
    shown = u if reference is None else reference
    limits = {"vmin": shown.min(), "vmax": shown.max()}
    _field(panels["u"], solution, u, "Network", **limits)
    _magnitude(panels["residual"], solution, solution["residual"], "|Residual| of the equation")
    if reference is not None:
        _field(panels["reference"], solution, reference, "Reference", **limits)
        _magnitude(panels["error"], solution, np.abs(u - reference), "|Network − reference|")
    _profiles(panels["profiles"], solution)
    _outlet(panels["outlet"], solution)
    return figure


def points_figure(solution: Solution) -> Figure:
    figure = new_figure(7, 4.4)
    axes = figure.subplots()
    title = f"Points at the end of training ({solution['sampler']}), over the |residual|"
    _magnitude(axes, solution, solution["residual"], title, cmap="Greys", alpha=0.5)
    kept, drawn = np.split(solution["points"], [int(solution["reference_count"])])
    for points, name, colour in ((kept, "reference", PALETTE[1]), (drawn, "sampled", PALETTE[0])):
        if len(points):
            t, x = points.T
            label = f"{len(points)} {name} points"
            axes.scatter(t, x, _dot_area(points), color=colour, linewidths=0, label=label, clip_on=False)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def repetitions_figure(solution: Solution) -> Figure:
    figure = new_figure(7, 4.4)
    axes = figure.subplots()
    counts = solution["repetitions"]
    points = solution["points"][: len(counts)]
    t, x = points.T
    area, drawn = 3 * _dot_area(points), counts > 0
    axes.scatter(t[~drawn], x[~drawn], s=area, facecolors="none", edgecolors="0.7", linewidths=0.5)
    dots = axes.scatter(t[drawn], x[drawn], s=1.5 * area, c=counts[drawn], vmin=1, vmax=max(counts.max(), 2))
    figure.colorbar(dots, label="times drawn", ticks=MaxNLocator(integer=True))
    axes.set(xlabel="t", ylabel="x", title=f"The {counts.sum()} draws from the reference set")
    return figure


def _dot_area(points: Array) -> float:
    return min(12.0, 8000 / len(points))


def _field(axes: Axes, solution: Solution, values: Array, title: str, **style: Any) -> None:
    extent = (*solution["t"][[0, -1]], *solution["x"][[0, -1]])
    image = axes.imshow(values.T, origin="lower", extent=extent, aspect="auto", **style)
    axes.figure.colorbar(image, ax=axes, extend="both" if "norm" in style else "neither")
    axes.set(xlabel="t", ylabel="x", title=title)


def _magnitude(axes: Axes, solution: Solution, values: Array, title: str, **style: Any) -> None:
    # Not the very largest value, or one bad corner would hide the rest.
    top = max(np.quantile(values[np.isfinite(values)], 0.999), 1e-30)
    floor = top / 10**DECADES
    style = {"cmap": "magma", "norm": LogNorm(floor, top)} | style
    _field(axes, solution, np.maximum(values, floor), title, **style)


def _profiles(axes: Axes, solution: Solution) -> None:
    t, x = solution["t"], solution["x"]
    for row in np.linspace(0, len(t) - 1, 5).astype(int):
        if "reference" in solution:
            axes.plot(x, solution["reference"][row], color="0.8", linewidth=3.5, zorder=1)
        label = f"t = {format_time(float(t[row]), np.ptp(t) / 100)}"
        axes.plot(x, solution["u"][row], linewidth=1, label=label)
    title = "Profiles (reference in grey)" if "reference" in solution else "Profiles"
    axes.set(xlabel="x", ylabel="u", title=title)
    axes.legend(fontsize=7)


def _outlet(axes: Axes, solution: Solution) -> None:
    title = f"At x = {solution['x'][-1]:.4g}"
    if "reference" in solution:
        axes.plot(solution["t"], solution["reference"][:, -1], color="0.8", linewidth=3.5, label="reference")
    axes.plot(solution["t"], solution["u"][:, -1], linewidth=1, label="network")
    r2 = float(solution.get("outlet_r2", np.nan))
    if np.isfinite(r2):
        title += f": R² = {r2:.3%}" if r2 < 0.99999 else f": R² = 1 − {1 - r2:.1e}"
    axes.set(xlabel="t", ylabel="u", title=title)
    axes.legend(fontsize=7)
