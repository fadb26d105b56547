"""The problems that `benchmarks.pde` and its rival solve. As a program, it solves one with the defaults.

python -m benchmarks.pde_jobs JOB SEED OUT
"""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from app.pde.problem import Problem
from app.pde.problems import PROBLEMS, Burgers, Schrodinger
from app.pde.reference import reference_solution

MEASURED = 2000
VISCOSITY = Burgers().viscosity


def viscosity_from_data(noise: float = 0.0) -> Problem:
    """Burgers' equation with scattered values and no conditions. The first guess is three times too large."""
    known, rng = Burgers().problem(), np.random.default_rng(0)
    solution = reference_solution(known, 201, 401).fields["u"].ravel()
    rows = rng.choice(len(solution), MEASURED, replace=False)
    t, x = known.grid(201, 401)[rows].T
    return replace(
        known,
        equation=lambda f: f.u_t + f.u * f.u_x - f.viscosity * f.u_xx,
        conditions=(),
        unknowns={"viscosity": 0.01},
        data={"t": t, "x": x, "u": solution[rows] + noise * solution.std() * rng.normal(size=MEASURED)},
    )


JOBS: dict[str, Callable[[], Problem]] = {name: table().problem for name, table in PROBLEMS.items()} | {
    "thin-shock": Burgers(viscosity=0.001).problem,
    "schrodinger-wide": Schrodinger(half_length=10).problem,
    "viscosity": viscosity_from_data,
    "viscosity-noisy": lambda: viscosity_from_data(0.01),
}


if __name__ == "__main__":
    from app import solve

    solve(JOBS[sys.argv[1]](), sys.argv[3], seed=int(sys.argv[2]))
