"""Training curves, and which zone drove them: in words, and as the zonal paper's Figures 5 to 7."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..arrays import Array
from ..geometry.zones import WHOLE
from .style import literal, new_figure
from .tables import ZONAL_STATISTICS

CONFLICT = -0.2  # a cosine between two zones' gradients
VANISHING = 1e-3  # one end layer's mean gradient over the other's
Panels = dict[str, dict[str, Array]]  # curves by their labels, for each panel's title
BINS = 40


def drivers(zonal: Mapping[str, Any], titles: Mapping[str, str]) -> Iterator[str]:
    for term, zones in zonal.items():
        leader, row = max(zones.items(), key=lambda item: item[1]["mu"])
        part = f"has μ = {row['mu']:.2f} and supplies {row['share']:.0%} of the gradient"
        name, points = titles.get(leader, leader), f"{row['proportion']:.0%} of the points"
        yield f"{name} drives the {term} loss: with {points} it {part}."


def conflicts(gradients: Mapping[str, Any], titles: Mapping[str, str]) -> list[str]:
    found = [
        f"In the {term} loss, {titles.get(a, a)} and {titles.get(b, b)} pull against each other "
        f"(cosine {cosine:.2f})."
        for term, summary in gradients.items()
        for a, b in combinations(summary["cosines"], 2)
        if (cosine := summary["cosines"][a][b]) < CONFLICT
    ]
    return found or [f"No two zones pull against each other: every cosine between them is above {CONFLICT}."]


def vanishing(gradients: Mapping[str, Any]) -> Iterator[str]:
    for term, summary in gradients.items():
        sizes = {layer: by_zone[WHOLE] for layer, by_zone in summary["mean_magnitude"].items()}
        for network in (layer.removesuffix("_first") for layer in sizes if layer.endswith("_first")):
            first, last = sizes[f"{network}_first"], sizes[f"{network}_last"]
            faint = min(first, last) <= VANISHING * max(first, last)
            where = ("the first" if first < last else "the last") if faint else "neither"
            ends = f"{first:.1e} in the first layer of “{network}” and {last:.1e} in the last"
            yield f"The mean {term} gradient is {ends}: it vanishes in {where}."


def training_curves(history: pd.DataFrame) -> Figure:
    figure = new_figure(10, 3.2)
    losses, weights = figure.subplots(1, 2, width_ratios=(3, 2))
    for term in (tag.removeprefix("loss_weight/") for tag in history if tag.startswith("loss_weight/")):
        losses.plot(history["step"], history[f"loss/{term}"], label=term, linewidth=1)
        weights.plot(history["step"], history[f"loss_weight/{term}"].replace(0, np.nan), linewidth=1)
    losses.set(xlabel="step", title="Mean squared residual", yscale="log")
    weights.set(xlabel="step", title="Weight in the loss", yscale="log")
    figure.legend(loc="outside right center")
    return figure


def zone_drivers(zonal: Mapping[str, Any], history: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    figure = new_figure(10, 2.6 * len(zonal))
    names, panels = ZONAL_STATISTICS, figure.subplots(len(zonal), 2, squeeze=False)
    for (term, zones), (bars, course) in zip(zonal.items(), panels, strict=True):
        width = 0.8 / len(zones)
        for index, (zone, row) in enumerate(zones.items()):
            places = np.arange(len(names)) + (index - (len(zones) - 1) / 2) * width
            spread = [row[f"{name}_spread"] for name in names]
            style = {"label": literal(titles.get(zone, zone)), "error_kw": {"linewidth": 0.7}}
            bars.bar(places, [row[name] for name in names], width, yerr=spread, **style)
            if (tag := f"{term}_share/{zone}") in history:
                logged = history.dropna(subset=tag)
                course.plot(logged["step"], logged[tag], marker=".", markersize=3, linewidth=0.9)
        bars.set_xticks(range(len(names)), ["proportion", "μ", "σ", "share"])
        bars.set_title(f"{term} loss, at the end")
        course.axhline(0, color="0.6", linewidth=0.6)
        course.set(xlabel="step", title=f"{term} loss, share during training")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def gradient_figures(samples: Mapping[str, Array], titles: Mapping[str, str]) -> Iterator[tuple[str, Figure]]:
    """`samples` is keyed `term/layer/zone`."""
    groups: dict[str, Panels] = defaultdict(dict)
    for key, values in samples.items():
        term, layer, zone = key.split("/")
        network, _, end = layer.rpartition("_")
        which = f"layer-{end}" if end.isdigit() else f"{end}-layer"
        place = f"{network}, {which.replace('-', ' ')}"
        if zone == WHOLE:
            groups["gradients"].setdefault(place, {})[term] = values
        label = "whole domain" if zone == WHOLE else literal(titles.get(zone, zone))
        groups[f"gradients-{which}"].setdefault(f"{term} loss: {place}", {})[label] = values
    return ((name, distributions(panels)) for name, panels in groups.items())


def distributions(panels: Panels) -> Figure:
    """The axis is the logarithm of the magnitude, since zones and terms differ by orders of it."""
    columns = min(len(panels), 4)
    rows = -(-len(panels) // columns)
    figure = new_figure(10, 2.7 * rows)
    colours: dict[str, Any] = {"whole domain": "black"}
    lines = {}
    for index, (title, curves) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, index, title=title, xlabel="log₁₀ |gradient|", yticks=[])
        axes.title.set_fontsize(8.5)
        for label, values in curves.items():
            colour = colours.setdefault(label, f"C{len(colours) - 1}")
            if len(exponents := np.log10(np.abs(values[values != 0]))) > 1:
                low, high = np.percentile(exponents, [0.5, 100])
                counts, edges = np.histogram(exponents, min(BINS, 4 + len(exponents) // 12), (low, high))
                density = counts / np.diff(edges) / len(exponents)
                lines[label] = axes.stairs(density, edges, color=colour)
                if label != "whole domain":
                    axes.stairs(density, edges, color=colour, fill=True, alpha=0.15)
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=5)
    return figure
