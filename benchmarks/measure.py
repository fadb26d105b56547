"""Runs the program as a user does, and measures the whole command."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

MAIN = Path(__file__).resolve().parents[1] / "main.py"


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of all its processes together

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def measure(*arguments: object, main: Path = MAIN) -> Cost:
    """Runs the `main.py` of this checkout, or that of another."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, main, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(
                peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
            )
        time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    return Cost(time.perf_counter() - started, peak / 1e9)


def metrics_of(run: Path) -> dict[str, Any]:
    return json.loads((run / "metrics.json").read_text())


def job_parser(description: str | None, jobs: Sequence[str]) -> argparse.ArgumentParser:
    """The options that every benchmark of whole runs has."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("jobs", nargs="+", choices=jobs, metavar="JOB", help=", ".join(jobs))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    return parser
