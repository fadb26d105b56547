"""Accuracy, time and memory for bodies that are known by their outlines or by a hole, with the defaults.

python -m benchmarks.swimmers JOB... --data FOLDER --out FOLDER [--steps N]

`--data` holds `swimmer/` and `foil-ale/`. The job `step` times one training step for each kind of body.
"""

import argparse
import time

import numpy as np
import pandas as pd
import tomli_w

from .flows import force_errors
from .measure import job_parser, measure, metrics_of

JOBS = ("material", "traced", "swimmer-mask", "foil-mask", "step")
JITTER, NOISE = 0.002, 0.02  # of the body's length, and of the stream's speed
TIMED_STEPS, ROUNDS = 300, 5


def traced(outlines: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Each outline starts anywhere, runs either way, has 80 to 160 evenly spaced points, and jitters."""
    frames = []
    for t, frame in outlines.groupby("t"):
        ring = np.append(points := frame["x"].to_numpy() + 1j * frame["y"].to_numpy(), points[0])
        arcs, count = np.append(0, np.cumsum(np.abs(np.diff(ring)))), rng.integers(80, 160)
        points = np.interp(
            (rng.random() + rng.choice([-1, 1]) * np.arange(count) / count) % 1 * arcs[-1], arcs, ring
        )
        x, y = rng.normal([points.real, points.imag], JITTER)
        frames.append(pd.DataFrame({"t": t, "x": x, "y": y}))
    return pd.concat(frames)


def run_job(job: str, options: argparse.Namespace) -> None:
    folder = options.data / ("foil-ale" if job == "foil-mask" else "swimmer")
    velocity, outlines, rng = folder / "velocity.npz", folder / "outlines.csv", np.random.default_rng(0)
    if job == "traced":
        traced(pd.read_csv(outlines), rng).to_csv(outlines := options.out / "traced.csv", index=False)
        arrays = dict(np.load(velocity))
        arrays |= {name: arrays[name] + rng.normal(0, NOISE, arrays[name].shape) for name in "uv"}
        np.savez(velocity := options.out / "noisy.npz", **arrays)
    body = {"shape": "outlines", "file": str(outlines.resolve()), "material": job == "material"}
    settings = {
        "fluid": {"viscosity": 0.002 if job == "foil-mask" else 0.001},
        "reference": {"length": 1.0, "velocity": 1.0},
        "body": [{"shape": "mask"} if job.endswith("mask") else body],
    }
    (config := options.out / f"{job}.toml").write_text(tomli_w.dumps(settings))
    run, steps = options.out / job, ["--steps", options.steps] if options.steps else []
    cost = measure(
        "reconstruct", velocity, "--config", config, "--truth", folder / "truth.npz", "--out", run, *steps
    )
    metrics = metrics_of(run)
    pressure, verdict = metrics["accuracy"]["rRMSE"]["p"], metrics["verdict"]["level"]
    print(f"{job}: {cost}, p {pressure:.2f}%, {force_errors(run, folder)}, verdict {verdict}", flush=True)


def time_steps(options: argparse.Namespace) -> None:
    """The bodies take turns, so that a drift of the machine falls on all alike."""
    from app.cli import set_up_process

    set_up_process()
    from app.flow.cases import reconstruct_request
    from app.runs.folder import RunFolder
    from app.runs.migration import task_of
    from app.training.assembly import assemble

    around, heave = np.linspace(0, 2 * np.pi, 400, endpoint=False), {"amplitude": 0.16, "frequency": 1.0}
    wavy = np.column_stack([0.5 * np.cos(around), 0.06 * np.sin(around) * (1 + 0.04 * np.cos(30 * around))])
    outlines = str((options.data / "swimmer" / "outlines.csv").resolve())
    bodies = {
        "ellipse": {"shape": "ellipse", "chord": 1.0, "thickness": 0.125, "heave": heave},
        "polygon of 400 vertices": {"shape": "polygon", "vertices": wavy.tolist(), "heave": heave},
        "outlines of 200 points": {"shape": "outlines", "file": outlines, "material": True},
    }
    steppers, seconds = {}, {name: [] for name in bodies}
    for name, body in bodies.items():
        data = options.data / ("swimmer" if body["shape"] == "outlines" else "foil-ale") / "velocity.npz"
        tables = {"fluid": {"viscosity": 0.002}, "body": body, "training": {"zonal_interval": 0}}
        folder = RunFolder.create(
            options.out / f"step-{body['shape']}", "", reconstruct_request(data, None, None, tables)
        )
        folder.save(task_of(folder).prepare())
        training = assemble(task_of(folder))
        training.model.train_to(50, training.blueprint.optimizer(1.0), training.callbacks)
        steppers[name] = training.model.train_function
    from app.runtime import tf

    for _ in range(ROUNDS):
        for name, step in steppers.items():
            counts = iter(tf.data.Dataset.from_tensors(tf.constant(TIMED_STEPS, "int64")))
            started = time.perf_counter()
            step(counts)
            seconds[name].append((time.perf_counter() - started) / TIMED_STEPS)
    for name, own in seconds.items():
        print(f"{name}: {1000 * np.median(own):.1f} ms a step")


if __name__ == "__main__":
    parser = job_parser(__doc__, JOBS)
    parser.add_argument("--steps", type=int)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for job in options.jobs:
        time_steps(options) if job == "step" else run_job(job, options)
