"""The flow and its loads: zones and fields (the zonal paper's Figures 3 and 4), residuals and forces."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ..arrays import Array
from ..geometry import Wall, Zones
from ..geometry.space import places_of, times_of
from ..report.style import literal, new_figure, time_step
from ..wording import format_time

DOTS_AREA = 45_000  # square points, shared by all the dots of a panel
INSTANTS = 7


def limits(values: Array, signed: bool = True) -> tuple[float, float]:
    """A colour range that a few extreme points do not stretch, centred on zero or else on the median."""
    finite = values[np.isfinite(values)]
    centre = 0.0 if signed else float(np.median(finite))
    reach = float(np.percentile(np.abs(finite - centre), 98.5)) or 1.0
    return centre - reach, centre + reach


def _panels(rows: int, columns: int, extent: Sequence[float]) -> tuple[Figure, Any]:
    aspect = np.clip((extent[3] - extent[2]) / (extent[1] - extent[0]), 0.15, 1.3)
    figure = new_figure(10, rows * (7.6 / max(columns, 2) * aspect + 0.5) + 0.25)
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for axes in grid.flat:
        axes.set(xlim=extent[:2], ylim=extent[2:], aspect="equal")
    return figure, grid


def _finish(axes: Any, artist: Any, title: str, walls: Sequence[Wall] = (), t: float = 0.0) -> None:
    axes.set_title(title)
    if artist is not None:
        artist.set_rasterized(True)
        axes.figure.colorbar(artist, cax=axes.inset_axes([1.02, 0, 0.03, 1]))
    for wall in walls:
        axes.fill(*wall.surface(t, 200).places.T, color="0.25", zorder=3)


def _shade(axes: Any, x: Array, y: Array, values: Array, **colours: Any) -> Any:
    """A dot for each point, sized to close the gaps between them but not the holes in the data."""
    return axes.scatter(x, y, min(DOTS_AREA / len(x), 20), values, marker="s", linewidths=0, **colours)


def _extent(fields: xr.Dataset) -> list[float]:
    return [float(fields[axis][end]) for axis in "xy" for end in (0, -1)]


def zones_figure(
    points: Mapping[str, Array], zones: Zones, walls: Sequence[Wall], fields: xr.Dataset
) -> Figure:
    """Each term's points near one instant."""
    figure, grid = _panels(1, len(points), _extent(fields))
    for axes, (term, rows) in zip(grid.flat, points.items(), strict=True):
        labels = zones.label(rows)
        for index, name in enumerate(zones.names):
            style = {
                "markersize": 1.2,
                "markeredgewidth": 0,
                "label": literal(zones.titles[name]),
                "rasterized": True,
            }
            axes.plot(*places_of(rows[labels == index]).T, "o", **style)
        _finish(axes, None, f"{term} points", walls, float(np.median(times_of(rows))))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=6, markerscale=6)
    return figure


def fields_figure(
    maps: Mapping[str, Array], fields: xr.Dataset, walls: Sequence[Wall], source: str
) -> Figure:
    """The `source` (truth or data), the model and the error, at one instant."""
    t, x, y = maps["snapshot_points"].T
    figure, grid = _panels(4, 3, _extent(fields))
    frame = fields.sel(t=t[0], method="nearest")
    step = time_step(fields["t"].to_numpy())

    def scattered(axes: Any, values: Array, title: str, **colours: Any) -> None:
        _finish(axes, _shade(axes, x, y, values, **colours), title, walls, t[0])

    for name, (left, middle, right) in zip(("u", "v", "p", "vorticity"), grid, strict=True):
        low, high = limits(frame[name].to_numpy(), signed=name in ("p", "vorticity"))
        colours = {"cmap": "RdBu_r", "vmin": low, "vmax": high}
        image = middle.pcolormesh(frame["x"], frame["y"], frame[name], **colours)
        shown = float(frame["t"])
        _finish(middle, image, f"{name}, model, t = {format_time(shown, step)}", walls, shown)
        if f"reference_{name}" not in maps:
            right.set_axis_off()
            if f"measured_{name}" in maps:
                at_x, at_y, measured = maps["measured_vorticity"].T
                _finish(
                    left, _shade(left, at_x, at_y, measured, **colours), "vorticity, measured", walls, t[0]
                )
            else:
                left.set_axis_off()
            continue
        reference, predicted = maps[f"reference_{name}"], maps[f"predicted_{name}"]
        if name == "p":
            reference = reference - reference.mean() + predicted.mean()
        error = 100 * np.abs(predicted - reference) / (np.abs(reference).max() or 1.0)
        scattered(left, reference, f"{name}, {source}, t = {format_time(t[0], step)}", **colours)
        scattered(
            right,
            error,
            f"error, % of largest |{name}|",
            cmap="Reds",
            vmin=0,
            vmax=np.percentile(error, 99.7),
        )
    return figure


def residual_figure(maps: Mapping[str, Array], fields: xr.Dataset) -> Figure:
    images = {
        "Momentum residual, % of mean acceleration": 100 * maps["residual"],
        "Velocity misfit, % of fluctuations": 100 * maps["misfit"],
    }
    if "p_spread" in fields:
        images["Pressure spread over seeds"] = fields["p_spread"].mean("t").to_numpy()
    figure, grid = _panels(1, len(images), _extent(fields))
    for axes, (title, image) in zip(grid.flat, images.items(), strict=True):
        colours = {"cmap": "Reds", "vmin": 0, "vmax": np.nanpercentile(image, 99)}
        _finish(axes, axes.imshow(image, origin="lower", extent=_extent(fields), **colours), title)
    return figure


def forces_figure(forces: pd.DataFrame) -> Figure:
    figure = new_figure(10, 4.6)
    titles = {
        "fx": "Force along x",
        "fy": "Force along y",
        "moment": "Moment",
        "power": "Power from the fluid",
    }
    marker = "o" if len(forces) == 1 else ""
    for axes, (name, title) in zip(figure.subplots(2, 2, sharex=True).flat, titles.items(), strict=True):
        axes.plot(forces["t"], forces[name], marker=marker, color="black", label="total")
        for part, colour in (("pressure", "C1"), ("shear", "C2")):
            axes.plot(
                forces["t"], forces[f"{name}_{part}"], marker=marker, color=colour, linewidth=0.8, label=part
            )
        if (check := f"{name}_control_volume") in forces:
            axes.plot(
                forces["t"], forces[check], marker=marker, linestyle="--", color="C0", label="control volume"
            )
        if (spread := f"{name}_spread") in forces:
            band = (forces[name] + side * 2 * forces[spread] for side in (-1, 1))
            axes.fill_between(forces["t"], *band, color="0.8", label="two spreads over seeds")
        axes.set(title=title, xlabel="t" if name in ("moment", "power") else "")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def surface_figure(surface: pd.DataFrame) -> Figure:
    walls = surface.groupby("body")
    figure = new_figure(10, 3 * len(walls))
    for (number, rows), (lines, chart) in zip(
        walls, figure.subplots(len(walls), 2, squeeze=False), strict=True
    ):
        cp = rows.pivot_table(index="t", columns="s", values="cp")
        times = cp.index.to_numpy()
        shades = ScalarMappable(Normalize(times[0], times[-1]), colormaps["viridis"])
        for t in times[np.unique(np.linspace(0, len(times) - 1, INSTANTS + 1).astype(int))]:
            instant = rows[rows["t"] == t]
            lines.plot(instant["x"], instant["cp"], color=shades.to_rgba(t), linewidth=1)
        lines.set(xlabel="x", ylabel="$C_p$", title=f"Body {number}: pressure along the chord")
        figure.colorbar(shades, ax=lines, label="t")
        reach = np.percentile(np.abs(cp), 98)
        image = chart.pcolormesh(
            cp.columns, times, cp, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True
        )
        chart.set(xlabel="distance round the outline, counter-clockwise", ylabel="t", title="Over time")
        figure.colorbar(image, ax=chart, label="$C_p$")
    return figure
