"""Zonal statistics over a whole training and its thirds, from the scalars that were logged at each split."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import Array
from ..geometry.zones import WHOLE
from .metrics import Figures, Metrics
from .noise import MOMENTS, with_noise
from .statistics import STATISTICS, labelled, mean_and_spread

STAGES = ("early", "middle", "late")  # thirds of the steps, as are the zonal paper's three learning rates
OVERALL, END = "overall", "end"
NEIGHBOURS = 2  # splits on either side
QUIET = 0.1  # the fraction of noise up to which a split can set its own scale
History = Sequence[Mapping[str, float]]


def over_training(history: History, terms: Sequence[str], steps: int) -> Figures:
    """For each term that was split, a summary of the `OVERALL` training and of each stage that has splits."""
    summaries = {}
    for term in terms:
        if rows := [row for row in history if _suffixes(row, f"{term}_share/")]:
            summaries[term] = _by_stage(rows, term, steps)
    return summaries


def spans_of(metrics: Metrics, term: str) -> Figures:
    """All that a run knows of one term: the summaries of `over_training`, and in the same form the `END`."""
    end = metrics["gradients"][term] | {"zones": metrics["zonal"][term]}
    return metrics.get("zonal_training", {}).get(term, {}) | {END: end}


def _suffixes(row: Mapping[str, float], prefix: str) -> list[str]:
    return [tag.removeprefix(prefix) for tag in row if tag.startswith(prefix)]


def _by_stage(rows: History, term: str, steps: int) -> Figures:
    def logged(name: str, zones: Sequence[str]) -> Array:
        """A row for each split. What an earlier release did not log is NaN."""
        return np.array([[row.get(f"{term}_{name}/{zone}") for zone in zones] for row in rows], float)

    zones = _suffixes(rows[-1], f"{term}_share/")
    domains = [*zones, WHOLE]
    layers = dict.fromkeys(tag.partition("/")[0] for tag in _suffixes(rows[-1], f"{term}_magnitude_"))
    statistics = {name: logged(name, zones) for name in STATISTICS}
    sizes = {layer: logged(f"magnitude_{layer}", domains) for layer in layers}
    estimates = _on_one_scale(np.stack([logged(name, domains) for name in MOMENTS], axis=1))

    ends = [steps * third // len(STAGES) for third in range(len(STAGES) + 1)]
    spans = {OVERALL: (0, steps)} | {stage: (ends[i], ends[i + 1]) for i, stage in enumerate(STAGES)}
    taken, summaries = np.array([row["step"] for row in rows]), {}
    for stage, (after, last) in spans.items():
        if not (own := (after < taken) & (taken <= last) & _finite(statistics["share"])).any():
            continue
        table = mean_and_spread({name: values[own] for name, values in statistics.items()}, zones)
        for index, zone in enumerate(zones):
            table[zone]["led"] = float(np.mean(statistics["share"][own].argmax(axis=1) == index))
        summary: Figures = {"first_step": after + 1, "last_step": last, "splits": int(own.sum())}
        means = [values[own].mean(axis=0) for values in sizes.values()]
        summary |= {"zones": table, "mean_magnitude": labelled(sizes, domains, means)}
        measured = estimates[own & _finite(estimates)]
        summaries[stage] = with_noise(summary, measured) if len(measured) else summary
    return summaries


def _finite(values: Array) -> Array:
    return np.all(np.isfinite(values).reshape(len(values), -1), axis=1)


def _on_one_scale(estimates: Array) -> Array:
    """Gives the splits an equal say, although gradients shrink by orders of magnitude in a training.

    A split's scale is the typical squared gradient of its neighbours. Its own would depend on its noise,
    and so bias the estimates; it serves only where the noise is small, as in the first steep descent.
    """
    mean, noise = estimates[:, 0, -1], estimates[:, 1, -1]
    squares = mean + noise
    scales, places = np.where(squares > 0, squares, 1.0), np.arange(len(squares))
    for index in np.flatnonzero(noise > QUIET * squares):
        if (near := (abs(places - index) <= NEIGHBOURS) & (places != index) & (squares > 0)).any():
            scales[index] = np.exp(np.log(squares[near]).mean())
    return estimates / scales[:, None, None]
