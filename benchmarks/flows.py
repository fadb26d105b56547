"""Accuracy, time and memory of whole flow commands, with their defaults.

python -m benchmarks.flows JOB... --data FOLDER --out FOLDER [--steps N] [--poisson] [--beside CHECKOUT]

`--data` holds `foil-ale/`, `eddies/` and `cylinder-wake/`. Simulations and runs are kept in `--out`.
With `--beside`, another checkout does each job first, under the same Python.
"""

import argparse
import os
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from app.diagnostics.accuracy import relative_l2

from .degrade import FLAWS, degrade
from .measure import MAIN, job_parser, measure, metrics_of
from .pressure_poisson import best_error

EXAMPLES = MAIN.with_name("examples")
SIMULATED = {"naca": "pitching-naca.toml", "cylinder": "oscillating-cylinder.toml"}
WIDE = {
    "fluid": {"viscosity": 1 / 200},
    "reference": {"velocity": 1.0},
    "body": [
        {"shape": "ellipse", "chord": 1.0, "thickness": 0.3, "heave": {"amplitude": 0.2, "frequency": 0.5}}
    ],
    "simulation": {
        "resolution": 32,
        "spin_up": 2,
        "duration": 2,
        "frames": 21,
        "window": {"x": [-15, 30], "y": [-10, 10]},
        "grid": [900, 400],
        "truth_points": 20_000,
    },
}
FLOWS = ("foil", "eddies", *SIMULATED, "wide", "finer", "long")
VARIANTS = ("", "-quick", *(f"-{flaws}" for flaws in FLAWS))
JOBS = ("front-door", "case-1", "case-2", "case-3", "wake", *(a + b for a in FLOWS for b in VARIANTS))


def flow_files(flow: str, options: argparse.Namespace) -> tuple[Path, Path]:
    """The folder of a flow's velocity, truth and forces, and its configuration."""
    if flow == "foil":
        return options.data / "foil-ale", EXAMPLES / "plunging-foil.toml"
    config, folder = options.out / f"{flow}.toml", options.out / f"sim-{flow}"
    if flow == "eddies":
        config.write_text(tomli_w.dumps({"fluid": {"viscosity": 4e-4}}))
        return options.data / "eddies", config
    if not folder.exists():
        config.write_text(tomli_w.dumps(simulation_settings(flow, options)))
        print(f"simulate {flow}: {measure('simulate', '--config', config, '--out', folder)}", flush=True)
    return folder, folder / "flow.toml"


def simulation_settings(flow: str, options: argparse.Namespace) -> dict[str, Any]:
    """`long` and `finer` are the cylinder, recorded for ten times as long or on a grid twice as fine."""
    if flow == "wide":
        return WIDE
    if flow in SIMULATED:
        return tomllib.loads((EXAMPLES / SIMULATED[flow]).read_text())
    settings = tomllib.loads(flow_files("cylinder", options)[1].read_text())
    own = settings["simulation"]
    if flow == "long":
        own |= {"duration": 10 * own["duration"], "frames": 10 * (own["frames"] - 1) + 1}
    else:
        own["grid"] = [2 * count for count in own["grid"]]
    return settings


def load_errors(run: Path, folder: Path) -> dict[str, float]:
    """The relative errors of those loads whose truth the folder's `forces.csv` holds."""
    if not (folder / "forces.csv").exists():
        return {}
    ours, true = pd.read_csv(run / "forces.csv"), pd.read_csv(folder / "forces.csv")
    if "power" in true:  # there it is the work done on the fluid, as a coefficient
        reference = metrics_of(run)["reference"]
        ours["power"] /= -reference["length"] * reference["velocity"] ** 3 / 2
    names = [name for name in ("cl", "cd", "power") if name in true]
    return {name: relative_l2(ours[name], np.interp(ours["t"], true["t"], true[name])) for name in names}


def force_errors(run: Path, folder: Path) -> str:
    titles = {"cl": "lift", "cd": "drag", "power": "power"}
    return ", ".join(f"{titles[name]} {error:.2%}" for name, error in load_errors(run, folder).items())


def seam_errors(run: Path, folder: Path) -> str:
    """The lift's error where time windows overlap, and where they do not."""
    ours, true = pd.read_csv(run / "forces.csv"), pd.read_csv(folder / "forces.csv")
    times, lift = ours["t"].to_numpy(), np.interp(ours["t"], true["t"], true["cl"])
    shared = np.sum([(start <= times) & (times <= end) for start, end in metrics_of(run)["windows"]], 0) > 1
    within, outside = (relative_l2(ours["cl"][rows], lift[rows]) for rows in (shared, ~shared))
    return f"lift within the overlaps {within:.2%} and outside them {outside:.2%}"


def run_job(job: str, options: argparse.Namespace, main: Path = MAIN) -> None:
    name = job if main == MAIN else f"{job}-beside"
    run, folder, baseline = options.out / name, None, None
    arguments: list[object]
    if job == "front-door":
        os.environ["WAKELENS_CACHE"] = str(options.out / f"{name}-cache")
        arguments = ["--case", 2]
    elif job.startswith("case"):
        folder = options.data / "foil-ale"
        arguments = ["--case", job[-1], "--data", folder / "velocity.npz", "--truth", folder / "truth.npz"]
    elif job == "wake":
        sample, test = (
            options.data / "cylinder-wake" / f"NSexternel_{name}.csv" for name in ("sample", "test")
        )
        arguments = ["reconstruct", sample, "--viscosity", 0.01, "--truth", test]
    else:
        flow, _, variant = job.partition("-")
        folder, config = flow_files(flow, options)
        velocity = folder / "velocity.npz"
        if variant in FLAWS:
            degrade(velocity, config, velocity := options.out / f"{job}.npz", FLAWS[variant])
        arguments = ["reconstruct", velocity, "--config", config, "--truth", folder / "truth.npz"]
        arguments += ["--quick"] if variant == "quick" else []
        baseline = (velocity, folder / "truth.npz", config) if options.poisson else None
    cost = measure(
        *arguments, "--out", run, *(["--steps", options.steps] if options.steps else []), main=main
    )
    metrics = metrics_of(run)
    training = "{steps:.0f} steps in {seconds:.0f} s".format(**metrics["training"])
    parts = [f"{name}: {cost}", training, f"arRMSE {metrics['accuracy']['arRMSE']:.2f}%"]
    parts += [f"{field} {error:.2f}%" for field, error in metrics["accuracy"]["rRMSE"].items()]
    parts += [force_errors(run, folder)] if folder else []
    parts += [seam_errors(run, folder)] if folder and job.startswith("long") else []
    parts += [f"pressure-Poisson p {best_error(*baseline)[0]:.2f}%"] if baseline else []
    print(", ".join(filter(None, [*parts, f"verdict {metrics['verdict']['level']}"])), flush=True)


if __name__ == "__main__":
    parser = job_parser(__doc__, JOBS)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--poisson", action="store_true", help="also solve the pressure-Poisson baseline")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="a folder with another main.py")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for job in options.jobs:
        if options.beside and not job.endswith("-quick"):  # release 0.2.0 has no such option
            run_job(job, options, options.beside / "main.py")
        run_job(job, options)
