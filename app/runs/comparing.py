"""Compares runs that no study planned, so their groups and labels must be found from their settings."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..progress import log
from ..report.comparison import PAGE, row_of, write_comparison
from ..report.tables import Table
from .folder import RunFolder, new_folder
from .labels import described, differing, labels_of, shown
from .migration import open_folder, staged_metrics
from .studies import MARKER


@dataclass(frozen=True)
class Comparison:
    """`table` has a row for each run, as has `study.csv` beside the `page`."""

    page: Path
    table: pd.DataFrame = field(repr=False)
    headline: Table = field(repr=False)


def compare_runs(paths: Sequence[Path], out: Path | None) -> Comparison:
    """The runs are only read, and the comparison goes into a new folder."""
    folders, left_out = _finished(paths)
    settings, metrics = described(folders), list(map(staged_metrics, folders))
    seeds = [folder.settings_table().get("training", {}).get("seed", 0) for folder in folders]
    groups, keys = list(_without_repeats(labels_of(settings), seeds)), differing(settings)
    home = new_folder(out, "comparison")
    rows = []
    for folder, group, seed, own, figures in zip(folders, groups, seeds, settings, metrics, strict=True):
        way = Path(os.path.relpath(folder.path.resolve(), home.resolve())).as_posix()
        rows.append(row_of(group, seed, way, figures) | {f"settings.{key}": own.get(key) for key in keys})
    by_group = dict(zip(groups, settings, strict=True))
    cells = [[key, *(shown(own.get(key, "")) for own in by_group.values())] for key in keys]
    more = {"left_out": left_out, "differences": Table("", ["setting", *by_group], cells)}
    table = pd.DataFrame(rows)
    headline = write_comparison("Comparison of runs", table, len(rows) + len(left_out), home, **more)
    return Comparison(home / PAGE, table, headline)


def _finished(paths: Sequence[Path]) -> tuple[list[RunFolder], list[str]]:
    """The runs that have results, each once, and a sentence on each run that has none.

    A pattern such as `runs/*` also matches what is no run, which is passed over. A missing path is a mistake.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such folder")
        runs = sorted(path.glob("*/config.toml")) if (path / MARKER).exists() else [RunFolder(path).config]
        found |= {config.parent.resolve(): config.parent for config in runs}
    folders, left_out = [], []
    for place, path in found.items():
        if not RunFolder(path).config.is_file():
            log.warning(f"{path} is left out, since it is not a run folder.")
        elif "verdict" in (folder := open_folder(path)).read_metrics():
            folders.append(folder)
        else:
            log.warning(f"{path} is left out, since it has no results yet: finish it with `resume {path}`.")
            left_out.append(f"{place.name} is left out, since it has no results yet.")
    if not folders:
        raise InputError("there is no finished run to compare")
    return folders, left_out


def _without_repeats(labels: Sequence[str], seeds: Sequence[int]) -> Iterator[str]:
    """A run that repeats another's settings and seed must not pass for a further seed."""
    seen = Counter[tuple[str, int]]()
    for label, seed in zip(labels, seeds, strict=True):
        seen[label, seed] += 1
        yield label if seen[label, seed] == 1 else f"{label}, repeat {seen[label, seed]}"
