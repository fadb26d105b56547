"""Pictures of a flow: zones and fields (the zonal paper's Figures 3 and 4), residuals, and slices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from ..arrays import Array
from ..data.stencils import Grid, search_tree
from ..geometry import Wall, Zones
from ..geometry.space import lattice, norm, places_of, times_of
from ..report.style import literal, new_figure, time_step
from ..wording import format_time
from .sections import Drawn, cut

DOTS_AREA = 45_000  # square points, shared by all the dots of a panel
FULL_GRID = 0.9  # of its nodes; with fewer, the points may be a sample, which dots cover better
LONGEST_EDGE = 8  # typical distances to the nearest point; random points hardly ever leave a wider gap
EVENLY_SPREAD = 0.9  # the share of the triangles that have no longer edge, unless the points lie on profiles
RASTER = 200
LEAST_SUPPORT = 0.15  # of the area; a few profiles support less
UNITS = (
    dict.fromkeys("xyzs", "m")
    | dict.fromkeys(("u", "v", "w", "speed"), "m/s")
    | dict.fromkeys(("uu", "vv", "uv"), "m²/s²")
)
UNITS |= {"t": "s", "p": "Pa", "vorticity": "1/s", "q": "1/s²"}


@dataclass(frozen=True)
class Scene:
    """What every picture of a flow shares. `reference` says where the pressure is zero.

    Of a volume, the `fields` and the `walls` are a cut at one z.
    """

    fields: xr.Dataset
    extent: Sequence[float]  # left, right, bottom and top
    walls: Sequence[Drawn]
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
        return -np.min([wall.signed_distance(0.0, nodes) for wall in walls], axis=0).reshape(RASTER, RASTER)


def limits(values: Array, signed: bool = True) -> tuple[float, float]:
    """A colour range that a few extreme points do not stretch. A `signed` one that spans zero is centred."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [0.7, 99.3]) if len(finite) else (0, 0)
    if (signed and low <= 0 <= high) or low == high:
        reach = float(max(abs(low), abs(high))) or 1.0
        return -reach, reach
    return float(low), float(high)


def supported(fields: xr.Dataset, name: str) -> Array:
    """The field with NaN wherever no vector supports it, unless that would leave too little to see."""
    wanted = fields["supported"].to_numpy() > 0
    return np.where(wanted | (wanted.mean() < LEAST_SUPPORT), fields[name].to_numpy(), np.nan)


def _triangles(places: Array) -> Triangulation | None:
    """Triangles between evenly scattered points, except across holes. Other points give None."""
    try:
        triangles = Triangulation(*places.T)
    except (ValueError, RuntimeError):  # they are too few, or lie on a line
        return None
    corners = places[triangles.triangles]
    spacing = np.median(search_tree(places).query(places, [2])[0])
    is_long = norm(corners - np.roll(corners, 1, axis=1)).max(axis=1) > LONGEST_EDGE * spacing
    triangles.set_mask(is_long)
    return triangles if np.mean(~is_long) > EVENLY_SPREAD else None


def _shade(axes: Any, x: Array, y: Array, values: Array, slab: bool = False, **colours: Any) -> Any:
    """Draws a field from the cells of a grid, or by interpolating between scattered points.

    Profiles, grids with large holes, and the points of a `slab` through a volume are drawn as dots.
    """
    places = np.column_stack([x, y])
    if (grid := Grid.of(places)) and len(x) > FULL_GRID * len(grid.x) * len(grid.y):
        return axes.pcolormesh(grid.x, grid.y, grid.image(values[:, None])[0], **colours)
    if not (grid or slab) and (triangles := _triangles(places)):
        return axes.tripcolor(triangles, values, shading="gouraud", **colours)
    return axes.scatter(x, y, min(DOTS_AREA / len(x), 20), values, marker="s", linewidths=0, **colours)


def zones_figure(scene: Scene, points: Mapping[str, Array], zones: Zones) -> Figure:
    """Each term's points near one instant."""
    figure, grid = scene.panels(1, len(points))
    figure.set_figheight(figure.get_figheight() + 0.5)  # for the legend
    for axes, (term, rows) in zip(grid.flat, points.items(), strict=True):
        labels = zones.label(rows)
        for index, name in enumerate(zones.names):
            style = {"markersize": 1.2, "markeredgewidth": 0, "rasterized": True}
            axes.plot(
                *places_of(rows[labels == index]).T[:2], "o", label=literal(zones.titles[name]), **style
            )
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
    t, x, y, *z = maps["snapshot_points"].T
    names = [name for name in ("u", "v", "p", "w" if z else "vorticity", "uv") if name in scene.fields]
    figure, grid = scene.panels(len(names), 3)
    shade = partial(_shade, x=x, y=y, slab=bool(z))
    frame = scene.fields.sel(t=t[0], method="nearest")
    step, shown = time_step(scene.fields["t"].to_numpy()), float(frame["t"])

    def when(time: float) -> str:
        return f", t = {format_time(time, step)}" if step else ""

    for name, (left, middle, right) in zip(names, grid, strict=True):
        values, label = supported(frame, name), scene.label(name)
        signed = name != "u"
        low, high = limits(values, signed)
        colours: dict[str, Any] = {"cmap": "RdBu_r" if signed else "viridis", "vmin": low, "vmax": high}
        if z and f"predicted_{name}" in maps:  # the same points of a slab, and not the plane in its middle
            colours["vmin"], colours["vmax"] = limits(maps[f"predicted_{name}"], signed)
            image = shade(middle, values=maps[f"predicted_{name}"], **colours)
        else:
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
        scene.finish(left, shade(left, values=reference, **colours), f"{label}, {source}{when(t[0])}", t[0])
        image = shade(right, values=error, cmap="Reds", vmin=0, vmax=np.nanpercentile(error, 99.7) or 1)
        scene.finish(right, image, f"error, % of largest |{name}|", t[0])
    return figure


def error_figure(scene: Scene, image: Array) -> Figure:
    figure, grid = scene.panels(1, 1)
    drawn = grid[0, 0].imshow(
        image, "Oranges", vmin=0, vmax=np.nanpercentile(image, 99.5), origin="lower", extent=scene.extent
    )
    scene.finish(grid[0, 0], drawn, f"Estimated error of {scene.label('p')}")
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


def slices_figure(scene: Scene, volume: xr.Dataset, walls: Sequence[Wall], focus: Array) -> Figure:
    """The middle frame of a volume, on the three planes through the `focus`."""
    frame, cuts = volume.isel(t=volume.sizes["t"] // 2), ("z", "y", "x")
    sides = {axis: float(np.ptp(frame[axis].to_numpy())) for axis in "xyz"}
    # A plane keeps its proportions, unless it would then be too flat to read.
    widths = np.clip([sides["x"] / sides["y"], sides["x"] / sides["z"], sides["y"] / sides["z"]], 0.5, 2.5)
    figure = new_figure(10, 3 * min(7.5 / widths.sum(), 2.6) + 1.5)
    grid = figure.subplots(3, 3, width_ratios=widths.tolist())
    planes = [frame.sel({axis: focus["xyz".index(axis)]}, method="nearest").load() for axis in cuts]
    planes = [plane.assign(speed=np.sqrt(sum(plane[name] ** 2 for name in "uvw"))) for plane in planes]
    for row, (name, colours) in zip(
        grid, {"speed": "viridis", "p": "RdBu_r", "q": "PuOr_r"}.items(), strict=True
    ):
        images = [supported(plane, name) for plane in planes]
        low, high = limits(np.concatenate([image.ravel() for image in images]), signed=name != "speed")
        for axes, axis, plane, image, width in zip(row, cuts, planes, images, widths, strict=True):
            across, up = (other for other in "xyz" if other != axis)
            mesh = axes.pcolormesh(
                plane[across], plane[up], image, cmap=colours, vmin=low, vmax=high, rasterized=True
            )
            axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), ylabel=scene.label(up), box_aspect=1 / width)
            axes.set(
                title=f"{axis} = {float(plane[axis]):.3g}" * (name == "speed"),
                xlabel=scene.label(across) * (name == "q"),
            )
            for wall in cut(walls, "xyz".index(axis), float(plane[axis])):
                (axes.fill if wall.closed else axes.plot)(*wall.silhouette(float(frame["t"])).T, color="0.25")
        figure.colorbar(mesh, ax=list(row), label=scene.label(name).replace("q", "Q-criterion"), shrink=0.85)
    return figure
