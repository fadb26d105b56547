"""A travelling front of the Nagumo equation: python examples/custom_pde.py [RUN_FOLDER]"""

import sys

import numpy as np
from wakelens import Condition, Problem, Zone, solve

THRESHOLD = 0.25


def front(t: np.ndarray, x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(x / np.sqrt(2) - (0.5 - THRESHOLD) * t))


problem = Problem(
    name="nagumo",
    t=(0, 20),
    x=(-5, 15),
    equation=lambda f: f.u_t - f.u_xx - f.u * (1 - f.u) * (f.u - THRESHOLD),
    conditions=[
        Condition("initial", "u", front),
        Condition("left", "u", front),
        Condition("right", "u", front),
    ],
    zones=[Zone(name="start", box={"t": (0, 5)}), Zone(name="later")],
)

if __name__ == "__main__":
    run = solve(problem, out=sys.argv[1] if len(sys.argv) > 1 else None, resume=True)
    print(run)
    print(f"Relative L2 error: {run.metrics['accuracy']['relative_l2']:.1e}")
