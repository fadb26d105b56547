"""Accuracy, time and memory on volumes and particle tracks, with the defaults.

python -m benchmarks.volumes JOB... --data FOLDER --out FOLDER [--rivals] [--particles N] [--steps N]

`--data` holds `sphere/` and `wingtip/`. The other flows are made here. `--rivals` also tunes and times
binning and SPICY on them, which needs the `benchmark` extra.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
import trimesh

from app import open_run
from app.diagnostics.accuracy import snapshot_errors

from .flows import force_errors
from .measure import job_parser, measure, metrics_of
from .volume_flows import FLOWS

SPHERES = ("sphere", "sphere-positions", "sphere-mesh")
JOBS = (*SPHERES, "wingtip", *FLOWS, *(f"{flow}-noisy" for flow in FLOWS))
JITTER, NOISE = 0.002, 0.02


def reconstruct(job: str, data: Path, truth: Path, settings: dict, options: argparse.Namespace) -> Path:
    (config := options.out / f"{job}.toml").write_text(tomli_w.dumps(settings))
    run, steps = options.out / job, ["--steps", options.steps] if options.steps else []
    cost = measure("reconstruct", data, "--config", config, "--truth", truth, "--out", run, *steps)
    metrics = metrics_of(run)
    print(
        f"{job}: {cost}, p {metrics['accuracy']['rRMSE']['p']:.3g}%, verdict {metrics['verdict']['level']}",
        flush=True,
    )
    return run


def sphere(job: str, options: argparse.Namespace) -> None:
    folder, body = options.data / "sphere", {"shape": "sphere", "diameter": 1.0}
    tracks = folder / "tracks.npz"
    if job == "sphere-positions":
        arrays, rng = np.load(tracks), np.random.default_rng(0)
        places = {axis: rng.normal(arrays[axis], JITTER) for axis in "xyz"}
        np.savez(tracks := options.out / "positions.npz", id=arrays["id"], t=arrays["t"], **places)
    if job == "sphere-mesh":
        trimesh.creation.icosphere(4, 0.5).export(options.out / "sphere.stl")
        body = {"shape": "mesh", "file": "sphere.stl"}
    settings = {
        "fluid": {"viscosity": 0.005},
        "reference": {"velocity": 1.0, "area": np.pi / 4},
        "body": [body | {"heave": {"amplitude": 0.25, "frequency": 0.3}}],
    }
    print(
        f"  {force_errors(reconstruct(job, tracks, folder / 'truth.npz', settings, options), folder)}",
        flush=True,
    )


def wingtip(options: argparse.Namespace) -> None:
    folder = options.data / "wingtip"
    settings = {"fluid": {"viscosity": 48 / 4.6e6}, "data": {"steady": True}, "reference": {"velocity": 1.0}}
    run = reconstruct("wingtip", folder / "mean.csv", folder / "truth.csv", settings, options)
    probe = pd.read_csv(folder / "truth.csv")
    print(f"  RMS error in Cp {2 * np.std(open_run(run).predict(probe)['p'] - probe['p']):.4f}", flush=True)


def without_a_body(job: str, options: argparse.Namespace) -> None:
    folder, noise = options.out / f"data-{job}", NOISE * job.endswith("-noisy")
    viscosity = FLOWS[job.removesuffix("-noisy")](folder, options.particles, noise, options.seed)
    run = reconstruct(
        job, folder / "tracks.npz", folder / "truth.npz", {"fluid": {"viscosity": viscosity}}, options
    )
    if not options.rivals:
        return
    from .volume_baselines import RIVALS

    truth = pd.DataFrame(dict(np.load(folder / "truth.npz")))
    for name, rival in RIVALS.items():
        result = rival(folder, viscosity, frames=1)
        same = truth[np.isclose(truth["t"].to_numpy()[:, None], result.times).any(axis=1)]
        ours = snapshot_errors(same["t"], open_run(run).predict(same), {"p": same["p"]}, ["p"])["rRMSE"]["p"]
        record = f"{result.record_seconds:.0f} s of CPU for the record"
        print(
            f"  {name}: p {result.error:.3g}% where ours is {ours:.3g}%, {record}, {result.settings}",
            flush=True,
        )


if __name__ == "__main__":
    parser = job_parser(__doc__, JOBS)
    parser.add_argument("--rivals", action="store_true")
    parser.add_argument("--particles", type=int, default=5000, help="in view in each frame")
    parser.add_argument("--seed", type=int, default=0, help="of the flow and its particles")
    parser.add_argument("--steps", type=int)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for job in options.jobs:
        if job == "wingtip":
            wingtip(options)
        else:
            (sphere if job in SPHERES else without_a_body)(job, options)
