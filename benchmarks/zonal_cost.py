"""What the zonal diagnostics add to a finished flow run, on the cores that it ran on.

python -m benchmarks.zonal_cost RUN
"""

import sys
import tempfile
import time

import numpy as np

from app.cli import set_up_process
from app.diagnostics.event_log import EventLog
from app.diagnostics.monitor import Monitor
from app.flow.task import FlowTask
from app.runs.migration import open_folder, task_of
from app.runtime import computing
from app.training.assembly import assemble
from app.training.task import Task

STRIDE, ROUNDS = 5, 3


@computing()
def seconds(task: Task, splits: int, interval: int) -> float:
    """Times the run's splits with few steps between them, since the noise of many would hide them."""
    short = task.settings.changed(training={"zonal_interval": interval, "hold_out": False})
    training = assemble(FlowTask(short, task.store))
    with tempfile.TemporaryDirectory() as scratch:
        monitor = Monitor(EventLog(scratch), STRIDE, STRIDE * splits)
        started = time.perf_counter()
        training.model.train_to(STRIDE * splits, training.blueprint.optimizer(1.0), [monitor], STRIDE)
        return time.perf_counter() - started


if __name__ == "__main__":
    set_up_process()
    task = task_of(open_folder(sys.argv[1]))
    splits = task.settings.training.steps // task.settings.training.zonal_interval
    added = np.median([seconds(task, splits, STRIDE) - seconds(task, splits, 0) for _ in range(ROUNDS)])
    share = added / task.store.read_metrics()["training"]["seconds"]
    print(f"{splits} splits, compiled and logged: {added:.1f} s, {share:.1%} of the training")
