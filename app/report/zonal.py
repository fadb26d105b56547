"""Training curves, and which zone drove them, with the zonal paper's Figures 5 to 7."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..arrays import Array
from ..diagnostics.metrics import Figures, Metrics
from ..diagnostics.stages import END, OVERALL, STAGES, spans_of
from ..diagnostics.verdict import number
from ..geometry.zones import WHOLE
from .style import literal, new_figure
from .tables import ZONAL_STATISTICS

Panels = dict[str, dict[str, Array]]  # curves by their labels, for each panel's title
BINS = 40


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


def zone_drivers(metrics: Metrics, history: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    """A row for each term. Panels that the run has nothing for are left out."""
    terms = {term: spans_of(metrics, term) for term in metrics["zonal"]}
    has_course = any(OVERALL in spans for spans in terms.values())
    has_noise = any(spans[END].get("noise") for spans in terms.values())
    figure = new_figure(10, 0.4 + 2.6 * len(terms))
    widths = [4, *([5] if has_course else []), *([3] if has_noise else [])]
    panels = figure.subplots(len(terms), len(widths), squeeze=False, width_ratios=widths)
    for (term, spans), row in zip(terms.items(), panels, strict=True):
        _statistic_bars(row[0], spans[OVERALL if OVERALL in spans else END]["zones"], titles)
        row[0].set_title(f"{term} loss, {'over the training' if OVERALL in spans else 'at the end'}")
        if OVERALL in spans:
            _share_course(row[1], term, spans, history)
        if has_noise:
            _noise_course(row[-1], spans)
    entries = [entry for axes in panels[0] for entry in zip(*axes.get_legend_handles_labels(), strict=True)]
    figure.legend(*zip(*entries, strict=True), loc="outside lower center", ncols=6)
    return figure


def _statistic_bars(axes: Axes, zones: Figures, titles: Mapping[str, str]) -> None:
    labels = dict(zip(ZONAL_STATISTICS, ("proportion", "μ", "σ", "share"), strict=True))
    if any(row.get("mean_share") is not None and row["noise"] for row in zones.values()):
        labels["mean_share"] = "mean\nshare"
    width = 0.8 / len(zones)
    for index, (zone, row) in enumerate(zones.items()):
        places = np.arange(len(labels)) + (index - (len(zones) - 1) / 2) * width
        spread = [number(row.get(f"{name}_spread")) for name in labels]
        style: Any = {"label": literal(titles.get(zone, zone)), "error_kw": {"linewidth": 0.7}}
        axes.bar(places, [number(row[name]) for name in labels], width, yerr=spread, **style)
    axes.set_xticks(range(len(labels)), labels.values())


def _share_course(axes: Axes, term: str, spans: Figures, history: pd.DataFrame) -> None:
    for index, zone in enumerate(spans[OVERALL]["zones"]):
        logged = history.dropna(subset=(tag := f"{term}_share/{zone}"))
        axes.plot(logged["step"], logged[tag], f"C{index}.-", markersize=3, linewidth=0.6, alpha=0.45)
        for stage in (spans[name] for name in STAGES if name in spans):
            share = stage["zones"][zone]["share"]
            axes.hlines(share, stage["first_step"], stage["last_step"], f"C{index}", linewidth=2.2)
    axes.axhline(0, color="0.6", linewidth=0.6)
    axes.set(xlabel="step", title="share at each split, and by stage")


def _noise_course(axes: Axes, spans: Figures) -> None:
    stages = {span: summary for span, summary in spans.items() if span != OVERALL}
    for zone in spans[END]["zones"]:
        fractions = [number(summary["zones"][zone].get("noise")) for summary in stages.values()]
        axes.plot(list(stages), fractions, ".-", linewidth=0.9, clip_on=False)
    whole = [number(summary.get("noise")) for summary in stages.values()]
    axes.plot(list(stages), whole, "ko-", markersize=4, label="whole domain", clip_on=False)
    axes.set(title="fraction that is noise", ylim=(0, 1.05))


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
