"""The Python API. The command line is a thin layer on it."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .data.reading import in_memory
from .errors import InputError
from .flow.cases import case_request, reconstruct_request
from .flow.inspection import Inspection
from .flow.settings import FlowSettings
from .pde.problem import Problem
from .pde.settings import solve_request
from .runs import pipeline
from .runs.migration import open_folder
from .runs.run import Run
from .schema import merged

if TYPE_CHECKING:
    from .models import Predictor
    from .runs.comparing import Comparison

Location = Path | str | None


def _named(location: Path | str) -> Path:
    if not isinstance(location, str | PathLike):
        raise InputError(f"expected the name of a file or folder, but got {type(location).__name__}")
    return Path(location).expanduser()


def _path(location: Location) -> Path | None:
    return None if location is None else _named(location)


def _flow_tables(
    config: Location | dict[str, Any], tables: dict[str, Any]
) -> tuple[Path | None, dict[str, Any]]:
    return (None, merged(config, tables)) if isinstance(config, dict) else (_path(config), tables)


def _velocities(data: Any, tables: dict[str, Any]) -> Any:
    """After velocities that are given by position, the keyword `data` is the table `[data]`."""
    if data is None and (data := tables.pop("data", None)) is None:
        raise InputError("give the velocities: files, an xarray Dataset, a DataFrame or a dict of arrays")
    return data


def reconstruct(
    data: Any = None,
    /,
    config: Location | dict[str, Any] = None,
    out: Location = None,
    *,
    truth: Any = None,
    scheduler: str | None = None,
    **tables: Any,
) -> Run:
    """Recovers the pressure and the loads from velocities.

    `data` is a file, a folder, a pattern or a list of those; or an xarray Dataset, a DataFrame or a dict of
    arrays. Further keywords are the tables of FLOW.toml, such as `fluid={"viscosity": 1e-6}` and
    `data={"steady": True}`, and are laid over the file `config`. `truth`, in any of the forms of the data,
    only scores the result. The run is stored in `out`, by default a new folder under `runs/`.
    """
    data = _velocities(data, tables)
    given = {name: value for name, value in (("data", data), ("truth", truth)) if in_memory(value)}
    files, truth_file = None if "data" in given else data, None if "truth" in given else _path(truth)
    settings = reconstruct_request(files, truth_file, *_flow_tables(config, tables))
    return Run(pipeline.start(settings, _path(out), "reconstruct", scheduler, **given))


def inspect(data: Any = None, /, config: Location | dict[str, Any] = None, **tables: Any) -> Inspection:
    """Describes and checks velocities. The data, `config` and the tables are those of `reconstruct`."""
    data = _velocities(data, tables)
    file, tables = _flow_tables(config, tables)
    return Inspection(data, FlowSettings.load(file, **tables))


def run_case(
    case: int,
    file: Location = None,
    config: Location = None,
    out: Location = None,
    *,
    truth: Location = None,
    **tables: Any,
) -> Run:
    """Runs case 1, 2 or 3 of the plunging-foil study. Without a `file`, the flow is simulated."""
    settings = case_request(case, _path(file), _path(truth), _path(config), tables)
    return Run(pipeline.start(settings, _path(out), f"case-{case}"))


def solve(
    problem: Problem | str,
    out: Location = None,
    *,
    truth: Location = None,
    resume: bool = False,
    config: Location = None,
    tables: dict[str, Any] | None = None,
    **training: Any,
) -> Run:
    """Solves a `Problem`, or a built-in one by name.

    Further keywords are the keys of the `[training]` table, or that table itself as `training={...}`.
    `tables` takes any other tables of the file `config`.
    With `resume`, a run that `out` already holds goes on under its own settings.
    """
    out = _path(out)
    if resume and out is not None and (out / "config.toml").exists():
        pipeline.resume(open_folder(out), problem=problem)
        return open_run(out)
    changes = merged(tables or {}, {"training": training.pop("training", None)})
    settings = solve_request(problem, _path(truth), _path(config), merged(changes, {"training": training}))
    return Run(pipeline.start(settings, out, settings.problem.label, problem=problem))


def open_run(folder: Path | str, *, resume: bool = False) -> Run:
    """Opens a stored run of any release. With `resume`, an interrupted one is finished first."""
    folder = _named(folder)
    if resume:
        pipeline.resume(open_folder(folder))
    return Run(open_folder(folder))


def compare(*runs: Any, out: Location = None) -> "Comparison":
    """Writes the page and the spreadsheet of a study for finished runs: folders, `Run`s, or lists of them."""
    from .runs.comparing import compare_runs

    groups = (run if isinstance(run, Iterable) and not isinstance(run, str) else [run] for run in runs)
    paths = [run.path if isinstance(run, Run) else _named(run) for group in groups for run in group]
    return compare_runs(paths, _path(out))


def load_model(run: Path | str) -> "Predictor":
    """The Keras model of a run folder, or of a `.keras` file."""
    run = _named(run)
    if not run.is_file():
        return open_run(run).model
    from .runs.export import load_keras

    return load_keras(run)
