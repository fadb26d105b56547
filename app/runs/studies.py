"""STUDY.toml: a grid of settings and seeds, whose unfinished runs are run and then all compared."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import pandas as pd
from pydantic import Field

from ..errors import InputError
from ..files import read_toml
from ..flow.cases import case_request, reconstruct_request
from ..pde.settings import solve_request
from ..report.comparison import PAGE, row_of, write_comparison
from ..report.tables import Table
from ..schema import Settings, merged, nested
from ..training.settings import RunSettings
from ..training.task import Results
from .folder import RunFolder
from .jobs import run_jobs
from .migration import staged_metrics

MOST_RUNS = 2000
MARKER = ".study"  # a file in a study's folder
Show = Callable[[Table, Path], None]
Keys = tuple[str, ...]  # the parts of a dotted name


class Study(Settings):
    """Each run takes `base`, then a `variant` if there are any, then one value of each key of `grid`."""

    title: str = "Study"
    seeds: Annotated[tuple[int, ...], Field(min_length=1)] = (0,)
    base: dict[str, Any] = Field(default_factory=dict)
    variant: dict[str, dict[str, Any]] = Field(default_factory=dict)
    grid: dict[str, Any] = Field(default_factory=dict)


class Command(Settings):
    """The keys that stand for a command's arguments. All others are tables of its configuration."""

    command: Literal["case", "reconstruct", "solve"]
    case: int | None = None
    files: tuple[str, ...] = ()
    truth: str | None = None
    config: str | None = None


class PlannedRun(NamedTuple):
    group: str
    seed: int
    settings: RunSettings

    @property
    def name(self) -> str:
        """Ends in a digest of the settings and inputs, so that an edited study never reuses a stale run."""
        paths: Any = {"run": {"files": {"__all__": {"path"}}, "truth": {"path"}, "taps": {"path"}}}
        described = self.settings.model_dump_json(exclude=paths)
        words = re.sub(r"[^A-Za-z0-9.]+", "-", self.group).strip("-.")[:60]
        return f"{words or 'run'}-seed{self.seed}-{hashlib.sha256(described.encode()).hexdigest()[:8]}"


def _axes(grid: Mapping[str, Any], above: Keys = ()) -> Iterator[tuple[Keys, list[Any]]]:
    for key, values in grid.items():
        keys = (*above, *key.split("."))
        if isinstance(values, dict):
            yield from _axes(values, keys)
        elif isinstance(values, list) and values:
            yield keys, values
        else:
            raise InputError(f"grid.{'.'.join(keys)} must be a list of the values to try")


def _request(table: dict[str, Any], home: Path) -> RunSettings:
    own = Command.parse({key: table[key] for key in table.keys() & Command.model_fields.keys()}, "")
    changes = {key: value for key, value in table.items() if key not in Command.model_fields}
    files = [home / name for name in own.files]
    truth, config = (home / name if name else None for name in (own.truth, own.config))
    if own.command == "solve":
        problem = changes.pop("problem", {})
        problem = problem if isinstance(problem, dict) else {"name": problem}
        return solve_request(str(problem.get("name", "")), truth, config, changes | {"problem": problem})
    if own.command == "reconstruct":
        if not files:
            raise InputError("command = \"reconstruct\" needs 'files'")
        return reconstruct_request(files, truth, config, changes)
    if own.case is None or len(files) > 1:
        raise InputError("command = \"case\" needs 'case', and takes at most one of 'files'")
    return case_request(own.case, files[0] if files else None, truth, config, changes)


def plan_study(path: Path) -> tuple[Study, list[PlannedRun]]:
    """Every run's settings are checked before the first one starts. File names are relative to the study."""
    study = Study.parse(read_toml(path), str(path))
    runs = []
    try:
        axes, variants = dict(_axes(study.grid)), study.variant or {"": {}}
        if (count := prod(map(len, (*axes.values(), variants, study.seeds)))) > MOST_RUNS:
            raise InputError(f"{count:,} runs are more than the limit of {MOST_RUNS:,}")
        for (variant, changes), values in product(variants.items(), product(*axes.values())):
            table, labels = merged(study.base, changes), [variant] if variant else []
            for keys, value in zip(axes, values, strict=True):
                labels.append(f"{keys[-2] if keys[1:] and keys[-1] == 'name' else keys[-1]} {value}")
                table = merged(table, nested(keys, value))
            for seed in dict.fromkeys(study.seeds):
                settings = _request(merged(table, {"training": {"seed": seed}}), path.parent)
                runs.append(PlannedRun(", ".join(labels) or "base", seed, settings))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return study, list({run.name: run for run in runs}.values())


def run_study(path: Path, out: Path | None, scheduler: str | None, show: Show) -> None:
    """`show` is given the headline table and the page, also after a failure."""
    study, runs = plan_study(path)
    home = out or Path("runs", path.stem)
    marker = home / MARKER
    if home.exists() and not marker.exists() and (not home.is_dir() or any(home.iterdir())):
        raise InputError(f"{home} already exists and is not a study's folder; give another --out")
    home.mkdir(parents=True, exist_ok=True)
    marker.touch()
    folders = [RunFolder(home / run.name) for run in runs]
    with RunFolder(home).locked():
        for run, folder in zip(runs, folders, strict=True):
            if not folder.config.exists():
                folder.save(Results(settings=run.settings))
        try:
            run_jobs(folders, scheduler)
        finally:
            # Whatever has finished is worth comparing, even after a failure.
            rows = [
                row_of(run.group, run.seed, run.name, staged_metrics(folder))
                for run, folder in zip(runs, folders, strict=True)
                if folder.finished
            ]
            if rows:
                show(write_comparison(study.title, pd.DataFrame(rows), len(runs), home), home / PAGE)
