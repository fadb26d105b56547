"""The look of every figure, and how figures are stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
import numpy as np
from cycler import cycler
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import ScalarFormatter

from ..arrays import Array
from ..files import replacing

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DPI = 130
CLOCK_SIZE = 1e5  # an axis that begins this far from zero may show clock times


@contextmanager
def figure_style() -> Iterator[None]:
    """Figures are made and saved inside this. The host's own Matplotlib settings come back afterwards."""
    own = {
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.titley": 1.0,  # or every drawing measures the ticks again, to see where a title fits
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=PALETTE),
        "legend.frameon": False,
        "pdf.fonttype": 42,
    }
    with matplotlib.style.context(["default", own]):
        yield


def literal(text: str) -> str:
    """Matplotlib draws the result as the user wrote `text`, and not as TeX."""
    return text.replace("$", r"\$")


def time_step(times: Array) -> float:
    """The result is the shortest interval, which labels of these times must show; zero for one time."""
    return float(np.diff(times).min()) if len(times) > 1 else 0.0


class _FullOffset(ScalarFormatter):
    """This writes an axis's offset as +1700000000, where Matplotlib would write +1.7e9."""

    def format_data(self, value: float) -> str:
        return f"{value:.15g}"


def new_figure(width: float, height: float) -> Figure:
    """The size is in inches. Without pyplot, a figure needs no display and is freed like any object."""
    return Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Figure, folder: Path, name: str, formats: Sequence[str] = ("png", "pdf")) -> None:
    """The PNG is for the report and the PDF for papers. Dense fields marked `rasterized` keep it small."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if type(axis.get_major_formatter()) is ScalarFormatter and axis.get_view_interval()[0] > CLOCK_SIZE:
            axis.set_major_formatter(_FullOffset())
        if not axis.get_label_text():
            axis.set_label_coords(0.5, 0.5)  # or every drawing measures the ticks to place it
    # The layout is done once. A figure with any engine, even "none", is drawn twice for each file.
    FigureCanvasAgg(figure)
    figure.set_dpi(DPI)
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    for suffix in formats:
        with replacing(folder / f"{name}.{suffix}") as partial:
            figure.savefig(partial, dpi=DPI)
