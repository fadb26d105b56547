"""DeepXDE's error on the foil after a given time, measured as `--truth` measures ours.

python -m benchmarks.deepxde_error FOIL_FOLDER PYTHON_WITH_DEEPXDE SECONDS [WIDTH DEPTH RATE WEIGHT]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from app.diagnostics.accuracy import snapshot_errors

if __name__ == "__main__":
    folder, python, seconds, *settings = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "fields.npz")
        command: list[str | Path] = [
            python,
            Path(__file__).with_name("deepxde_foil.py"),
            "train",
            folder,
            seconds,
            out,
            *settings,
        ]
        subprocess.run(
            command, env=os.environ | {"DDE_BACKEND": "jax"}, check=True, stdout=subprocess.DEVNULL
        )
        found, truth = np.load(out), np.load(Path(folder, "truth.npz"))
        errors = snapshot_errors(truth["t"], found, {name: truth[name] for name in "uvp"}, floating=["p"])
        print(f"{settings}: {found['steps']} steps, arRMSE {errors['arRMSE']:.2f}%, {errors['rRMSE']}")
