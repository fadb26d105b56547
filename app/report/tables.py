"""The tables that any run has, for the terminal and the page alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..diagnostics.metrics import Figures, Metrics

ZONAL_STATISTICS = ("proportion", "mu", "sigma", "share")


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


def zonal_table(zonal: Figures, spread: bool = False) -> Table:
    """This is the zonal paper's Table 4, with the share. `spread` adds the deviation between batches."""

    def cell(row: Figures, name: str) -> str:
        deviation = f" +- {formatted(row[f'{name}_spread'], '.3f')}" if spread else ""
        return formatted(row[name], ".3f") + deviation

    statistics = [(term, zone, row) for term, zones in zonal.items() for zone, row in zones.items()]
    rows = [[term, zone, *(cell(row, name) for name in ZONAL_STATISTICS)] for term, zone, row in statistics]
    return Table("Zonal gradient statistics", ["term", "zone", *ZONAL_STATISTICS], rows)


def magnitude_table(gradients: Figures) -> Table:
    sizes = {term: summary["mean_magnitude"] for term, summary in gradients.items()}
    rows = [(term, layer, row) for term, layers in sizes.items() for layer, row in layers.items()]
    cells = [[term, layer, *(formatted(size, ".2e") for size in row.values())] for term, layer, row in rows]
    return Table("Mean size of the kernel gradients", ["term", "layer", *rows[0][2]], cells)
