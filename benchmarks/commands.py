"""Times every command on a small input and on one ten times as large, which it makes itself.

python -m benchmarks.commands
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.csv
import tomli_w

from .measure import Cost, measure

CYLINDER = {"shape": "circle", "diameter": 1.0, "heave": {"amplitude": 0.2, "frequency": 0.2}}
WINDOW = {"x": [-1.5, 4.5], "y": [-2.0, 2.0]}


def toml_file(path: Path, **tables) -> Path:
    path.write_text(tomli_w.dumps(tables))
    return path


def flow_commands(home: Path, size: int) -> Iterator[tuple[str, Cost]]:
    """`size` multiplies the solver's cells times steps, the vectors, and the points to predict."""
    simulation = {"stream": [1, 0], "spin_up": 5, "duration": 5, "frames": 31, "window": WINDOW}
    simulation |= {"resolution": 20 * size ** (1 / 3), "grid": [round(n * size**0.5) for n in (120, 80)]}
    config = toml_file(home / "flow.toml", fluid={"viscosity": 0.01}, body=[CYLINDER], simulation=simulation)
    data, run = (home / "flow" / "velocity.npz", "--config", config), home / "run"
    yield "simulate", measure("simulate", "--config", config, "--out", home / "flow")
    yield "inspect", measure("inspect", *data)
    yield "reconstruct, 500 steps", measure("reconstruct", *data, "--steps", 500, "--out", run)
    for name, *options in (["report"], ["diagnose"], ["export", "--format", "onnx"]):
        yield name, measure(name, run, *options)
    (run / "report.html").unlink()
    yield "resume, from the trained model", measure("resume", run)
    ranges = np.transpose([(0, 5), WINDOW["x"], WINDOW["y"]])
    columns = np.random.default_rng(0).uniform(*ranges, (size * 10**6, 3)).T
    pyarrow.csv.write_csv(pyarrow.table(list(columns.copy()), names=list("txy")), home / "points.csv")
    yield "predict", measure("predict", run, home / "points.csv", "--out", home / "predicted.csv")


def problem_commands(home: Path, size: int) -> Iterator[tuple[str, Cost]]:
    """`size` multiplies the collocation points, and the runs of the study."""
    config = toml_file(home / "solve.toml", training={"steps": 20, "grid": [40, 25 * size]})
    yield "solve, 20 steps", measure("solve", "burgers", "--config", config, "--out", home / "solved")
    base = {"command": "solve", "problem": "diffusion", "training": {"steps": 5, "grid": [20, 20]}}
    study = toml_file(home / "study.toml", title="Seeds", seeds=list(range(size)), base=base)
    yield "study", measure("study", study, "--out", home / "study")


if __name__ == "__main__":
    for commands in (flow_commands, problem_commands):
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as ten:
            for (name, small), (_, large) in zip(
                commands(Path(one), 1), commands(Path(ten), 10), strict=True
            ):
                print(f"{name}: {small}; ten times as large: {large}", flush=True)
