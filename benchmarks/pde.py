"""Accuracy and wall time of a whole script that calls `solve` with its defaults.

    python -m benchmarks.pde JOB... [--seeds N] [--deepxde PYTHON_WITH_DEEPXDE]

DeepXDE is then given as long as that script took. For a job with an unknown, the error is the unknown's.
"""

import os
import subprocess
import sys
import time

from benchmarks.measure import job_parser, metrics_of
from benchmarks.pde_jobs import JOBS, VISCOSITY


def rival_error(python: str, job: str, seconds: float) -> str:
    command = [python, "-m", "benchmarks.deepxde_pde", job, str(seconds)]
    environment = os.environ | {"DDE_BACKEND": "tensorflow"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    *_, effort, error = done.stdout.splitlines()
    return f"{float(error):.1e} ({effort})"


def main() -> None:
    parser = job_parser(__doc__, list(JOBS))
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds, from 0")
    parser.add_argument("--deepxde", metavar="PYTHON")
    arguments = parser.parse_args()
    print("| Job | Seed | Steps | Relative error | Time | DeepXDE |\n" + "|---" * 6 + "|")
    for job in arguments.jobs:
        for seed in range(arguments.seeds):
            out, started = arguments.out / f"{job}-{seed}", time.perf_counter()
            subprocess.run([sys.executable, "-m", "benchmarks.pde_jobs", job, str(seed), out], check=True)
            seconds, metrics = time.perf_counter() - started, metrics_of(out)
            if "unknowns" in metrics:
                error = abs(metrics["unknowns"]["viscosity"] / VISCOSITY - 1)
            else:
                error = metrics["accuracy"]["relative_l2"]
            rival = rival_error(arguments.deepxde, job, seconds) if arguments.deepxde and not seed else ""
            steps = metrics["training"]["steps"]
            print(f"| `{job}` | {seed} | {steps} | {error:.1e} | {seconds:.0f} s | {rival} |", flush=True)


if __name__ == "__main__":
    main()
