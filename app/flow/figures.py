"""The flow and its loads: zones and fields (the zonal paper's Figures 3 and 4), residuals and forces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.artist import setp
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ..arrays import Array
from ..geometry import Wall, Zones, wall_distance
from ..geometry.space import lattice, places_of, points_at, times_of
from ..report.style import literal, new_figure, time_step
from ..wording import format_time

DOTS_AREA = 45_000  # square points, shared by all the dots of a panel
INSTANTS, RASTER = 7, 200
LEAST_SUPPORT = 0.15  # of the area; a few profiles support less
UNITS = dict.fromkeys("xys", "m") | dict.fromkeys("uv", "m/s") | dict.fromkeys(("uu", "vv", "uv"), "m²/s²")
UNITS |= {"t": "s", "p": "Pa", "vorticity": "1/s"}


@dataclass(frozen=True)
class Scene:
    """What every picture of a flow shares. `reference` says where the pressure is zero."""

    fields: xr.Dataset
    extent: Sequence[float]  # left, right, bottom and top
    walls: Sequence[Wall]
    si_units: bool
    reference: str
    dynamic_pressure: float

    @property
    def even_axes(self) -> dict[str, Array]:
        left, right, bottom, top = self.extent
        return {"x": np.linspace(left, right, RASTER), "y": np.linspace(bottom, top, RASTER)}

    @property
    def cp_label(self) -> str:
        return f"$C_p$ against {self.reference}"

    def label(self, name: str) -> str:
        return f"{name} ({UNITS[name]})" if self.si_units else name

    def panels(self, rows: int, columns: int) -> tuple[Figure, Any]:
        left, right, bottom, top = self.extent
        aspect = np.clip((top - bottom) / (right - left), 0.15, 1.3)
        figure = new_figure(10, rows * (min(7.6 / columns * aspect, 4.6) + 0.5) + 0.5)
        grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
        for axes in grid.flat:
            axes.set(
                xlim=(left, right),
                ylim=(bottom, top),
                aspect="equal",
                xlabel=self.label("x"),
                ylabel=self.label("y"),
            )
            axes.label_outer()
        return figure, grid

    def finish(self, axes: Any, artist: Any, title: str, t: float | None = None) -> None:
        """Adds the colour bar and the title, and the walls as they are at the time `t`."""
        axes.set_title(title)
        if artist is not None:
            artist.set_rasterized(True)
            axes.figure.colorbar(artist, cax=axes.inset_axes([1.02, 0, 0.03, 1]))
        for wall in self.walls:
            if not wall.closed:
                axes.plot(*wall.silhouette(0.0).T, color="0.25", linewidth=1, zorder=3)
            elif t is not None or not wall.moves:
                axes.fill(*wall.silhouette(t or 0.0).T, color="0.25", zorder=3)
        if self._behind_open_walls is not None:
            axes.contourf(self._behind_open_walls, [0, np.inf], extent=self.extent, colors="0.7", zorder=2.5)

    @cached_property
    def _behind_open_walls(self) -> Array | None:
        """An image of the depth behind the open walls, if there are any."""
        if not (walls := [wall for wall in self.walls if not wall.closed]):
            return None
        nodes = lattice(list(self.even_axes.values()))
        return -wall_distance(walls, points_at(0.0, nodes)).reshape(RASTER, RASTER)


def limits(values: Array, signed: bool = True) -> tuple[float, float]:
    """A colour range that a few extreme points do not stretch. A `signed` one is centred on zero."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [0.7, 99.3]) if len(finite) else (0, 0)
    if signed or low == high:
        reach = float(max(-low, high)) or 1.0
        return -reach, reach
    return float(low), float(high)


def supported(fields: xr.Dataset, name: str) -> Array:
    """The field with NaN wherever no vector supports it, unless that would leave too little to see."""
    wanted = fields["supported"].to_numpy() > 0
    return np.where(wanted | (wanted.mean() < LEAST_SUPPORT), fields[name].to_numpy(), np.nan)


def _shade(axes: Any, x: Array, y: Array, values: Array, **colours: Any) -> Any:
    """A dot for each point, sized to close the gaps between them but not the holes in the data."""
    return axes.scatter(x, y, min(DOTS_AREA / len(x), 20), values, marker="s", linewidths=0, **colours)


def zones_figure(scene: Scene, points: Mapping[str, Array], zones: Zones) -> Figure:
    """Each term's points near one instant."""
    figure, grid = scene.panels(1, len(points))
    for axes, (term, rows) in zip(grid.flat, points.items(), strict=True):
        labels = zones.label(rows)
        for index, name in enumerate(zones.names):
            style = {"markersize": 1.2, "markeredgewidth": 0, "rasterized": True}
            axes.plot(*places_of(rows[labels == index]).T, "o", label=literal(zones.titles[name]), **style)
        scene.finish(axes, None, f"{term} points", float(np.median(times_of(rows))))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=6, markerscale=6)
    return figure


def pressure_figure(scene: Scene) -> Figure:
    """The pressure coefficient of a steady flow, with its streamlines."""
    figure, ((axes,),) = scene.panels(1, 1)
    frame = scene.fields.isel(t=0)
    cp = supported(frame, "p") / scene.dynamic_pressure
    low, high = limits(cp)
    image = axes.pcolormesh(frame["x"], frame["y"], cp, cmap="RdBu_r", vmin=low, vmax=high)
    even = scene.even_axes
    u, v = (supported(frame.sel(even, method="nearest"), name) for name in "uv")
    axes.streamplot(*even.values(), u, v, color="0.3", linewidth=0.4, arrowsize=0.6, density=(1.2, 0.6))
    scene.finish(axes, image, scene.cp_label)
    return figure


def fields_figure(scene: Scene, maps: Mapping[str, Array], source: str) -> Figure:
    """The `source` (truth or data), the model and the error, at one instant."""
    t, x, y = maps["snapshot_points"].T
    names = [name for name in ("u", "v", "p", "vorticity", "uv") if name in scene.fields]
    figure, grid = scene.panels(len(names), 3)
    frame = scene.fields.sel(t=t[0], method="nearest")
    step, shown = time_step(scene.fields["t"].to_numpy()), float(frame["t"])

    def when(time: float) -> str:
        return f", t = {format_time(time, step)}" if step else ""

    for name, (left, middle, right) in zip(names, grid, strict=True):
        values, label = supported(frame, name), scene.label(name)
        signed = name != "u"
        low, high = limits(values, signed)
        colours: dict[str, Any] = {"cmap": "RdBu_r" if signed else "viridis", "vmin": low, "vmax": high}
        image = middle.pcolormesh(frame["x"], frame["y"], values, **colours)
        title = f"{label} against {scene.reference}" if name == "p" else f"{label}, model{when(shown)}"
        scene.finish(middle, image, title, shown)
        if f"reference_{name}" not in maps:
            right.set_axis_off()
            if f"measured_{name}" in maps:
                scene.finish(
                    left, _shade(left, *maps[f"measured_{name}"].T, **colours), f"{label}, measured", t[0]
                )
            else:
                left.set_axis_off()
            continue
        reference, predicted = maps[f"reference_{name}"], maps[f"predicted_{name}"]
        if name == "p":
            reference = reference - reference.mean() + predicted.mean()
        error = 100 * np.abs(predicted - reference) / (np.nanmax(np.abs(reference)) or 1.0)
        scene.finish(left, _shade(left, x, y, reference, **colours), f"{label}, {source}{when(t[0])}", t[0])
        dots = _shade(right, x, y, error, cmap="Reds", vmin=0, vmax=np.nanpercentile(error, 99.7) or 1)
        scene.finish(right, dots, f"error, % of largest |{name}|", t[0])
    return figure


def residual_figure(scene: Scene, maps: Mapping[str, Array]) -> Figure:
    images = {
        "Momentum residual, % of mean acceleration": 100 * maps["residual"],
        "Velocity misfit, % of fluctuations": 100 * maps["misfit"],
    }
    if "p_spread" in scene.fields:
        images["Pressure spread over seeds"] = scene.fields["p_spread"].mean("t").to_numpy()
    figure, grid = scene.panels(1, len(images))
    for axes, (title, image) in zip(grid.flat, images.items(), strict=True):
        colours = {"cmap": "Reds", "vmin": 0, "vmax": np.nanpercentile(image, 99)}
        scene.finish(axes, axes.imshow(image, origin="lower", extent=scene.extent, **colours), title)
    return figure


def forces_figure(scene: Scene, forces: pd.DataFrame, units: Mapping[str, float]) -> Figure:
    """The histories of the loads as coefficients, which are the loads over their `units`."""
    titles = {
        "fx": "$C_d$, along x",
        "fy": "$C_l$, along y",
        "moment": "$C_m$",
        "power": "Power from the fluid, as a coefficient",
    }
    figure, t = new_figure(10, 2.3 * ((len(units) + 1) // 2) + 0.3), forces["t"]
    grid = figure.subplots((len(units) + 1) // 2, 2, sharex=True, squeeze=False)
    for axes, (name, unit) in zip(grid.flat, units.items(), strict=True):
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
            if (check := f"{name}_control_volume") in forces:
                axes.plot(t, forces[check] / unit, linestyle="--", color="C0", label="control volume")
        if (spread := f"{name}_spread") in forces:
            band = ((forces[name] + side * 2 * forces[spread]) / unit for side in (-1, 1))
            axes.fill_between(t, *band, color="0.8", label="two spreads over seeds")
        axes.set(title=titles[name], xlabel=scene.label("t") if axes in grid[-1] else "")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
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
            points = taps[["t", "x", "y"]].to_numpy()
            own = taps[np.abs(wall_distance([wall], points)) < 0.02 * wall.length]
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
