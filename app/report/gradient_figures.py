"""Distributions of kernel gradients: the zonal paper's Figures 5 to 7."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..arrays import Array
from ..diagnostics.statistics import WHOLE
from .narrative import zone_label
from .style import literal, new_figure

Panels = dict[str, dict[str, Array]]  # curves by their labels, for each panel's title
BINS = 40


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
        label = "whole domain" if zone == WHOLE else literal(zone_label(zone, titles))
        groups[f"gradients-{which}"].setdefault(f"{term} loss: {place}", {})[label] = values
    return ((name, distributions(panels)) for name, panels in groups.items())


def distributions(panels: Panels) -> Figure:
    """Over the logarithm of the magnitude, since zones and terms differ by orders of it."""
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
