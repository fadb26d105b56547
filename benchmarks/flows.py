"""Accuracy, time and memory of whole flow commands, with their defaults.

python -m benchmarks.flows JOB... --data FOLDER --out FOLDER [--steps N]

`--data` holds `foil-ale/` and `cylinder-wake/`. Simulations and runs are kept in `--out`.
"""

import argparse
import os
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from app.diagnostics.accuracy import relative_l2

from .degrade import degrade
from .measure import MAIN, job_parser, measure, metrics_of
from .pressure_poisson import best_error

EXAMPLES = MAIN.with_name("examples")
SIMULATED = {"naca": "pitching-naca.toml", "cylinder": "oscillating-cylinder.toml"}
FLOWS = ("foil", *SIMULATED)
JOBS = (
    "front-door",
    "case-1",
    "case-2",
    "case-3",
    "wake",
    "long",
    *FLOWS,
    *(f"{flow}-piv" for flow in FLOWS),
)


def flow_files(flow: str, options: argparse.Namespace) -> tuple[Path, Path]:
    """The folder of a flow's velocity, truth and forces, and its configuration."""
    if flow == "foil":
        return options.data / "foil-ale", EXAMPLES / "plunging-foil.toml"
    folder = options.out / f"sim-{flow}"
    if not folder.exists():
        config = EXAMPLES / SIMULATED[flow] if flow in SIMULATED else ten_times_longer(options)
        print(f"simulate {flow}: {measure('simulate', '--config', config, '--out', folder)}")
    return folder, folder / "flow.toml"


def ten_times_longer(options: argparse.Namespace) -> Path:
    settings = tomllib.loads(flow_files("cylinder", options)[1].read_text())
    settings["simulation"]["duration"] *= 10
    settings["simulation"]["frames"] = 10 * (settings["simulation"]["frames"] - 1) + 1
    (config := options.out / "long.toml").write_text(tomli_w.dumps(settings))
    return config


def force_errors(run: Path, folder: Path) -> str:
    ours, true = pd.read_csv(run / "forces.csv"), pd.read_csv(folder / "forces.csv")
    if "power" in true:  # there it is the work done on the fluid, as a coefficient
        reference = metrics_of(run)["reference"]
        ours["power"] /= -reference["length"] * reference["velocity"] ** 3 / 2
    titles = {
        name: title for name, title in {"cl": "lift", "cd": "drag", "power": "power"}.items() if name in true
    }
    errors = {name: relative_l2(ours[name], np.interp(ours["t"], true["t"], true[name])) for name in titles}
    return ", ".join(f"{title} {errors[name]:.2%}" for name, title in titles.items())


def run_job(job: str, options: argparse.Namespace) -> None:
    run, folder, baseline = options.out / job, None, None
    arguments: list[object]
    if job == "front-door":
        os.environ["WAKELENS_CACHE"] = str(options.out / "empty-cache")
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
        folder, config = flow_files(job.removesuffix("-piv"), options)
        velocity = folder / "velocity.npz"
        if job.endswith("-piv"):
            degrade(velocity, config, velocity := options.out / f"{job}.npz")
        arguments = ["reconstruct", velocity, "--config", config, "--truth", folder / "truth.npz"]
        baseline = (velocity, folder / "truth.npz", config) if options.poisson else None
    cost = measure(*arguments, "--out", run, *(["--steps", options.steps] if options.steps else []))
    metrics = metrics_of(run)
    parts = [f"{job}: {cost}", f"arRMSE {metrics['accuracy']['arRMSE']:.2f}%"]
    parts += [f"{name} {error:.2f}%" for name, error in metrics["accuracy"]["rRMSE"].items()]
    parts += [force_errors(run, folder)] if folder else []
    parts += [f"pressure-Poisson p {best_error(*baseline)[0]:.2f}%"] if baseline else []
    print(", ".join([*parts, f"verdict {metrics['verdict']['level']}"]), flush=True)


if __name__ == "__main__":
    parser = job_parser(__doc__, JOBS)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--poisson", action="store_true", help="also solve the pressure-Poisson baseline")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for job in options.jobs:
        run_job(job, options)
