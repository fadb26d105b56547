"""Draws the README's pictures from finished runs, into docs/images.

python main.py --case 2 --out runs/foil
python -m benchmarks.experiments hump-profiles --data FOLDER
python -m benchmarks.pictures --foil runs/foil --hump runs/benchmarks/hump-profiles --data FOLDER

`--data` holds `hump/`. Either run may be left out.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import app
from app.flow.figures import limits
from app.report.style import figure_style, new_figure, save_figure

from .experiments import experiment

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
PROFILE_WIDTH = 0.06  # chords for the speed of the free stream


def panels() -> tuple[Figure, Any]:
    """Two maps and a plot, laid out alike in both pictures."""
    figure = new_figure(10.4, 2.2)
    grid = figure.subplots(1, 3, width_ratios=(4, 4, 3))
    for axes in grid[:2]:
        axes.set_aspect("equal")
        axes.set_axis_off()
    return figure, grid


def foil_picture(run: app.Run) -> Figure:
    figure, (left, middle, right) = panels()
    frame = run.fields.isel(t=run.fields.sizes["t"] * 3 // 8)
    outline = run.surface[np.isclose(run.surface["t"], float(frame["t"]))]
    maps = {
        "vorticity": (left, "RdBu_r", "Vorticity"),
        "p": (middle, "PuOr_r", "Pressure, from velocity alone"),
    }
    for name, (axes, colours, title) in maps.items():
        low, high = limits(frame[name].to_numpy())
        axes.pcolormesh(frame["x"], frame["y"], frame[name], cmap=colours, vmin=low, vmax=high)
        axes.fill(outline["x"], outline["y"], color="0.25")
        axes.set_title(title)

    # A simulation keeps its true forces beside the velocities that the run was given.
    true = pd.read_csv(Path(run.folder.record.files[0].path).with_name("forces.csv"))
    right.plot(true["t"], true["cl"], color="0.65", linewidth=3.5, label="true")
    right.plot(run.forces["t"], run.forces["cl"], linewidth=1.2, label="recovered")
    right.set(title="Lift coefficient", xlabel="t", ylim=np.array([-1.2, 1.7]) * true["cl"].abs().max())
    right.legend(loc="upper center", ncols=2, borderaxespad=0)
    return figure


def hump_picture(run: app.Run, data: Path) -> Figure:
    figure, (left, middle, right) = panels()
    frame, surface = run.fields.isel(t=0), run.surface
    measured = run.task.flow.observations
    vectors = pd.DataFrame(measured.places, columns=["x", "y"]).assign(u=measured["u"]).sort_values("y")
    for station, profile in vectors.groupby(vectors["x"].round(2)):
        left.fill_betweenx(
            profile["y"], station, station + PROFILE_WIDTH * profile["u"], color="C1", alpha=0.6, linewidth=0
        )
    left.set_title("Measured PIV profiles")

    low, high = limits(frame["cp"].to_numpy())
    middle.pcolormesh(frame["x"], frame["y"], frame["cp"], cmap="PuOr_r", vmin=low, vmax=high)
    middle.set_title("Pressure, from those profiles")
    wall = pd.read_csv(data / "hump" / "wall.csv")
    for axes in (left, middle):
        axes.fill_between(wall["x"], wall["y"], -1, color="0.25", zorder=3)
        axes.set(xlim=(0.6, 1.38), ylim=(-0.02, 0.2))

    taps = experiment("hump-profiles", data, run.path).truth
    right.plot(taps["x"], taps["cp"], "o", color="0.4", fillstyle="none", markersize=4, label="measured taps")
    # Velocities leave the pressure's zero open, so one constant is taken from the taps, as in the benchmark.
    offset = np.mean(taps["cp"] - np.interp(taps["x"], surface["x"], surface["cp"]))
    right.plot(surface["x"], surface["cp"] + offset, linewidth=1.2, label="recovered")
    right.set(title="Pressure coefficient on the wall", xlabel="x / chord")
    right.legend(loc="lower right")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--foil", type=Path, metavar="RUN", help="a run of --case 2")
    parser.add_argument("--hump", type=Path, metavar="RUN", help="a run of the job hump-profiles")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    with figure_style():
        if options.foil:
            save_figure(foil_picture(app.open_run(options.foil)), IMAGES, "foil", ["png"])
        if options.hump:
            picture = hump_picture(app.open_run(options.hump), options.data)
            save_figure(picture, IMAGES, "experiment", ["png"])
