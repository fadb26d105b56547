"""What the zonal diagnostics add to a finished flow run, on the cores that it ran on.

python -m benchmarks.zonal_cost RUN SECONDS_OF_THE_RUN
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from app.compiler import tune_compiler
from app.runs.assembly import assemble_flow
from app.runs.flow import Flow

from app.diagnostics.event_log import EventLog
from app.diagnostics.monitor import Monitor
from app.runs.folder import RunFolder

STRIDE, ROUNDS = 5, 3


def seconds(flow: Flow, splits: int, interval: int) -> float:
    """Of the run's splits with few steps between them, since the noise of many would hide them."""
    short = flow.settings.changed(training={"zonal_interval": interval, "hold_out": False})
    training = assemble_flow(Flow(short, flow.observations))
    with tempfile.TemporaryDirectory() as scratch:
        monitor = Monitor(EventLog(scratch), STRIDE, STRIDE * splits)
        started = time.perf_counter()
        training.model.train_to(STRIDE * splits, training.make_optimizer(1.0), [monitor], STRIDE)
        return time.perf_counter() - started


if __name__ == "__main__":
    tune_compiler()
    flow = Flow.of(RunFolder(Path(sys.argv[1])))
    splits = flow.settings.training.steps // flow.settings.training.zonal_interval
    added = np.median([seconds(flow, splits, STRIDE) - seconds(flow, splits, 0) for _ in range(ROUNDS)])
    print(f"{splits} splits, compiled and logged: {added:.1f} s, {added / float(sys.argv[2]):.1%} of the run")
