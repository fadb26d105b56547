"""A run's figures as tables, for the terminal and the page alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from ..terminal import console

Metrics = Mapping[str, Any]


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def number(value: Any, form: str = ".3g") -> str:
    return "n/a" if value is None else format(value, form) if isinstance(value, int | float) else str(value)


def points_table(metrics: Metrics) -> Table:
    """The zonal paper's Table 2."""
    sets = {name: metrics["points"][name] for name in metrics["zonal"]}
    zones = list(next(iter(metrics["points"].values()))["proportions"])
    rows = [
        [name, f"{round(points['count']):,}", *(f"{points['proportions'][zone]:.4f}" for zone in zones)]
        for name, points in sets.items()
    ]
    return Table(
        "Points drawn from, and each zone's proportion", ["term", "points", *(f"p {z}" for z in zones)], rows
    )


def accuracy_table(metrics: Metrics) -> Table:
    """The zonal paper's Table 3; for a 1-D problem, whatever it measured."""
    accuracy = metrics["accuracy"]
    if "arRMSE" not in accuracy:
        return Table(
            "Accuracy against the reference", list(accuracy), [[number(v, ".4g") for v in accuracy.values()]]
        )
    header = ["aMAE", "arRMSE %", *(f"{name} %" for name in accuracy["rRMSE"])]
    percentages = [number(value, ".2f") for value in (accuracy["arRMSE"], *accuracy["rRMSE"].values())]
    return Table("Accuracy against the truth", header, [[number(accuracy["aMAE"], ".2e"), *percentages]])


def zonal_table(zonal: Metrics, spread: bool = False) -> Table:
    """The zonal paper's Table 4, with the signed share. `spread` adds the deviation between batches."""
    names = ("proportion", "mu", "sigma", "share")

    def cell(row: Metrics, name: str) -> str:
        return number(row[name], ".3f") + (f" +- {number(row[f'{name}_spread'], '.3f')}" if spread else "")

    rows = [
        [term, zone, *(cell(row, name) for name in names)]
        for term, zones in zonal.items()
        for zone, row in zones.items()
    ]
    return Table("Zonal gradient statistics", ["term", "zone", *names], rows)


def magnitude_table(gradients: Metrics) -> Table:
    sizes = {
        (term, layer): row for term, own in gradients.items() for layer, row in own["mean_magnitude"].items()
    }
    rows = [[*key, *(number(size, ".2e") for size in row.values())] for key, row in sizes.items()]
    return Table(
        "Mean size of the kernel gradients", ["term", "layer", *next(iter(sizes.values()), ())], rows
    )


def load_figure(metrics: Metrics, statistic: str, name: str, digits: int = 4) -> str:
    """A load as it is printed: one that is in doubt has fewer digits, and says so."""
    component = {"cd": "fx", "cl": "fy", "cm": "moment"}.get(name, name)
    mark = metrics["verdict"].get("marks", {}).get(statistic, {}).get(component, "good")
    value = metrics["forces"][statistic][name]
    return number(value, f".{digits}g") if mark == "good" or value is None else f"{value:.2g} ({mark})"


def loads_table(metrics: Metrics) -> Table:
    forces = metrics["forces"]
    names = list(forces["mean"])
    periods = forces.get("periods")
    labels = {
        "mean": f"mean over {periods} period{'s' * (periods > 1)}" if periods else "mean",
        "peak": "peak",
    }
    rows = [[label, *(load_figure(metrics, kind, name) for name in names)] for kind, label in labels.items()]
    if (checks := forces.get("control_volume_mean", {})).get("fx") is not None:
        rows.append(["mean by control volume", *(number(checks[name]) for name in names)])
    title = "Loads per unit span" + (", from pressure alone" if forces.get("unresolved") else "")
    if reference := metrics.get("reference"):
        title += f"; coefficients with speed {reference['velocity']:.4g} and length {reference['length']:.4g}"
    return Table(title, ["", *names], rows)


def held_out_table(metrics: Metrics) -> Table:
    labels = {"trained": "vectors in training", "frames": "frames left out", "patches": "patches left out"}
    rows = [
        [labels[kind], number(errors["network"], ".1%"), number(errors.get("interpolation"), ".1%")]
        for kind, errors in metrics["evidence"]["held_out"].items()
    ]
    return Table(
        "Velocity error before the last part of training", ["", "network", "linear interpolation"], rows
    )


def data_table(metrics: Metrics) -> Table:
    data = metrics["data"]
    counts = {"frames": data["frames"], "vectors read": data["vectors"]}
    counts |= {f"rejected: {cause}": count for cause, count in data["rejected"].items()} | {
        "used": data["used"]
    }
    return Table("Data", ["", "count"], [[name, f"{count:,}"] for name, count in counts.items()])


def summary_tables(metrics: Metrics, as_in_paper: bool = False) -> Iterator[Table]:
    numbered = {2: points_table(metrics), 4: zonal_table(metrics["zonal"])}
    if "accuracy" in metrics:
        numbered[3] = accuracy_table(metrics)
    for index, table in sorted(numbered.items()):
        if table.rows and (as_in_paper or index != 2):
            yield table._replace(title=f"Table {index}. {table.title}") if as_in_paper else table
    if "forces" in metrics:
        yield loads_table(metrics)


def print_table(table: Table) -> None:
    drawn = RichTable(*table.header, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in table.rows:
        drawn.add_row(*row)
    console.print(table.title, style="bold")
    # Wider than any table, since Rich would otherwise cut digits off to fit the terminal.
    Console(width=1000, markup=False, emoji=False, highlight=False).print(drawn)
