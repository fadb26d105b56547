"""STUDY.toml: a grid of settings and seeds, whose unfinished runs are run and then all compared."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from ..diagnostics.stages import OVERALL, STAGES
from ..errors import InputError
from ..files import read_toml, write_text
from ..flow.cases import case_request, reconstruct_request
from ..geometry.zones import WHOLE
from ..pde.settings import solve_request
from ..report.page import write_page
from ..report.style import figure_style, new_figure, save_figure
from ..report.tables import ZONAL_STATISTICS, Table
from ..schema import Settings, merged, nested
from ..training.settings import RunSettings
from ..training.task import Results
from .folder import RunFolder
from .jobs import run_jobs
from .migration import staged_metrics

MOST_RUNS = 2000
Show = Callable[[Table, Path], None]
Keys = tuple[str, ...]  # the parts of a dotted name
HEADLINES = {
    "accuracy.rRMSE.p": "p %",
    "accuracy.arRMSE": "arRMSE %",
    "accuracy.aMAE": "aMAE",
    "accuracy.rRMSE.u": "u %",
    "accuracy.rRMSE.v": "v %",
    "accuracy.relative_l2": "relative L2",
    "accuracy.relative_l2_squared": "its square",
    "evidence.residual": "residual",
    "training.seconds": "training s",
}
PLOTTED = ("p %", "arRMSE %", "relative L2", "residual", "training s")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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
    marker = home / ".study"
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
                {"group": run.group, "seed": run.seed, "run": run.name, **_figures(staged_metrics(folder))}
                for run, folder in zip(runs, folders, strict=True)
                if folder.finished
            ]
            if rows:
                show(_write_comparison(study.title, pd.DataFrame(rows), len(runs), home), home / "study.html")


def _figures(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """The figures of a run that make its row of the comparison."""
    wanted = {
        "accuracy": metrics.get("accuracy", {}),
        "evidence": {name: metrics.get("evidence", {}).get(name) for name in ("misfit", "residual")},
        "forces": {name: metrics.get("forces", {}).get(name) for name in ("mean", "peak")},
        "training": {name: metrics["training"][name] for name in ("steps", "seconds")},
        "points": {name: metrics["points"][name] for name in metrics["zonal"]},
        "zonal": metrics["zonal"],
        "gradients": {term: summary["mean_magnitude"] for term, summary in metrics["gradients"].items()},
        "zonal_training": metrics.get("zonal_training", {}),
    }
    row = pd.json_normalize(wanted).iloc[0].dropna().to_dict()
    return row | ({"verdict": metrics["verdict"]["level"]} if "verdict" in metrics else {})


@figure_style()
def _write_comparison(title: str, runs: pd.DataFrame, planned: int, folder: Path) -> Table:
    """Writes `study.csv` and `study.html`, and gives the headline figures."""
    # An apostrophe keeps a spreadsheet from reading a label as a formula.
    labels = runs["group"].map(lambda label: f"'{label}" if label.startswith(FORMULA_STARTS) else label)
    write_text(folder / "study.csv", runs.assign(group=labels).to_csv(index=False, lineterminator="\n"))
    save_figure(_spread_figure(runs), folder / "figures", "comparison")
    headline = _summary("Mean and standard deviation over seeds", runs, HEADLINES)
    terms = dict.fromkeys(column.split(".")[1] for column in runs if column.startswith("zonal."))
    zonal = _zonal_sections(runs, terms)
    content = {"headline": headline, "zonal": zonal, "runs": runs.to_dict("records"), "planned": planned}
    write_page("study.html", folder / "study.html", title=title, **content)
    return headline


def _zonal_sections(runs: pd.DataFrame, terms: Iterable[str]) -> dict[str, list[Table]]:
    """The tables under each heading. A pattern chooses a table's columns, and its groups label them."""
    stage, zone = f"({'|'.join(STAGES)})", "([^.]+)"
    sections: dict[str, list[Table]] = {}

    def add(heading: str, title: str, pattern: str) -> None:
        matches = filter(None, (re.fullmatch(pattern, column) for column in runs))
        if labels := {match[0]: " ".join(match.groups()) for match in matches}:
            sections.setdefault(heading, []).append(_summary(title.replace("_", " "), runs, labels))

    for term in terms:
        course, loss = rf"zonal_training\.{re.escape(term)}\.", f"{term} loss"
        for name in (*ZONAL_STATISTICS, "mean_share"):
            add("Zones over the training", f"{loss}: {name}", rf"{course}{OVERALL}\.zones\.{zone}\.{name}")
        add("Zones by stage", f"{loss}: share", rf"{course}{stage}\.zones\.{zone}\.share")
        add("Zones by stage", f"{loss}: fraction that is noise", rf"{course}{stage}\.noise")
        for end in ("first", "last"):
            sizes = rf"{course}{stage}\.mean_magnitude\.([^.]+)_{end}\.{WHOLE}"
            add("Size of the gradients by stage", f"{loss}: mean size in the {end} layers", sizes)
        for name in (*ZONAL_STATISTICS, "mean_share"):
            add("Zones at the end", f"{loss}: {name}", rf"zonal\.{re.escape(term)}\.{zone}\.{name}")
    return sections


def _summary(title: str, runs: pd.DataFrame, labels: Mapping[str, str]) -> Table:
    def cell(values: pd.Series) -> str:
        spread = f" +- {values.std():.2g}" if values.count() > 1 else ""
        return f"{values.mean():.3g}{spread}" if values.count() else "n/a"

    columns = [column for column in labels if column in runs]
    rows = [
        [str(group), str(len(own)), *(cell(own[column]) for column in columns)]
        for group, own in runs.groupby("group", sort=False)
    ]
    return Table(title, ["", "seeds", *(labels[column] for column in columns)], rows)


def _spread_figure(runs: pd.DataFrame) -> Figure:
    columns = [column for column, label in HEADLINES.items() if label in PLOTTED and column in runs]
    places, groups = pd.factorize(runs["group"])
    figure = new_figure(10, 1.2 + 0.35 * len(groups))
    panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for axes, column in zip(panels, columns, strict=True):
        axes.plot(runs[column], places, "o", color="C1", alpha=0.55, clip_on=False)
        axes.plot(runs[column].groupby(places).mean(), range(len(groups)), "k|", markersize=16)
        axes.set_title(HEADLINES[column])
        if runs[column].max() > 20 * runs[column].min() > 0:
            axes.set_xscale("log")
        else:
            axes.set_xlim(left=0)
    panels[0].set_yticks(range(len(groups)), groups, parse_math=False)
    panels[0].set_ylim(len(groups) - 0.5, -0.5)
    return figure
