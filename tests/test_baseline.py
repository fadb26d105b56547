"""The rival that the benchmarks publish must be as good as it can be."""

import numpy as np

from benchmarks.pressure_poisson import best_error
from tests.support import VORTEX, write_flow


def test_the_poisson_baseline_finds_an_exact_pressure_whatever_its_zero(tmp_path):
    def fields(t, x, y):
        u, v, p = VORTEX.fields(t, x, y)
        return u, v, p + 5 * (1 + t)

    axes = np.linspace(0, 0.2, 5), np.linspace(-2, 1, 61), np.linspace(-1.5, 1.5, 61)
    velocity, _, config, _, truth = write_flow(tmp_path, *axes, fields, {"fluid": {"viscosity": 0.01}})
    assert best_error(velocity, truth, config)[0] < 1
