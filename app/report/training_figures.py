"""Training curves, and which zone drove them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .narrative import zone_label
from .style import literal, new_figure


def training_curves(history: pd.DataFrame) -> Figure:
    figure = new_figure(10, 3.2)
    losses, weights = figure.subplots(1, 2, width_ratios=(3, 2))
    for term in (tag.removeprefix("loss_weight/") for tag in history if tag.startswith("loss_weight/")):
        losses.plot(history["step"], history[f"loss/{term}"], label=term, linewidth=1)
        weights.plot(
            history["step"], history[f"loss_weight/{term}"].where(lambda weight: weight > 0), linewidth=1
        )
    losses.set(xlabel="step", title="Mean squared residual", yscale="log")
    weights.set(xlabel="step", title="Weight in the loss", yscale="log")
    figure.legend(loc="outside right center")
    return figure


def zone_drivers(zonal: Mapping[str, Any], history: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    figure = new_figure(10, 2.6 * len(zonal))
    names: Sequence[str] = ("proportion", "mu", "sigma", "share")
    for (term, zones), (bars, course) in zip(
        zonal.items(), figure.subplots(len(zonal), 2, squeeze=False), strict=True
    ):
        width = 0.8 / len(zones)
        for index, (zone, row) in enumerate(zones.items()):
            places = np.arange(len(names)) + (index - (len(zones) - 1) / 2) * width
            spread = [row[f"{name}_spread"] for name in names]
            style = {"label": literal(zone_label(zone, titles)), "error_kw": {"linewidth": 0.7}}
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
