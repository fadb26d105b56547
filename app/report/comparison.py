"""The page and the spreadsheet that compare finished runs, for a study or for any choice of runs."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..diagnostics.stages import OVERALL, STAGES
from ..files import write_text
from ..geometry.zones import WHOLE
from .page import write_page
from .style import figure_style, new_figure, save_figure
from .tables import ZONAL_STATISTICS, Table

PAGE = "study.html"
HEADLINES = {
    "accuracy.rRMSE.p": "p %",
    "accuracy.arRMSE": "arRMSE %",
    "networks_alone.arRMSE": "networks alone %",
    "accuracy.aMAE": "aMAE",
    "accuracy.rRMSE.u": "u %",
    "accuracy.rRMSE.v": "v %",
    "accuracy.relative_l2": "relative L2",
    "accuracy.relative_l2_squared": "its square",
    "evidence.residual": "residual",
    "training.seconds": "training s",
}
PLOTTED = ("p %", "arRMSE %", "networks alone %", "relative L2", "residual", "training s")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
LABEL_WIDTH = 40  # characters on a line of the figure


def row_of(group: str, seed: int, run: str, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """One run's row. `run` is the way to its folder from that of the comparison."""
    wanted = {
        "accuracy": metrics.get("accuracy", {}),
        "networks_alone": metrics.get("networks_alone", {}),
        "balance": metrics.get("balance", {}),
        "evidence": {name: metrics.get("evidence", {}).get(name) for name in ("misfit", "residual")},
        "forces": {name: metrics.get("forces", {}).get(name) for name in ("mean", "peak")},
        "training": {name: metrics["training"][name] for name in ("steps", "seconds")},
        "points": {name: metrics["points"][name] for name in metrics["zonal"]},
        "zonal": metrics["zonal"],
        "gradients": {term: summary["mean_magnitude"] for term, summary in metrics["gradients"].items()},
        "zonal_training": metrics.get("zonal_training", {}),
    }
    row = {"group": group, "seed": seed, "run": run} | pd.json_normalize(wanted).iloc[0].dropna().to_dict()
    return row | ({"verdict": metrics["verdict"]["level"]} if "verdict" in metrics else {})


@figure_style()
def write_comparison(title: str, runs: pd.DataFrame, planned: int, folder: Path, **more: Any) -> Table:
    """Writes `study.csv` and `study.html`, and gives the headline figures. The template also sees `more`."""
    write_text(folder / "study.csv", runs.map(_as_text).to_csv(index=False, lineterminator="\n"))
    save_figure(_spread_figure(runs), folder / "figures", "comparison")
    headline = _summary("Mean and standard deviation over seeds", runs, HEADLINES)
    terms = dict.fromkeys(column.split(".")[1] for column in runs if column.startswith("zonal."))
    zonal = _zonal_sections(runs, terms)
    listed = [
        run | {"has_report": (folder / run["run"] / "report.html").exists()}
        for run in runs.to_dict("records")
    ]
    content = {"headline": headline, "zonal": zonal, "runs": listed, "planned": planned}
    write_page(PAGE, folder / PAGE, title=title, **content, **more)
    return headline


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from reading text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def _zonal_sections(runs: pd.DataFrame, terms: Iterable[str]) -> dict[str, list[Table]]:
    """The tables under each heading. A pattern chooses a table's columns, and its groups label them."""
    stage, zone = f"({'|'.join(STAGES)})", "([^.]+)"
    sections: dict[str, list[Table]] = {}

    def add(heading: str, title: str, pattern: str) -> None:
        matches = filter(None, (re.fullmatch(pattern, column) for column in runs))
        if labels := {match[0]: " ".join(match.groups()) for match in matches}:
            sections.setdefault(heading, []).append(_summary(title.replace("_", " "), runs, labels))

    for term in terms:
        course, loss = rf"zonal_training\.{re.escape(term)}\.", f"{term} loss"
        for name in (*ZONAL_STATISTICS, "mean_share"):
            add("Zones over the training", f"{loss}: {name}", rf"{course}{OVERALL}\.zones\.{zone}\.{name}")
        add("Zones by stage", f"{loss}: share", rf"{course}{stage}\.zones\.{zone}\.share")
        add("Zones by stage", f"{loss}: fraction that is noise", rf"{course}{stage}\.noise")
        for end in ("first", "last"):
            sizes = rf"{course}{stage}\.mean_magnitude\.([^.]+)_{end}\.{WHOLE}"
            add("Size of the gradients by stage", f"{loss}: mean size in the {end} layers", sizes)
        for name in (*ZONAL_STATISTICS, "mean_share"):
            add("Zones at the end", f"{loss}: {name}", rf"zonal\.{re.escape(term)}\.{zone}\.{name}")
    return sections


def _summary(title: str, runs: pd.DataFrame, labels: Mapping[str, str]) -> Table:
    def cell(values: pd.Series) -> str:
        spread = f" +- {values.std():.2g}" if values.count() > 1 else ""
        return f"{values.mean():.3g}{spread}" if values.count() else "n/a"

    columns = [column for column in labels if column in runs]
    rows = [
        [str(group), str(len(own)), *(cell(own[column]) for column in columns)]
        for group, own in runs.groupby("group", sort=False)
        if own[columns].count().any()
    ]
    return Table(title, ["", "seeds", *(labels[column] for column in columns)], rows)


def _spread_figure(runs: pd.DataFrame) -> Figure:
    columns = [column for column, label in HEADLINES.items() if label in PLOTTED and column in runs]
    places, groups = pd.factorize(runs["group"])
    labels = [textwrap.wrap(group, LABEL_WIDTH) for group in groups]
    figure = new_figure(10, 1.2 + (0.2 + 0.15 * max(map(len, labels))) * len(groups))
    panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for axes, column in zip(panels, columns, strict=True):
        axes.plot(runs[column], places, "o", color="C1", alpha=0.55, clip_on=False)
        axes.plot(runs[column].groupby(places).mean(), range(len(groups)), "k|", markersize=16)
        axes.set_title(HEADLINES[column])
        if runs[column].max() > 20 * runs[column].min() > 0:
            axes.set_xscale("log")
        else:
            axes.set_xlim(left=0)
    panels[0].set_yticks(range(len(groups)), ["\n".join(lines) for lines in labels], parse_math=False)
    panels[0].set_ylim(len(groups) - 0.5, -0.5)
    return figure
