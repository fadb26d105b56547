"""Turns pieces of evidence into a plain verdict."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from .metrics import Judgement

LEVELS = ("good", "untested", "caution", "unreliable")
HEADLINES = {
    "good": "The evidence supports this result.",
    "caution": "Use this result with caution.",
    "unreliable": "Do not trust this result.",
}
Limits = tuple[float, float]  # caution above the first figure, unreliable above the second


class Reason(NamedTuple):
    """One piece of evidence: `level` is what it shows, and `counts` is its say in the verdict."""

    name: str
    level: str
    text: str
    counts: str


def number(value: float | None) -> float:
    """A stored figure, with NaN for one that was not finite."""
    return math.nan if value is None else value


def level_of(value: float, limits: Limits) -> str:
    return "good" if value <= limits[0] else "caution" if value <= limits[1] else "unreliable"


def worst(*levels: str) -> str:
    return max(levels, key=LEVELS.index)


def judged(name: str, value: float, limits: Limits, text: str) -> Reason:
    level = level_of(value, limits)
    text = "The model gives no finite figure for it." if math.isnan(value) else text
    return Reason(name, level, text, level)


def untested(name: str, text: str, result_rests_on_it: bool) -> Reason:
    return Reason(name, "untested", text, "caution" if result_rests_on_it else "good")


def too_few_steps(steps: float, usual: int) -> str | None:
    advice = f"The run took {steps:,.0f} of the usual {usual:,} steps: raise --steps."
    return advice if steps < usual / 2 else None


def decide(reasons: Iterable[Reason], advise: Callable[[set[str]], str | None]) -> Judgement:
    """The worst of the reasons decides. `advise` finds the likeliest cause from those that failed."""
    ranked = sorted(reasons, key=lambda reason: (-LEVELS.index(reason.counts), -LEVELS.index(reason.level)))
    return {
        "level": ranked[0].counts,
        "headline": HEADLINES[ranked[0].counts],
        "advice": advise({reason.name for reason in ranked if reason.level in ("caution", "unreliable")}),
        "reasons": [reason._asdict() for reason in ranked],
        "marks": {},
    }
