"""The tables that any run has, for the terminal and the page alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..diagnostics.metrics import Figures, Metrics
from ..diagnostics.stages import END, OVERALL, spans_of
from ..geometry.zones import WHOLE

ZONAL_STATISTICS = ("proportion", "mu", "sigma", "share")
NOISE_STATISTICS = ("mean_share", "noise_share", "noise")


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def formatted(value: Any, form: str = ".3g") -> str:
    return "n/a" if value is None else format(value, form)


def points_table(metrics: Metrics) -> Table:
    """This is the zonal paper's Table 2."""
    zones, rows = list(next(iter(metrics["points"].values()))["proportions"]), []
    for name in metrics["zonal"]:
        count, shares = metrics["points"][name]["count"], metrics["points"][name]["proportions"]
        rows.append([name, f"{round(count):,}", *(f"{shares[zone]:.4f}" for zone in zones)])
    header = ["term", "points", *(f"p {zone}" for zone in zones)]
    return Table("Points drawn from, and each zone's proportion", header, rows)


def zonal_table(zonal: Figures, spread: bool = False, when: str = "at the end of training") -> Table:
    """This is the zonal paper's Table 4, with the share.

    `spread` adds the deviation between batches, and the statistics of the noise if the run has them.
    """

    def cell(row: Figures, name: str) -> str:
        deviation = row.get(f"{name}_spread") if spread else None
        return formatted(row.get(name), ".3f") + ("" if deviation is None else f" +- {deviation:.3f}")

    statistics = [(term, zone, row) for term, zones in zonal.items() for zone, row in zones.items()]
    further = [name for name in NOISE_STATISTICS if spread and any(name in row for *_, row in statistics)]
    names = [*ZONAL_STATISTICS, *further]
    rows = [[term, zone, *(cell(row, name) for name in names)] for term, zone, row in statistics]
    header = ["term", "zone", *(name.replace("_", " ") for name in names)]
    return Table(f"Zonal gradient statistics {when}", header, rows)


def training_tables(metrics: Metrics) -> list[Table]:
    """The zonal statistics over the training and by stage. A run that made no splits has neither."""
    overall = {term: spans[OVERALL]["zones"] for term, spans in metrics.get("zonal_training", {}).items()}
    return [zonal_table(overall, True, "over the training"), _stage_table(metrics)] if overall else []


def _stage_table(metrics: Metrics) -> Table:
    zones, rows = list(next(iter(metrics["zonal"].values()))), []
    for term in metrics["zonal"]:
        for span, summary in spans_of(metrics, term).items():
            steps = "" if span == END else f"{summary['first_step']:,.0f} to {summary['last_step']:,.0f}"
            shares = [summary["zones"][zone].get(name) for name in ("share", "mean_share") for zone in zones]
            cells = (formatted(value, ".2f") for value in (*shares, summary.get("noise")))
            rows.append([term, span, steps, *cells])
    labels = [f"{name} {zone}" for name in ("share", "mean share") for zone in zones]
    title = "Shares of a batch's gradient and of the mean gradient, by stage"
    return Table(title, ["term", "stage", "steps", *labels, "noise"], rows)


def magnitude_table(gradients: Figures) -> Table:
    sizes = {term: summary["mean_magnitude"] for term, summary in gradients.items()}
    rows = [(term, layer, row) for term, layers in sizes.items() for layer, row in layers.items()]
    cells = [[term, layer, *(formatted(size, ".2e") for size in row.values())] for term, layer, row in rows]
    return Table("Mean size of the kernel gradients at the end", ["term", "layer", *rows[0][2]], cells)


def stage_magnitude_tables(metrics: Metrics) -> list[Table]:
    """The whole domain's gradient in each end layer, by stage, if the run logged it."""
    rows, spans = [], {}
    for term, stages in metrics.get("zonal_training", {}).items():
        spans = {span: own["mean_magnitude"] for span, own in spans_of(metrics, term).items()}
        for layer in stages[OVERALL]["mean_magnitude"]:
            sizes = (layers.get(layer, {}).get(WHOLE) for layers in spans.values())
            rows.append([term, layer, *(formatted(size, ".2e") for size in sizes)])
    title = "Mean size of the kernel gradients, by stage"
    return [Table(title, ["term", "layer", *spans], rows)] if rows else []
