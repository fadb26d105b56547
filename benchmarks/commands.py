"""Times every command on a small input and on one ten times as large, which it makes itself.

python -m benchmarks.commands [--beside CHECKOUT] [--only flow|pde] [--sizes N...] [--rounds N]

With `--beside`, another checkout runs each command too, under the same Python. The two take turns command
by command, since a shared machine's speed drifts. Each works on the files that it made itself.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow.csv
import tomli_w

from .measure import MAIN, Cost, measure

CYLINDER = {"shape": "circle", "diameter": 1.0, "heave": {"amplitude": 0.2, "frequency": 0.2}}
WINDOW = {"x": [-1.5, 4.5], "y": [-2.0, 2.0]}

Commands = Iterator[tuple[str, list[object]]]
"""Gives the name and the arguments of each command, once the one before it has run."""


def toml_file(path: Path, **tables: Any) -> Path:
    path.write_text(tomli_w.dumps(tables))
    return path


def flow_commands(home: Path, size: float) -> Commands:
    """`size` multiplies the solver's cells times steps, the vectors, and the points to predict."""
    simulation = {"stream": [1, 0], "spin_up": 5, "duration": 5, "frames": 31, "window": WINDOW}
    simulation |= {"resolution": 20 * size ** (1 / 3), "grid": [round(n * size**0.5) for n in (120, 80)]}
    config = toml_file(home / "flow.toml", fluid={"viscosity": 0.01}, body=[CYLINDER], simulation=simulation)
    data, run = (home / "flow" / "velocity.npz", "--config", config), home / "run"
    yield "simulate", ["simulate", "--config", config, "--out", home / "flow"]
    yield "inspect", ["inspect", *data]
    yield "reconstruct, 500 steps", ["reconstruct", *data, "--steps", 500, "--out", run]
    yield "report", ["report", run]
    yield "diagnose", ["diagnose", run]
    yield "export", ["export", run, "--format", "onnx"]
    (run / "report.html").unlink()
    yield "resume, from the trained model", ["resume", run]
    low, high = np.transpose([(0, 5), WINDOW["x"], WINDOW["y"]])
    columns = np.random.default_rng(0).uniform(low, high, (round(size * 10**6), 3)).T
    pyarrow.csv.write_csv(pyarrow.table(list(columns.copy()), names=list("txy")), home / "points.csv")
    yield "predict", ["predict", run, home / "points.csv", "--out", home / "predicted.csv"]


def problem_commands(home: Path, size: float) -> Commands:
    """`size` multiplies the collocation points, and the runs of the study."""
    yield "--help", ["--help"]
    config = toml_file(home / "solve.toml", training={"steps": 20, "grid": [40, round(25 * size)]})
    yield "solve, 20 steps", ["solve", "burgers", "--config", config, "--out", home / "solved"]
    base = {"command": "solve", "problem": "diffusion", "training": {"steps": 5, "grid": [20, 20]}}
    study = toml_file(home / "study.toml", title="Seeds", seeds=list(range(round(size) or 1)), base=base)
    yield "study", ["study", study, "--out", home / "study"]


GROUPS = {"flow": flow_commands, "pde": problem_commands}


def time_commands(
    commands: Callable[[Path, float], Commands], size: float, mains: Sequence[Path], rounds: int
) -> Iterator[tuple[str, list[Cost]]]:
    """Gives each command's median cost in each checkout, as its last round ends."""
    costs: dict[tuple[str, int], list[Cost]] = defaultdict(list)
    for turn in range(rounds):
        with tempfile.TemporaryDirectory() as scratch:
            homes = [Path(tempfile.mkdtemp(dir=scratch)) for _ in mains]
            for steps in zip(*(commands(home, size) for home in homes), strict=True):
                for index, (name, arguments) in enumerate(steps):
                    costs[name, index].append(measure(*arguments, main=mains[index]))
                if turn == rounds - 1:
                    yield name, [median_cost(costs[name, index]) for index in range(len(mains))]


def median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(median(cost.seconds for cost in costs), median(cost.gigabytes for cost in costs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="a folder with another main.py")
    parser.add_argument("--only", choices=GROUPS)
    parser.add_argument("--sizes", type=float, nargs="+", default=[1, 10], metavar="N")
    parser.add_argument("--rounds", type=int, default=1, help="how many to take the median of")
    options = parser.parse_args()
    mains = [MAIN, options.beside / "main.py"] if options.beside else [MAIN]
    if not mains[-1].is_file():
        parser.error(f"{mains[-1]}: no such file")
    for size in options.sizes:
        for group in [options.only] if options.only else GROUPS:
            for name, (own, *others) in time_commands(GROUPS[group], size, mains, options.rounds):
                beside = (f"; beside it {cost}; ratio {own.seconds / cost.seconds:.2f}" for cost in others)
                print(f"{name}, size {size:g}: {own}{''.join(beside)}", flush=True)


if __name__ == "__main__":
    main()
