"""Many runs side by side: `study.csv`, `study.html` and a table in the terminal."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ..files import write_text
from .page import write_page
from .style import figure_style, new_figure, save_figure
from .tables import ZONAL_STATISTICS, Table

HEADLINES = {
    "accuracy.rRMSE.p": "p %",
    "accuracy.arRMSE": "arRMSE %",
    "accuracy.aMAE": "aMAE",
    "accuracy.rRMSE.u": "u %",
    "accuracy.rRMSE.v": "v %",
    "accuracy.relative_l2": "relative L2",
    "accuracy.relative_l2_squared": "its square",
    "evidence.residual": "residual",
    "training.seconds": "training s",
}
PLOTTED = (
    "accuracy.rRMSE.p",
    "accuracy.arRMSE",
    "accuracy.relative_l2",
    "evidence.residual",
    "training.seconds",
)
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@figure_style()
def write_comparison(title: str, runs: pd.DataFrame, planned: int, folder: Path) -> Table:
    """Writes the table and the page, and gives the headline figures."""
    # An apostrophe keeps a spreadsheet from reading a label as a formula.
    labels = runs["group"].map(lambda label: f"'{label}" if label.startswith(FORMULA_STARTS) else label)
    write_text(folder / "study.csv", runs.assign(group=labels).to_csv(index=False, lineterminator="\n"))
    save_figure(_spread_figure(runs), folder / "figures", "comparison")
    headline = _summary("Mean and standard deviation over seeds", runs, HEADLINES)
    zonal = []
    for term in dict.fromkeys(column.split(".")[1] for column in runs if column.startswith("zonal.")):
        for name in ZONAL_STATISTICS:
            columns = {
                c: c.split(".")[2] for c in runs if c.startswith(f"zonal.{term}.") and c.endswith(f".{name}")
            }
            zonal.append(_summary(f"{term} loss: {name}", runs, columns))
    page = folder / "study.html"
    content = {"headline": headline, "zonal": zonal, "runs": runs.to_dict("records"), "planned": planned}
    write_page("study.html", page, folder / "figures", title=title, name=folder.resolve().name, **content)
    return headline


def _summary(title: str, runs: pd.DataFrame, labels: Mapping[str, str]) -> Table:
    def cell(values: pd.Series) -> str:
        spread = f" +- {values.std():.2g}" if values.count() > 1 else ""
        return f"{values.mean():.3g}{spread}" if values.count() else "n/a"

    columns = [column for column in labels if column in runs]
    rows = [
        [str(group), str(len(own)), *(cell(own[column]) for column in columns)]
        for group, own in runs.groupby("group", sort=False)
    ]
    return Table(title, ["", "seeds", *(labels[column] for column in columns)], rows)


def _spread_figure(runs: pd.DataFrame) -> Figure:
    columns = [column for column in PLOTTED if column in runs]
    places, groups = pd.factorize(runs["group"])
    figure = new_figure(10, 1.2 + 0.35 * len(groups))
    panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for axes, column in zip(panels, columns, strict=True):
        axes.plot(runs[column], places, "o", color="C1", alpha=0.55, clip_on=False)
        axes.plot(runs[column].groupby(places).mean(), range(len(groups)), "k|", markersize=16)
        axes.set_title(HEADLINES[column])
        if runs[column].max() > 20 * runs[column].min() > 0:
            axes.set_xscale("log")
        else:
            axes.set_xlim(left=0)
    panels[0].set_yticks(range(len(groups)), groups, parse_math=False)
    panels[0].set_ylim(len(groups) - 0.5, -0.5)
    return figure
