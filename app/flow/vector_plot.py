"""The raw vectors with the walls over them, to see at a glance whether the two belong together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import Polygon

from ..arrays import Array
from ..data import Observations
from ..data.checks import Assessment
from ..data.findings import printable
from ..data.reading import missing_settings
from ..data.stencils import Grid
from ..geometry import Wall
from ..geometry.space import norm
from ..report.style import PALETTE, figure_style, new_figure, save_figure, time_step
from ..wording import format_time
from .sections import Drawn, cut, pieces

PANELS = 4
ARROWS, WALL_ARROWS = 900, 40
POOLED = 400  # vectors in a panel, where a frame alone has too few
COLOURS, WALL = "YlGnBu", "#CC0077"


@figure_style()
def draw_vectors(assessment: Assessment, walls: Sequence[Wall], path: Path) -> None:
    data = assessment.observations
    level = _level(data, walls)
    drawn: Sequence[Drawn] = walls if level is None else cut(walls, 2, level)
    frames = data.spread_frames(PANELS)
    width, height = np.ptp(data.sample(100_000).places, axis=0)[:2]
    shape = float(np.clip(height / width if width else 1, 0.25, 1.3))
    columns = min(len(frames), 2)
    rows = -(-len(frames) // columns)
    figure = new_figure(5.5 * columns + 1.2, 5.5 * shape * rows + 1.3)
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    colours = Normalize(0, np.percentile(norm(data.sample(100_000).velocity), 99) or 1)
    metres, metres_per_second = (" (m)", " (m/s)") if data.provenance.si_units else ("", "")

    for axes, index in zip(panels, frames, strict=False):
        span = data.sampling.around(data.times[index], POOLED)
        shown, time = data.select(span), data.times[index]
        depths = np.zeros(len(shown)) if level is None else np.abs(shown.places[:, 2] - level)
        slab = depths <= np.quantile(depths, min(max(0.05, ARROWS / len(depths)), 1))
        scale = _draw_frame(axes, shown.select(slab), assessment.outliers[span][slab], colours)
        if not all(wall.closed for wall in walls):  # a wall may run on far beyond the view
            axes.margins(0.08)
            axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        for wall, own in zip(walls, drawn, strict=True):
            style: dict[str, Any] = {
                "closed": wall.closed,
                "fill": wall.closed,
                "label": "body" if wall.closed else "wall",
            }
            for line in pieces(own.silhouette(time)):
                axes.add_patch(Polygon(line, facecolor="#00000018", edgecolor=WALL, linewidth=1.4, **style))
            if wall.moves and level is None:
                _draw_motion(axes, wall, time, scale)
        axes.autoscale_view()
        clock = "frame" if "frame_interval" in missing_settings(data) else "t ="
        first, last = (format_time(t, time_step(data.times)) for t in shown.times[[0, -1]])
        until = f" to {last}" if len(shown.times) > 1 else ""
        when = [f"{clock} {first}{until}"] if data.space.clock else []
        where = [] if level is None else [f"near z = {level:.3g}"]
        axes.set(
            title=", ".join([*when, *where]),
            xlabel=f"x{metres}",
            ylabel=f"y{metres}",
            aspect=1,
        )
        axes.label_outer()
    for axes in panels[len(frames) :]:
        axes.set_axis_off()

    shades = ScalarMappable(colours, COLOURS)
    figure.colorbar(shades, ax=list(panels), label=f"speed{metres_per_second}", shrink=0.8)
    legends = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in panels)
    entries = {label: handle for legend in legends for handle, label in legend}
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=3)
    if data.provenance.sources:
        more = f" and {len(data.provenance.sources) - 1:,} more" if len(data.provenance.sources) > 1 else ""
        figure.suptitle(printable(data.provenance.sources[0].name) + more, parse_math=False)
    save_figure(figure, path.parent, path.stem, [path.suffix[1:]])


def _level(data: Observations, walls: Sequence[Wall]) -> float | None:
    """The z about which a volume is drawn: that of its first body, or else its middle."""
    if len(data.space.axes) == 2:
        return None
    places = (
        walls[0].extremes(data.times[:1])[0] if walls and walls[0].closed else data.sample(100_000).places
    )
    return float(np.round(places[:, 2].mean() / data.spacing, 1) * data.spacing + 0)


def _draw_motion(axes: Axes, wall: Wall, time: float, scale: float) -> None:
    """The wall's velocity, or its normal part if only that is known, to the scale of the vectors."""
    places, normals, _, velocities = wall.surface(time, WALL_ARROWS)
    if not wall.material:
        velocities = normals * np.sum(velocities * normals, axis=1, keepdims=True)
    label = "velocity of the wall" if wall.material else "velocity across the wall"
    axes.quiver(*places.T, *velocities.T, color=WALL, width=0.003, label=label, **_to_scale(scale))


def _to_scale(scale: float) -> dict[str, Any]:
    return {"angles": "xy", "scale_units": "xy", "scale": scale}


def _draw_frame(axes: Axes, frame: Observations, outliers: Array, colours: Normalize) -> float:
    """The result is the speed that an arrow of unit length stands for."""
    xy, speed = frame.places[:, :2], norm(frame.velocity)
    style: dict[str, Any] = {"cmap": COLOURS, "norm": colours, "rasterized": True, "alpha": 0.75}
    if grid := Grid.of(xy):
        axes.pcolormesh(grid.x, grid.y, grid.image(speed[:, None])[0], **style)
    else:
        axes.scatter(xy[:, 0], xy[:, 1], c=speed, s=np.clip(30_000 / len(xy), 1, 40), linewidths=0, **style)

    # One arrow to a square, so that dense and sparse regions read alike.
    extent = np.ptp(xy, axis=0)
    pitch = max(np.sqrt(extent.prod() / ARROWS), extent.max() / ARROWS) or 1.0
    place = (xy - xy.min(axis=0)) / pitch
    central_first = np.argsort(np.abs(place % 1 - 0.5).sum(axis=1) + outliers, kind="stable")
    arrows = central_first[np.unique(place[central_first].astype(int), axis=0, return_index=True)[1]]
    arrows = arrows[~outliers[arrows]]
    scale = (colours.vmax or 1) / (1.5 * pitch)
    axes.quiver(*xy[arrows].T, *frame.velocity[arrows, :2].T, width=0.0018, **_to_scale(scale))
    if outliers.any():
        axes.plot(*xy[outliers].T, "x", color=PALETTE[0], markersize=4, label="outlier")
    return scale
