"""Each command parses its options, calls the library and prints. It imports what is heavy only then."""

import json
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from .. import __version__
from ..errors import InputError
from ..wording import format_time
from . import terminal

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Files = Annotated[list[Path], Argument(metavar="FILE...", help="Velocity files, or their folder.")]
Folder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Config = Annotated[Path | None, Option(metavar="FLOW.toml", help="Fluid, bodies, zones and training.")]
Viscosity = Annotated[float | None, Option(metavar="NU", help="Kinematic viscosity.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Default: a new folder under runs/.")]
Steps = Annotated[int | None, Option(help="Training steps; the learning-rate schedule shrinks to fit.")]
Seed = Annotated[int | None, Option(help="The same seed repeats a run. Default: 0.")]
Truth = Annotated[Path | None, Option(metavar="FILE", help="A reference to score against, never trained on.")]
RECIPE = Option(metavar="fast|paper", help="Network, optimiser and budget. Default: fast.")
Recipe = Annotated[str | None, RECIPE]
Sampler = Annotated[
    str | None, Option(metavar="NAME", help="fixed, asm1, asm2, asm3, rad, rar-d or rad-slope.")
]
SCHEDULER = Option(metavar="ADDRESS", help="Run independent jobs on this Dask scheduler.")
Scheduler = Annotated[str | None, SCHEDULER]

CASE = Option("--case", metavar="1|2|3", help="Run this case of the plunging-foil study.")
DATA = Option(metavar="FILE", help="The foil's velocities. Default: simulate them.")
PLOT = Option(metavar="FILE", help="Draw the vectors and bodies: .png, .pdf or .svg.")
PROBLEM = Argument(
    metavar="PROBLEM",
    help="advection-dispersion, burgers, allen-cahn, diffusion, wave, "
    "periodic-wave, schrodinger, kdv or kovasznay.",
)
SET = Option("--set", metavar="NAME=VALUE", help="A problem's parameter, or a dotted key. Repeatable.")
ZONES = Option("--config", "--zones", metavar="ZONES.toml", help="New [[zone]] tables.")
LAYER = Option("--layer", metavar="NAME", help="A layer such as velocity_2. Repeatable. Default: the ends.")
DIAGNOSIS = Option(metavar="DIR", help="Default: a new folder in RUN/diagnoses/.")


@app.callback(invoke_without_command=True)
def case(
    context: typer.Context,
    number: Annotated[int | None, CASE] = None,
    recipe: Recipe = None,
    data: Annotated[Path | None, DATA] = None,
    config: Config = None,
    sampler: Sampler = None,
    out: Out = None,
    steps: Steps = None,
    seed: Seed = None,
    truth: Truth = None,
    version: Annotated[bool | None, Option("--version", help="Print the version and exit.")] = None,
) -> None:
    """Pressure and forces from velocity data, with physics-informed networks."""
    if version:
        terminal.show(f"Wakelens {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is not None:
        if any(value is not None for value in context.params.values()):
            raise InputError(f"options go after the command: {context.invoked_subcommand} --help lists them")
        return
    if number is None:
        raise InputError("give --case 1, 2 or 3, or a command; --help lists them")
    from .. import api

    training = {"recipe": recipe, "steps": steps, "seed": seed, "sampler": sampler}
    terminal.show_run(api.run_case(number, data, config, out, truth=truth, training=training))


@app.command()
def reconstruct(
    files: Files,
    config: Config = None,
    viscosity: Viscosity = None,
    sampler: Sampler = None,
    quick: Annotated[bool, Option("--quick", help="A first look, from a short training.")] = False,
    ensemble: Annotated[int | None, Option(metavar="N", help="Train N seeds and give their spread.")] = None,
    scheduler: Scheduler = None,
    out: Out = None,
    steps: Steps = None,
    seed: Seed = None,
    truth: Truth = None,
) -> None:
    """Velocity, pressure and loads from velocity files."""
    from .. import api

    training = {"steps": steps, "seed": seed, "ensemble": ensemble, "sampler": sampler}
    tables = {"fluid": {"viscosity": viscosity}, "training": training | {"quick": quick or None}}
    terminal.show_run(api.reconstruct(files, config, out, truth=truth, scheduler=scheduler, **tables))


@app.command()
def inspect(
    files: Files,
    config: Config = None,
    viscosity: Viscosity = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    plot: Annotated[Path | None, PLOT] = None,
) -> None:
    """What was read, and whether it is fit for a reconstruction."""
    from ..flow.inspection import Inspection  # the API would also load the pipeline
    from ..flow.settings import FlowSettings

    inspection = Inspection(files, FlowSettings.load(config, fluid={"viscosity": viscosity}))
    if plot:
        inspection.plot(plot)
    if as_json:
        print(json.dumps(inspection, indent=2, allow_nan=False))
    else:
        terminal.show(repr(inspection))


@app.command()
def simulate(config: Config = None, out: Out = None) -> None:
    """Simulate the flow round moving bodies; with no --config, the plunging foil."""
    from ..files import write_text
    from ..flow.cases import FOIL
    from ..flow.settings import FlowSettings
    from ..runs.folder import new_folder
    from ..simulation.jobs import RESULTS, run_plan

    flow = FOIL if config is None else FlowSettings.load(config)
    plan = flow.simulation_plan()
    folder, (rows, columns) = new_folder(out, "simulate"), plan.solver_grid().shape
    terminal.show(
        f"Reynolds number {plan.reference_velocity * plan.reference_length / plan.viscosity:.4g}, "
        f"{columns} x {rows} cells, {plan.resolution:g} along the smallest body; "
        f"from rest at t = {format_time(plan.t_range[0])}, "
        f"recording t = {format_time(plan.start)} to {format_time(plan.t_range[1])}"
    )
    run_plan(plan, folder)
    write_text(folder / "flow.toml", flow.simulated_toml(plan))
    velocity, truth, toml = (folder / name for name in ("velocity.npz", "truth.npz", "flow.toml"))
    terminal.show(f"Wrote {', '.join(RESULTS)} and flow.toml in {folder}. To reconstruct it:")
    program = f"python {sys.argv[0]}" if sys.argv[0].endswith("main.py") else "wakelens"
    terminal.show(f"  {program} reconstruct {velocity} --config {toml} --truth {truth}")


@app.command()
def solve(
    problem: Annotated[str, PROBLEM],
    recipe: Recipe = None,
    sampler: Sampler = None,
    assignments: Annotated[list[str] | None, SET] = None,
    config: Annotated[Path | None, Option(metavar="PDE.toml", help="Parameters, zones and training.")] = None,
    out: Out = None,
    steps: Steps = None,
    seed: Seed = None,
    truth: Truth = None,
) -> None:
    """Solve a built-in PDE."""
    from .. import api

    tables = parse_assignments(assignments or [])
    training: Any = {"recipe": recipe, "steps": steps, "seed": seed, "sampler": sampler}
    terminal.show_run(api.solve(problem, out, truth=truth, config=config, tables=tables, **training))


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """The tables that `name=value` gives. A bare name is a problem's parameter."""
    from ..schema import merged, nested

    tables: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals and text):
            raise InputError(f"--set takes name=value, not '{assignment}'")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        keys = name.split(".") if "." in name else ["problem", "parameters", name]
        tables = merged(tables, nested(keys, value))
    return tables


@app.command()
def predict(
    run: Folder,
    points: Annotated[
        Path, Argument(metavar="POINTS.csv", help="Columns t,x,y, and z in a volume; a PDE has its own.")
    ],
    out: Annotated[Path, Option(metavar="FILE.csv", help="The same rows, with the fields.")],
) -> None:
    """Evaluate a run's model at given points."""
    from .. import api

    count = api.open_run(run).predict_file(points, out)
    terminal.show(f"Wrote {count:,} {'row' if count == 1 else 'rows'} to {out}")


@app.command()
def diagnose(
    run: Folder,
    config: Annotated[Path | None, ZONES] = None,
    layers: Annotated[list[str] | None, LAYER] = None,
    batches: Annotated[int, Option(min=1, max=10_000, help="Batches to average over.")] = 32,
    out: Annotated[Path | None, DIAGNOSIS] = None,
) -> None:
    """Recompute a run's zonal gradient statistics."""
    from .. import api
    from ..runs import reporting

    terminal.show(*reporting.diagnose(api.open_run(run).folder, config, layers or (), batches, out))


@app.command()
def report(run: Folder) -> None:
    """Write a run's report.html and figures again."""
    from .. import api

    opened = api.open_run(run)
    opened.write_report()
    terminal.show_run(opened)


@app.command()
def export(
    run: Folder,
    form: Annotated[Literal["onnx", "keras", "saved_model"], Option("--format")] = "saved_model",
    out: Annotated[Path | None, Option(metavar="PATH", help="Default: inside the run folder.")] = None,
) -> None:
    """Write a run's model as ONNX, a Keras file or a SavedModel."""
    from .. import api

    terminal.show(f"Wrote {api.open_run(run).export(form, out)}")


@app.command()
def resume(run: Folder, scheduler: Scheduler = None) -> None:
    """Finish a run that was interrupted, or rebuild its missing or damaged model."""
    from .. import api
    from ..runs import pipeline

    if not pipeline.resume(api.open_run(run).folder, scheduler):
        terminal.show(f"{run} is already finished.")
    elif (finished := api.open_run(run)).folder.report.exists():
        terminal.show_run(finished)


@app.command()
def study(
    file: Annotated[Path, Argument(metavar="STUDY.toml", help="A grid of settings and seeds.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/ and the study's name.")] = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a grid of settings and seeds, skipping finished runs, and compare them."""
    from ..runs.studies import run_study

    run_study(file, out, scheduler, lambda table, page: terminal.show(table, f"Comparison: {page}"))


@app.command()
def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or a study's folder.")],
    out: Out = None,
) -> None:
    """Compare finished runs, labelled by the settings in which they differ."""
    from .. import api

    comparison = api.compare(runs, out=out)
    terminal.show(comparison.headline, f"Comparison: {comparison.page}")
