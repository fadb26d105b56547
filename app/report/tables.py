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
    sets = {name: metrics["points"][name] for name in metrics["zonal"]}
    zones = list(next(iter(metrics["points"].values()))["proportions"])
    rows = [
        [name, f"{round(points['count']):,}", *(f"{points['proportions'][zone]:.4f}" for zone in zones)]
        for name, points in sets.items()
    ]
    return Table(
        "Points drawn from, and each zone's proportion", ["term", "points", *(f"p {z}" for z in zones)], rows
    )


def zonal_table(zonal: Figures, spread: bool = False) -> Table:
    """This is the zonal paper's Table 4, with the share. `spread` adds the deviation between batches."""

    def cell(row: Figures, name: str) -> str:
        return formatted(row[name], ".3f") + (
            f" +- {formatted(row[f'{name}_spread'], '.3f')}" if spread else ""
        )

    rows = [
        [term, zone, *(cell(row, name) for name in ZONAL_STATISTICS)]
        for term, zones in zonal.items()
        for zone, row in zones.items()
    ]
    return Table("Zonal gradient statistics", ["term", "zone", *ZONAL_STATISTICS], rows)


def magnitude_table(gradients: Figures) -> Table:
    sizes = {
        (term, layer): row for term, own in gradients.items() for layer, row in own["mean_magnitude"].items()
    }
    rows = [[*key, *(formatted(size, ".2e") for size in row.values())] for key, row in sizes.items()]
    return Table(
        "Mean size of the kernel gradients", ["term", "layer", *next(iter(sizes.values()), ())], rows
    )
