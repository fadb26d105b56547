"""The pressure correction, on a model whose errors are known."""

import numpy as np
import pytest

from app.data import Observations
from app.flow.flow import Flow
from app.flow.pressure import correct_pressure
from app.flow.settings import FlowSettings
from app.geometry.space import lattice, points_at
from app.models import FieldModel, Network


@pytest.mark.usefixtures("coarse_results")
@pytest.mark.parametrize(("noise", "tolerance"), [(0.0, 0.02), (0.02, 0.25)])
def test_a_faint_sloshing_that_the_model_misses_still_gives_its_pressure(noise, tolerance):
    """The model is a uniform stream, and the vectors swing about it by 1%."""
    points = points_at(np.linspace(0, 2, 33), lattice([np.linspace(-1, 1, 50)] * 2))
    velocity = np.outer(1 + 0.01 * np.cos(2 * np.pi * points[:, 0]), [1, 0])
    data = Observations(points, np.random.default_rng(0).normal(velocity, noise))
    settings = FlowSettings().changed(
        fluid={"viscosity": 1e-3, "density": 2.0}, reference={"length": 1, "velocity": 1}
    )
    stream = Network(("u", "v", "p"), [1], scale=0.0, offset=[1.0, 0.0, 0.0])
    model = FieldModel(("t", "x", "y"), [1.0, 0.0, 0.0], [1.0, 1.0, 1.0], [stream])

    corrected, _ = correct_pressure(model, Flow(settings, data), None)
    t, x, _ = points[::7].T
    true = 2.0 * 0.02 * np.pi * x * np.sin(2 * np.pi * t)
    assert np.linalg.norm(corrected.sample(points[::7])["p"] - true) < tolerance * np.linalg.norm(true)
