"""What the zonal statistics show, in words."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from ..diagnostics.metrics import Figures, Metrics
from ..diagnostics.stages import END, OVERALL, STAGES, spans_of
from ..diagnostics.verdict import number
from ..geometry.zones import WHOLE

CONFLICT = -0.2  # a cosine between two zones' gradients
VANISHING = 1e-3  # one mean gradient over another
RIVAL = 0.25  # of the splits: a second zone that leads in as many is named too
Titles = Mapping[str, str]


def _ranked(summary: Figures, titles: Titles, by: str = "share") -> list[tuple[str, Figures]]:
    rows = [(titles.get(zone, zone), row) for zone, row in summary["zones"].items()]
    return sorted(rows, key=lambda item: -number(item[1][by]))


def drivers(metrics: Metrics, titles: Titles) -> Iterator[str]:
    """Names the zone with the largest share of each loss's gradient, over the training if that is known."""
    for term in metrics["zonal"]:
        spans = spans_of(metrics, term)
        summary = spans[OVERALL if OVERALL in spans else END]
        (name, row), *others = _ranked(summary, titles)
        part = f"has μ = {row['mu']:.2f} and supplies {row['share']:.0%} of the gradient"
        lead = f"the {term} loss: with {row['proportion']:.0%} of the points it {part}."
        if OVERALL not in spans:
            yield f"At the end of training, which is all that was measured, {name} leads {lead}"
            continue
        count = round(summary["splits"])
        counts = f"It leads in {round(row['led'] * count)} of {count} splits"
        for rival, own in others:
            if own["led"] >= RIVAL:
                counts += f", and {rival} in {round(own['led'] * count)}"
        text = f"Over the training, {name} drives {lead} {counts}."
        if row.get("mean_share") is not None:
            steadiest, own = _ranked(summary, titles, "mean_share")[0]
            if steadiest != name:
                shares = f"{own['mean_share']:.0%} against {row['mean_share']:.0%}"
                text += f" But {steadiest} supplies more of the mean gradient, without batch noise: {shares}."
        yield text


def noise(metrics: Metrics, titles: Titles) -> Iterator[str]:
    """Says how much of each gradient is noise, and which zone supplies what is not."""
    for term in metrics["zonal"]:
        spans, parts = spans_of(metrics, term), []
        for span, when in ((OVERALL, "Over the training"), (END, "At the end")):
            if not (fraction := spans.get(span, {}).get("noise")):
                continue
            name, row = _ranked(spans[span], titles, "mean_share")[0]
            rest = "the mean gradient cannot be told from zero"
            if row["mean_share"] is not None:
                rest = f"{name} supplies {row['mean_share']:.0%} of the mean gradient"
            parts.append(f"{when}, {fraction:.0%} of a batch's squared {term} gradient is noise, and {rest}.")
        if parts:
            yield " ".join(parts)
        elif spans[END].get("noise") == 0:
            yield f"The {term} gradient has no batch noise, since every step takes all the points."


def conflicts(gradients: Figures, titles: Titles) -> list[str]:
    found = [
        f"In the {term} loss, {titles.get(a, a)} and {titles.get(b, b)} pull against each other "
        f"(cosine {cosine:.2f})."
        for term, summary in gradients.items()
        for a, b in combinations(summary["cosines"], 2)
        if (cosine := summary["cosines"][a][b]) < CONFLICT
    ]
    return found or [f"No two zones pull against each other: every cosine between them is above {CONFLICT}."]


def vanishing(metrics: Metrics) -> Iterator[str]:
    """Compares each network's first and last layers, in the late stage if that is known."""
    for term in metrics["zonal"]:
        sizes = {
            span: {layer: number(by_zone[WHOLE]) for layer, by_zone in summary["mean_magnitude"].items()}
            for span, summary in spans_of(metrics, term).items()
        }
        early, late = sizes.get(STAGES[0]), sizes.get(STAGES[-1])
        when, latest = ("In the late stage", late) if late else ("At the end", sizes[END])
        for network in (layer.removesuffix("_first") for layer in latest if layer.endswith("_first")):
            layers = f"{network}_first", f"{network}_last"
            first, last = (latest[layer] for layer in layers)
            faint = min(first, last) <= VANISHING * max(first, last)
            where = ("the first" if first < last else "the last") if faint else "neither"
            ends = f"{first:.1e} in the first layer of “{network}” and {last:.1e} in the last"
            text = f"{when}, the mean {term} gradient is {ends}: it vanishes in {where}."
            if early:
                text += f" In the early stage they were {early[layers[0]]:.1e} and {early[layers[1]]:.1e}."
            yield text
