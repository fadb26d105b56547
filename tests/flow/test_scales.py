"""The model's unit length belongs to the flow, and not to the camera."""

import numpy as np
import pytest

from app.data import Observations
from app.flow.scales import active_part, record_length
from app.geometry.space import lattice, points_at
from app.physics.exact import TaylorVortex


def unit_length(radius=0.5, half_view=4.0, spacing=0.05, noise=0.0):
    vortex = TaylorVortex(viscosity=1e-3, radius=radius, speed=0.8, centre=(0.0, 0.0), stream=(1.0, 0.0))
    points = points_at(np.array([0, 0.1]), lattice([np.arange(-half_view, half_view, spacing)] * 2))
    velocity = np.random.default_rng(0).normal(np.column_stack(vortex.fields(*points.T)[:2]), noise)
    return record_length(active_part(Observations(points, velocity), noise), [], noise)


@pytest.mark.parametrize("camera", [{"half_view": 12.0}, {"spacing": 0.025}, {"noise": 0.02}], ids=str)
def test_a_wider_view_a_finer_grid_and_noise_leave_the_length_alone(camera):
    assert unit_length(**camera) == pytest.approx(unit_length(), rel=0.15)


def test_the_length_follows_the_size_of_the_eddies():
    assert unit_length(radius=1.0) == pytest.approx(2 * unit_length(), rel=0.15)
