"""The pressure correction, on a model whose errors are known."""

import numpy as np
import pytest

from app.data import Observations
from app.flow import helmholtz
from app.flow.flow import Flow
from app.flow.misfit import Misfit, finest_axes
from app.flow.pressure import correct_pressure
from app.flow.settings import FlowSettings
from app.geometry.space import lattice, points_at
from app.models import FieldModel, Network
from app.runs.export import load_keras, write_keras

pytestmark = pytest.mark.usefixtures("coarse_results")

POINTS = points_at(np.linspace(0, 2, 33), lattice([np.linspace(-1, 1, 50)] * 2))
SETTINGS = FlowSettings().changed(
    fluid={"viscosity": 1e-6, "density": 2.0}, reference={"length": 1, "velocity": 1}
)


def uniform_stream(speed=1.0):
    stream = Network(("u", "v", "p"), [1], scale=0.0, offset=[speed, 0.0, 0.0])
    return FieldModel(("t", "x", "y"), [1.0, 0.0, 0.0], [1.0, 1.0, 1.0], [stream])


def flow_of(velocity, noise=0.0):
    return Flow(SETTINGS, Observations(POINTS, np.random.default_rng(0).normal(velocity, noise)))


def relative_error(found, true):
    return np.linalg.norm(found - true) / np.linalg.norm(true)


@pytest.mark.parametrize(("noise", "tolerance"), [(0.0, 0.03), (0.02, 0.25)])
def test_a_faint_sloshing_that_the_model_misses_still_gives_its_pressure(noise, tolerance):
    """The model is a uniform stream, and the vectors swing about it by 1%.

    At 16 frames to a period, central differences fall short by 2.6%.
    """
    velocity = np.outer(1 + 0.01 * np.cos(2 * np.pi * POINTS[:, 0]), [1, 0])
    corrected, _ = correct_pressure(uniform_stream(), flow_of(velocity, noise), None)
    t, x, _ = POINTS[::7].T
    true = 2.0 * 0.02 * np.pi * x * np.sin(2 * np.pi * t)
    assert relative_error(corrected.sample(POINTS[::7])["p"], true) < tolerance


def test_noise_that_a_fast_stream_carries_through_the_view_makes_no_pressure():
    """Unfiltered, the noise in the rows at the edges alone would make a pressure of about 0.1."""
    flow = flow_of(np.tile([8.0, 0], (len(POINTS), 1)), noise=0.02)
    corrected, _ = correct_pressure(uniform_stream(8.0), flow, None)
    assert corrected.sample(POINTS[::7])["p"].std() < 0.025


def eddies(t, x, y, k=3 * np.pi):
    """The cells of Taylor and Green, carried by a unit stream."""
    a, b = k * (x - t), k * y
    pressure = 2.0 * 0.3**2 / 4 * (np.cos(2 * a) + np.cos(2 * b))
    return 1 + 0.3 * np.sin(a) * np.cos(b), -0.3 * np.cos(a) * np.sin(b), pressure


def test_eddies_that_the_network_misses_come_back_with_their_pressure_and_are_saved(tmp_path):
    flow = flow_of(np.column_stack(eddies(*POINTS.T)[:2]))
    corrected, _ = correct_pressure(uniform_stream(), flow, None)
    between_frames = points_at(1.03, np.random.default_rng(0).uniform(-0.7, 0.7, (900, 2)))
    found, (_, v, p) = corrected.sample(between_frames), eddies(*between_frames.T)
    assert relative_error(found["v"], v) < 0.01
    assert relative_error(found["p"] - found["p"].mean(), p - p.mean()) < 0.1
    write_keras(corrected, tmp_path / "model.keras")
    again = load_keras(tmp_path / "model.keras", "").sample(between_frames)
    np.testing.assert_allclose(again["p"], found["p"], atol=1e-6)


@pytest.mark.parametrize("has_eddies", [False, True])
def test_noise_stays_out_of_the_detail(has_eddies):
    velocity = np.column_stack(eddies(*POINTS.T)[:2]) if has_eddies else np.tile([1.0, 0], (len(POINTS), 1))
    flow = flow_of(velocity, noise=0.03)
    detail = Misfit.of(flow, uniform_stream(), finest_axes(flow)).detail(flow)
    if has_eddies:
        assert np.std(detail.reshape(-1, 2) - (velocity - [1, 0])) < 0.02
    else:
        assert detail is None


def test_a_gradient_is_integrated_and_only_it_counts_as_divergent():
    x, y = np.meshgrid(np.pi * (np.arange(40) + 0.5) / 40, np.pi * (np.arange(24) + 0.5) / 24)
    steps = np.pi / np.array([40, 24])

    def field(along_x, along_y):
        return np.stack([along_x, along_y], axis=-1)[None]

    gradient = field(-3 * np.sin(3 * x) * np.cos(2 * y), -2 * np.cos(3 * x) * np.sin(2 * y))
    potential = helmholtz.from_cosine_waves(helmholtz.potential_waves(gradient, steps))
    np.testing.assert_allclose(potential[0], np.cos(3 * x) * np.cos(2 * y), atol=1e-5)

    source = field(3 * np.cos(3 * x) * np.sin(2 * y), 2 * np.sin(3 * x) * np.cos(2 * y))
    swirl = field(2 * np.cos(3 * x) * np.sin(2 * y), -3 * np.sin(3 * x) * np.cos(2 * y))
    found = helmholtz.from_divergent_waves(helmholtz.divergent_waves(source + swirl, steps), steps)
    np.testing.assert_allclose(found, source, atol=1e-5)
