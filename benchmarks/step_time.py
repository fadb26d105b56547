"""One step of the `paper` recipe, beside DeepXDE's on each back end.

python -m benchmarks.step_time VELOCITY.npz [PYTHON_WITH_DEEPXDE]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from app.cli import set_up_process
from app.flow.cases import case_request
from app.runs.folder import RunFolder
from app.runs.migration import task_of
from app.runtime import computing, keras
from app.training.assembly import assemble

# Back end, mode of differentiation, and whether it gets the compiler option that we use.
FASTEST = [("tensorflow", "reverse", True), ("tensorflow", "reverse", False), ("jax", "forward", False)]
OTHERS = [("pytorch", "reverse", False)]
ROUNDS = 3  # taken in turn, since a shared machine's speed drifts
STEPS, STRIDE = 400, 50


@computing()
def our_step(velocity: Path, recipe: str = "paper") -> float:
    """Milliseconds through `fit`, drawing new batches."""
    changes = {"training": {"recipe": recipe, "steps": STEPS, "zonal_interval": 0}}
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder.create(Path(scratch), "", case_request(2, velocity, None, None, changes))
        folder.save(task_of(folder).prepare())
        training = assemble(task_of(folder))
    times: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: times.append(time.perf_counter())
    )
    training.model.train_to(STEPS, training.blueprint.optimizer(1.0), [clock], STRIDE)
    return 1000 * float(np.median(np.diff(times))) / STRIDE


def rival_step(python: str, backend: str, mode: str, tuned: bool) -> float:
    command: list[str | Path] = [python, Path(__file__).with_name("deepxde_foil.py"), "step", mode]
    environment = os.environ | {"DDE_BACKEND": backend} | ({} if tuned else {"XLA_FLAGS": ""})
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        print(f"DeepXDE with {backend} failed: {done.stderr.splitlines()[-1]}")
        return np.nan
    return float(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    set_up_process()
    ours, theirs = [], defaultdict(list)
    for turn in range(ROUNDS):
        ours.append(our_step(Path(sys.argv[1])))
        for rival in (FASTEST + OTHERS * (turn == 0)) if sys.argv[2:] else ():
            theirs[rival].append(rival_step(sys.argv[2], *rival))
    print(f"Wakelens: {np.round(ours, 1)} ms")
    for (backend, mode, tuned), times in theirs.items():
        name = f"DeepXDE, {backend}, {mode} mode{', our compiler option' * tuned}"
        print(f"{name}: {np.round(times, 1)} ms, {np.median(times) / np.median(ours):.1f} times ours")
