"""Trains the PDEs of a study in one process, without their reports, and compares their errors.

    python -m benchmarks.samplers STUDY.toml

Errors differ by factors from seed to seed, so the table gives their geometric mean and its standard error
as a factor.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from app.cli import set_up_process
from app.runs.folder import RunFolder
from app.runs.migration import task_of
from app.runs.studies import plan_study
from app.training.settings import RunSettings


def trial(settings: RunSettings) -> tuple[float, float]:
    """The error, and the processor time of the training with its compilation."""
    from app.runtime import computing
    from app.training.assembly import assemble

    with tempfile.TemporaryDirectory() as scratch, computing():
        folder = RunFolder.create(Path(scratch), "", settings.changed(training={"zonal_interval": 0}))
        folder.save(task_of(folder).prepare())
        training, started = assemble(task := task_of(folder)), time.process_time()
        plan = training.blueprint
        training.model.train_to(training.steps, plan.optimizer(1.0), training.callbacks, plan.stride)
        seconds = time.process_time() - started
        accuracy = task.finish(training)[1].metrics["accuracy"]
    return accuracy["relative_l2"], seconds


if __name__ == "__main__":
    set_up_process()
    rows = []
    for run in sorted(plan_study(Path(sys.argv[1]))[1], key=lambda run: run.seed):
        rows.append((run.group, *trial(run.settings)))
        print(run.seed, *rows[-1], file=sys.stderr, flush=True)
    for group, own in pd.DataFrame(rows, columns=["group", "error", "seconds"]).groupby("group", sort=False):
        logs = np.log(own.error)
        mean = f"{np.exp(logs.mean()):.1e} ×/÷ {np.exp(logs.sem()):.2f}"
        spread = f"{own.error.min():.1e} to {own.error.max():.1e}"
        print(f"| {group} | {mean} | {spread} | {own.seconds.median():.0f} s |")
