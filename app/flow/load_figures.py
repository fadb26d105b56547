"""The loads on a flow's walls: their histories, the pressure on the surface, and a swimmer's strokes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import setp
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ..geometry import Wall
from ..geometry.vectors import vector_areas
from ..report.style import new_figure, time_step
from ..wording import format_time
from .figures import Scene, limits
from .surfaces import on_mesh

INSTANTS = 7
CAUSES = {"suction": "C1", "push": "C0", "friction": "0.6"}


def forces_figure(scene: Scene, forces: pd.DataFrame, units: Mapping[str, float]) -> Figure:
    """The histories of the loads as coefficients, which are the loads over their `units`."""
    titles = {
        "fx": "$C_d$, along x",
        "fy": "$C_l$, along y",
        "fz": "$C_z$, along z",
        "moment_x": "$C_m$, about x",
        "moment_y": "$C_m$, about y",
        "moment": "$C_m$, about z",
        "power": "Power from the fluid, as a coefficient",
    }
    figure, t = new_figure(10, 2.3 * ((len(units) + 1) // 2) + 0.3), forces["t"]
    grid = figure.subplots((len(units) + 1) // 2, 2, sharex=True, squeeze=False)
    for axes, (name, unit) in zip(grid.flat, units.items(), strict=False):
        if forces[name].isna().all():
            axes.plot(
                t,
                forces[f"{name}_partial"] / unit,
                color="black",
                label=f"partial: on the wall in view, with pressure against {scene.reference}",
            )
        else:
            axes.plot(t, forces[name] / unit, color="black", label="total")
            for part, colour in (("pressure", "C1"), ("shear", "C2")):
                axes.plot(t, forces[f"{name}_{part}"] / unit, color=colour, linewidth=0.8, label=part)
            if (check := f"{name}_control_volume") in forces and forces[check].notna().any():
                axes.plot(t, forces[check] / unit, linestyle="--", color="C0", label="control volume")
        if (error := f"{name}_error") in forces and forces[error].notna().any():
            band = ((forces[name] + side * forces[error]) / unit for side in (-1, 1))
            axes.fill_between(t, *band, color="C4", alpha=0.45, linewidth=0, label="estimated error")
        if (spread := f"{name}_spread") in forces:
            band = ((forces[name] + side * 2 * forces[spread]) / unit for side in (-1, 1))
            axes.fill_between(t, *band, color="0.8", label="two spreads over seeds")
        axes.set(title=titles[name], xlabel=scene.label("t") if axes in grid[-1] else "")
    for axes in grid.flat[len(units) :]:
        axes.set_axis_off()
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure


def surface_figure(scene: Scene, surface: pd.DataFrame, taps: pd.DataFrame | None) -> Figure:
    """The pressure along each wall, with the taps that lie nearest to that wall if the flow is steady."""
    walls, steady = surface.groupby("body"), surface["t"].nunique() == 1
    figure = new_figure(8 if steady else 10, 3.2 * len(walls))
    grid = figure.subplots(len(walls), 1 if steady else 2, squeeze=False)
    bodies = sum(wall.closed for wall in scene.walls)
    for (number, rows), (lines, *chart) in zip(walls, grid, strict=True):
        axis = "x" if np.ptp(rows["x"]) > np.ptp(rows["y"]) / 2 else "y"
        times, wall = np.unique(rows["t"]), scene.walls[number - 1]
        shades = ScalarMappable(Normalize(times[0], times[-1]), colormaps["viridis"])
        for t in times[np.unique(np.linspace(0, len(times) - 1, INSTANTS + 1).astype(int))]:
            _draw_sides(lines, rows[rows["t"] == t], axis, wall.closed, None if steady else shades.to_rgba(t))
        if steady and taps is not None:
            own = taps[np.abs(wall.signed_distance(times[0], taps[["x", "y"]])) < 0.02 * np.ptp(rows["s"])]
            lines.plot(own[axis], own["cp_tap"], "ko", markersize=3.5, fillstyle="none", label="taps")
        title = f"Body {number}" if wall.closed else f"Wall {number - bodies}"
        lines.set(xlabel=scene.label(axis), ylabel=scene.cp_label, title=title)
        handles, labels = lines.get_legend_handles_labels()
        if len(entries := dict(zip(labels, handles, strict=True))) > 1:
            legend = lines.legend(entries.values(), entries.keys())
            if not steady:  # the colours stand for times
                setp(legend.get_lines(), color="black")
        if not steady:
            figure.colorbar(shades, ax=lines, label=scene.label("t"))
            # A panel of a wall that deforms is drawn at its mean distance along the wall.
            if rows.groupby("t").size().nunique() == 1:
                rows = rows.assign(s=rows.groupby(rows.groupby("t").cumcount())["s"].transform("mean"))
            cp = rows.pivot_table(index="t", columns="s", values="cp")
            low, high = limits(cp.to_numpy())
            image = chart[0].pcolormesh(
                cp.columns, times, cp, cmap="RdBu_r", vmin=low, vmax=high, rasterized=True
            )
            chart[0].set(
                xlabel=f"{scene.label('s')}, along the wall", ylabel=scene.label("t"), title="Over time"
            )
            figure.colorbar(image, ax=chart[0], label="$C_p$")
    return figure


def mesh_figure(scene: Scene, surface: pd.DataFrame, walls: Sequence[Wall]) -> Figure:
    """The pressure on each wall in space at the middle frame, seen along each axis from either side."""
    times, numbers = np.unique(surface["t"]), np.unique(surface["body"])
    t = times[len(times) // 2]
    figure = new_figure(10, 4.6 * len(numbers))
    for part, number in zip(figure.subfigures(len(numbers), squeeze=False).flat, numbers, strict=True):
        rows = surface[(surface["t"] == t) & (surface["body"] == number)]
        vertices, faces, values = on_mesh(walls[number - 1], rows, t)
        triangles, cp, grid = vertices[faces], values["cp"][faces].mean(axis=1), part.subplots(2, 3)
        colours = Normalize(*limits(cp))
        for (row, column), axes in np.ndenumerate(grid):
            axis, side = 2 - column, 1 - 2 * row
            facing = np.flatnonzero((side * vector_areas(triangles)[:, axis] > 0) & np.isfinite(cp))
            shown = facing[np.argsort(side * triangles[facing, :, axis].mean(axis=1))]
            outlines = np.delete(triangles[shown], axis, axis=2)
            patches = PolyCollection(
                list(outlines), array=cp[shown], cmap="RdBu_r", norm=colours, edgecolors="face"
            )
            axes.add_collection(patches).set_rasterized(True)
            axes.update_datalim(np.delete(vertices, axis, axis=1))
            axes.autoscale_view()
            across, up = map(scene.label, np.delete(list("xyz"), axis))
            axes.set(xlabel=across, ylabel=up, title=f"from {'+−'[row]}{'xyz'[axis]}")
            axes.set_aspect(1, adjustable="datalim")
        when = f", t = {format_time(t, time_step(times))}" if len(times) > 1 else ""
        part.suptitle(f"{'Body' if walls[number - 1].closed else 'Wall'} {number}{when}")
        part.colorbar(ScalarMappable(colours, "RdBu_r"), ax=grid, label=scene.cp_label, shrink=0.8)
    return figure


def strokes_figure(scene: Scene, along: pd.DataFrame, unit: float) -> Figure:
    """Thrust, drag and lateral force as coefficients, along the bodies and in time."""
    figure = new_figure(10, 5.6)
    (by_place, by_time), (chart, lateral) = figure.subplots(2, 2)
    parts = along.drop(columns="body").groupby(["t", "position"]).sum(min_count=1) / unit
    places, times = parts.groupby("position").mean(), parts.groupby("t").sum(min_count=1)
    for name, sign in (("thrust", 1), ("drag", -1)):
        heights = [sign * places[f"{name}_{cause}"] for cause in CAUSES]
        for (cause, colour), height, base in zip(
            CAUSES.items(), heights, np.cumsum(heights, axis=0), strict=True
        ):
            label = cause if sign > 0 else None
            by_place.bar(places.index, height, 0.9 / len(places), base - height, color=colour, label=label)
        by_time.stackplot(
            times.index, [sign * times[f"{name}_{cause}"] for cause in CAUSES], colors=CAUSES.values()
        )
    by_time.plot(times["thrust"] - times["drag"], color="black", label="net")
    for cause, colour in CAUSES.items():
        lateral.plot(times[f"lateral_{cause}"], color=colour, linewidth=1)
    lateral.plot(times["lateral"], color="black")
    sideways = parts["lateral"].unstack()
    low, high = limits(sideways.to_numpy())
    image = chart.pcolormesh(sideways.columns, sideways.index, sideways, cmap="PuOr_r", vmin=low, vmax=high)
    figure.colorbar(image, ax=chart)
    position, t = "from the nose to the tail", scene.label("t")
    by_place.set(title="Mean thrust (up) and drag (down) on each segment", xlabel=position, xlim=(0, 1))
    by_time.set(title="Thrust (up) and drag (down)", xlabel=t)
    chart.set(title="Lateral force on each segment", xlabel=position, ylabel=t)
    lateral.set(title="Lateral force", xlabel=t)
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def _draw_sides(axes: Any, rows: pd.DataFrame, axis: str, closed: bool, colour: Any) -> None:
    """An outline runs counter-clockwise, so its direction along the axis tells its two sides apart."""
    onward = np.gradient(rows[axis]) > 0 if closed and len(rows) > 1 else np.zeros(len(rows), bool)
    # Both sides take in the panel at which they meet, and neither crosses a part that is out of view.
    steps = np.hypot(np.diff(rows["x"]), np.diff(rows["y"]))
    breaks = np.flatnonzero(np.diff(rows["s"]) > 1.5 * np.minimum(steps, 0.05 * np.ptp(rows["s"]))) + 1
    names = ("upper side", "lower side") if axis == "x" else ("left side", "right side")
    for index, (side, style) in enumerate(((~onward, "-"), (onward, "--"))):
        if side.any():
            cp = np.insert(np.where(side | np.roll(side, 1), rows["cp"], np.nan), breaks, np.nan)
            along = np.insert(rows[axis].to_numpy(), breaks, np.nan)
            axes.plot(
                along,
                cp,
                style,
                color=colour or f"C{1 - index}",
                linewidth=1.2,
                label=names[index] if closed else "reconstruction",
            )


def taps_figure(scene: Scene, taps: pd.DataFrame) -> Figure:
    figure = new_figure(4.6, 4.2)
    axes = figure.subplots()
    axes.axline((taps["cp_tap"].mean(),) * 2, slope=1, color="0.7", linewidth=0.8)
    axes.plot(taps["cp_tap"], taps["cp"], "o", markersize=3, color="C1", rasterized=len(taps) > 2000)
    axes.set(xlabel="$C_p$ of the taps", ylabel=f"{scene.cp_label}, reconstructed")
    return figure
