"""A finding is what one check concludes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from ..errors import InputError

Level = Literal["ok", "untested", "warning", "refused"]
LEVELS: tuple[Level, ...] = ("ok", "untested", "warning", "refused")


@dataclass(frozen=True)
class Finding:
    """A finding has a level, one sentence with the figure and the fix, and that figure as a number."""

    name: str
    level: Level
    message: str
    value: float | None = None
    waived: bool = False  # it was a refusal, until the user waived it


def grade(value: float, warning: float, refusal: float) -> Level:
    """The figure is worse the larger it is."""
    return "refused" if value > refusal else "warning" if value > warning else "ok"


def printable(text: str) -> str:
    """Text from a file or its name loses the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else "?" for character in text)


def waived(findings: Iterable[Finding], names: Collection[str]) -> tuple[Finding, ...]:
    """The refusals that the user has waived become warnings."""
    waive = partial(replace, level="warning", waived=True)
    return tuple(waive(each) if each.level == "refused" and each.name in names else each for each in findings)


def raise_if_refused(findings: Iterable[Finding], sources: Sequence[Path]) -> None:
    if causes := [finding.message for finding in findings if finding.level == "refused"]:
        files = "".join(map(str, sources[:1])) + (f" and {len(sources) - 1} more" if sources[1:] else "")
        raise InputError(printable(f"{files or 'data'}: {' '.join(causes)}"))
