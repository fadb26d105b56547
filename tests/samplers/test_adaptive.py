"""The contract that every adaptive sampler keeps, and what sets each apart."""

import numpy as np
import pytest

from app.errors import InputError
from app.geometry import Zones
from app.models.loss_term import LossTerm
from app.models.network import Network
from app.models.pinn import PINN
from app.models.point_set import PointSet
from app.models.predictor import FieldModel
from app.runtime import keras
from app.samplers.catalogue import CLASSES, make_sampler
from app.samplers.domain import Domain
from app.samplers.settings import SAMPLERS, SamplerSettings


def outside_moving_disc(points):
    t, x, y = points.T
    return np.hypot(x, y - 0.4 * np.sin(t / 100)) > 0.4


FLOW = Domain([0, -1, -1], [600, 2, 1], outside_moving_disc)
SQUARE = Domain([0, 0], [6000, 1])
GRID = np.stack(np.meshgrid(np.linspace(0, 6000, 21), np.linspace(0, 1, 21), indexing="ij"), -1).reshape(
    -1, 2
)


def build(residual, domain=SQUARE, reference=GRID, batch_size=None, seed=0, steps=6, **table):
    settings = SamplerSettings(**{"period": 2, "added": 60, "candidates": 3000, **table})
    names = "txyz"[: reference.shape[1]]
    spare = settings.spare_rows(steps)
    points = PointSet(reference, Zones([], names), None, batch_size, spare, settings.adaptive)
    predictor = FieldModel(names, domain.low, domain.extent, [Network("u", [])])
    model = PINN(predictor, [LossTerm("physics", residual, points)])
    model.compiles_whole_step = False
    sampler = make_sampler(settings, "physics", domain, len(reference), seed)
    sampler.set_model(model)
    return model, sampler


def one_event(sampler, profile):
    """Resample as after a step whose residual was `profile` of x, and give the added points."""
    if sampler.settings.adaptive:
        sampler.points.residuals.assign(np.abs(profile(sampler.points.points.numpy()[:, 1])))
    sampler.resample(np.random.default_rng(0))
    return sampler.points.in_use()[sampler.reference_count :]


def test_every_name_has_a_class():
    assert tuple(CLASSES) == SAMPLERS


@pytest.mark.parametrize("name", SAMPLERS)
def test_training_keeps_the_contract(name):
    reference, traces = FLOW.draw(200, np.random.default_rng(0)), []

    def residual(f):
        traces.append(f)
        return f.u - f.x

    def run(steps, seed=0, saved=None):
        model, sampler = build(residual, FLOW, reference, 64, seed, name=name)
        if saved is not None:
            model.set_weights(saved)
        seen = {}

        def note(batch, logs):
            seen[model.steps_done] = (len(traces), [np.copy(weight) for weight in model.get_weights()[:size]])

        size = len(model.weights)
        watcher = keras.callbacks.LambdaCallback(on_train_batch_end=note)
        model.train_to(steps, keras.optimizers.SGD(0.1), [sampler, watcher])
        return sampler, seen

    whole, seen = run(6)
    points = whole.points.in_use()
    assert len(points) == 200 + {"fixed": 0, "rar-d": 120}.get(name, 60)
    assert FLOW.contains(points).all()
    np.testing.assert_array_equal(points[:200], reference)
    if name == "fixed":
        return
    assert seen[6][0] == seen[4][0], "the second event traced a function again"

    resumed, _ = run(6, saved=seen[4][1])
    np.testing.assert_array_equal(resumed.points.in_use(), points)
    np.testing.assert_array_equal(resumed.repetitions(), whole.repetitions())

    resumed.seed = 1
    resumed.model.set_weights(seen[4][1])
    resumed.on_train_batch_begin(0)
    assert not np.array_equal(resumed.points.in_use(), points)


@pytest.mark.parametrize("name", SAMPLERS[1:])
def test_useless_residuals_give_spread_points_in_four_dimensions(name):
    domain = Domain([0, -1, 0, 5], [1, 1, 1e-3, 6])
    model, sampler = build(
        lambda f: f.u, domain, domain.draw(100, np.random.default_rng(0)), name=name, steps=8
    )
    for value in (0.0, np.nan, np.inf):
        model.residual_norms = lambda _, points, value=value: np.full(len(points), value)
        added = one_event(sampler, lambda x, value=value: np.full(len(x), value))[-60:]
        assert domain.contains(added).all()
        assert (np.ptp(added, axis=0) > 0.7 * domain.extent).all()


@pytest.mark.parametrize(
    ("name", "mean"),
    # The residual is x: densities x² and x / mean + 1, and the top twentieth of the candidates.
    [("asm1", 0.768), ("asm3", 0.765), ("rar-d", 3 / 4), ("rad", 7 / 12), ("asm2", 0.975)],
)
def test_points_follow_the_residual(name, mean):
    _, sampler = build(lambda f: f.x + 0 * f.u, name=name, added=2000, candidates=40_000)
    assert one_event(sampler, lambda x: x)[:, 1].mean() == pytest.approx(mean, abs=0.02)


def test_rad_redraws_a_whole_batch_set():
    _, sampler = build(lambda f: f.u, name="rad")
    one_event(sampler, lambda x: x)
    assert len(np.unique(sampler.points.in_use()[:, 1])) == len(GRID) + 60


@pytest.mark.parametrize("refinement", [2, 3, 4, 8])
def test_refinement_stays_within_a_cell_and_evaluates_nothing(refinement):
    model, sampler = build(lambda f: f.u, name="asm3", refinement=refinement, added=150)
    model.residual_norms = None
    added = one_event(sampler, lambda x: np.where(np.isclose(x, 0.5), 1.0, np.nan))
    assert len(np.unique(added, axis=0)) == 150
    assert 0.045 < np.abs(added[:, 1] - 0.5).max() <= 0.05
    assert sampler.repetitions().sum() == np.ceil(150 / (refinement - 1))
    assert np.allclose(GRID[sampler.repetitions() > 0, 1], 0.5)


def test_constant_coefficients_are_reflected_at_the_boundary():
    _, sampler = build(lambda f: f.u, name="asm3", refinement=3, coefficients=[[0, 0.5], [0, -0.2]])
    added = one_event(sampler, lambda x: x == 1)
    np.testing.assert_allclose(added[:, 1], [0.975, 0.99] * 30)
    assert np.isin(added[:, 0], GRID[:, 0]).all()


def test_accumulating_stops_when_the_buffer_is_full():
    _, sampler = build(lambda f: f.u, name="asm1", accumulate=True)
    first, second, third = (one_event(sampler, lambda x: x) for _ in range(3))
    assert (len(first), len(second), sampler.repetitions().sum()) == (60, 120, 120)
    np.testing.assert_array_equal(third, second)


def test_wrong_settings_name_the_cause():
    with pytest.raises(InputError, match="fixed, asm1, asm2, asm3, rad, rar-d"):
        SamplerSettings.parse({"name": "asm4"}, "")
    with pytest.raises(InputError, match=r"needs 2 row\(s\) of 2"):
        build(lambda f: f.u, name="asm3", refinement=3, coefficients=[[0.5, 0.5]])
    with pytest.raises(InputError, match="allowed part"):
        Domain([0], [1], lambda points: points[:, 0] > 2).draw(5, np.random.default_rng(0))


def test_draws_by_slope_keep_to_a_front_whose_residual_is_nothing():
    model, sampler = build(lambda f: 0 * f.u, name="rad-slope", candidates=20_000)
    network = Network("u", [1], "tanh")
    model.predictor = FieldModel("tx", [0, 0.5], [6000, 1], [network])
    network.set_weights([np.array([[0], [200]]), np.zeros(1), np.ones((1, 1)), np.zeros(1)])
    sampler.resample(np.random.default_rng(0))
    points = sampler.points.in_use()
    assert len(np.unique(points, axis=0)) == len(GRID) + 60
    assert np.mean(np.abs(points[:, 1] - 0.5) < 0.02) == pytest.approx(0.3 + 0.7 * 0.03, abs=0.02)
