import numpy as np
import pytest

from app.diagnostics.statistics import zonal_statistics
from app.geometry import Zone, Zones
from app.models import FieldModel, Network
from app.models.loss_term import CauchyTerm, LossTerm, RobustTerm
from app.models.pinn import PINN, block_count
from app.models.point_set import BalancedPointSet, PointSet
from app.physics.equations import NavierStokes
from app.runtime import keras, tf
from app.samplers.weighted import Importance, VorticityCutoff, ZonalBalance

ZONES = Zones([Zone(name="left", box={"x": (0, 0.25)}), Zone(name="empty", box={"x": (5, 6)})])
POINTS = np.random.default_rng(0).random((2000, 3))
KNOWN = {"known_u": POINTS[:, 0] + 9 * (POINTS[:, 1] < 0.25), "known_v": POINTS[:, 2]}
FLUID = NavierStokes(0.01)


def small_pinn(zonal_interval=0, bulk_set=PointSet):
    networks = [Network("uv", (6,), name="velocity"), Network("p", (5,), name="pressure")]
    terms = [
        LossTerm("bulk", FLUID.misfit, bulk_set(POINTS, ZONES, KNOWN, 400), zonal=True),
        LossTerm("physics", FLUID.residuals, PointSet(POINTS, ZONES, None, 64), 0.1, zonal=True),
    ]
    return PINN(FieldModel("txy", [0, 0, 0], [1, 1, 1], networks), terms, 3, zonal_interval)


def attached(sampler, model):
    sampler.set_model(model)
    sampler.on_train_begin()
    return model.terms[sampler.term].points


def test_the_zonal_gradients_of_a_compiled_step_sum_to_the_whole_gradient():
    model = small_pinn(zonal_interval=2)
    model.train_to(3, keras.optimizers.SGD(0.0))
    assert model.steps_done == 3
    for name, term in model.terms.items():
        batch = model.draw(2)[name]
        with tf.GradientTape() as tape:
            loss = term.mean_loss(batch, model.residuals({name: batch})[name])
        whole = np.concatenate([np.ravel(part) for part in tape.gradient(loss, model.weights_of(name))])
        split = model.zonal[name].read()
        np.testing.assert_allclose(split.proportions @ split.gradients, whole, rtol=1e-3, atol=1e-6)
        np.testing.assert_allclose(split.proportions, np.bincount(batch.zones) / len(batch.zones), atol=1e-6)
        statistics = zonal_statistics(split)
        assert statistics["share"].sum() == pytest.approx(1)
        assert statistics["mu"].sum() >= 1 - 1e-6
        assert [values[1] for values in statistics.values()] == [0] * 5  # the empty zone


def test_a_separate_pressure_network_has_no_bulk_gradient():
    model = small_pinn()
    assert {weight.path.split("/")[-2].split("_")[0] for weight in model.weights_of("bulk")} == {"velocity"}
    assert any("pressure" in weight.path for weight in model.weights_of("physics"))


def test_a_robust_term_finds_its_scale_and_grows_linearly_beyond_it():
    term = RobustTerm("bulk", FLUID.misfit, PointSet(POINTS[:4], ZONES))
    batch = term.points.draw(None)
    for _ in range(700):
        term.observe(batch, tf.constant([[0.001], [0.01], [0.01], [0.1]]))
    assert float(term.scale()) == pytest.approx(0.01, rel=0.01)
    small, large, larger = term.point_losses(tf.constant([[0.001], [10.0], [20.0]])).numpy()
    assert small == pytest.approx(0.01, rel=0.03)
    assert larger / large == pytest.approx(2, rel=0.01)
    assert float(term.floor_for_constraints(1.0)()) > float(term.scale())
    assert float(term.floor_for_constraints(1.0, 3.0, noise=0.011)()) == pytest.approx(0.03, rel=0.01)


def test_a_cauchy_term_pulls_less_on_a_point_the_further_it_is_out():
    term, residuals = (
        CauchyTerm("physics", FLUID.residuals, PointSet(POINTS[:4], ZONES)),
        tf.constant([[0.01], [20.0], [200.0]]),
    )
    with tf.GradientTape() as tape:
        tape.watch(residuals)
        losses = term.point_losses(residuals)
    near, far, further = tape.gradient(losses, residuals).numpy().ravel()
    assert near == pytest.approx(0.02, rel=1e-3)
    assert further / far == pytest.approx(0.1, rel=0.02)


def test_terms_that_share_a_pass_get_their_own_residuals():
    model = small_pinn()
    wall = LossTerm("wall", FLUID.misfit, PointSet(POINTS[:7], ZONES, {k: -v[:7] for k, v in KNOWN.items()}))
    model = PINN(model.predictor, [*model.terms.values(), wall])
    batches = model.draw(1)
    for name, shared in model.residuals(batches).items():
        alone = model.terms[name].residuals(model.predictor, batches[name].points, batches[name].known)
        np.testing.assert_allclose(shared, alone, atol=1e-5)


def test_steps_taken_in_blocks_are_the_same_steps():
    whole, in_blocks = small_pinn(), small_pinn()
    in_blocks.blocks = 4
    for model in (whole, in_blocks):
        model.train_to(5, keras.optimizers.SGD(0.05), stride=2)
        assert model.steps_done == 5
    for a, b in zip(whole.trainable_weights, in_blocks.trainable_weights, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


def test_the_cutoff_keeps_every_strong_point_and_the_stated_fraction_of_the_rest():
    vorticity = 2 * POINTS[:, 1] - 0.5
    model = small_pinn()
    bulk, physics = (attached(VorticityCutoff(term, vorticity, 1.0, 0.05), model) for term in model.terms)
    strong = bulk.in_use()[:, 1] >= 0.75
    assert strong.sum() == (vorticity >= 1).sum()
    assert (~strong).sum() == pytest.approx(0.05 * (vorticity < 1).sum(), abs=1)
    np.testing.assert_array_equal(bulk.in_use(), physics.in_use())
    np.testing.assert_allclose(bulk.in_use(bulk.known)[:, 1], bulk.in_use()[:, 2], rtol=1e-6)


def test_importance_draws_follow_the_weights_and_hide_the_withheld_until_their_release():
    model, source = small_pinn(), POINTS[:4]
    sampler = Importance("bulk", source, source[:, :2], np.array([1, 3, 4, 2]), np.arange(4) == 3, lambda: 10)
    for step, expected in ((0, [250, 750, 1000, 0]), (10, [200, 600, 800, 400])):
        model.step.assign(step)
        drawn = attached(sampler, model).in_use()
        assert [(drawn[:, 0] == t).sum() for t in source[:, 0]] == pytest.approx(expected, abs=1)


def test_zonal_balance_draws_more_from_the_zone_with_the_larger_gradient_and_weighs_it_less():
    model, balance = small_pinn(1, BalancedPointSet), ZonalBalance("bulk", 1)
    balance.set_model(model)
    model.record_zonal(1)
    for _ in range(10):
        balance.resample(None)
    batch = model.draw(2)["bulk"]
    left = batch.zones.numpy() == 0
    assert left.mean() > 0.45
    assert 0.25 < batch.fractions.numpy()[left].sum() < left.mean()


def test_blocks_follow_the_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    counts = []
    for cores in (1, 2, 16):
        monkeypatch.setattr("os.sched_getaffinity", lambda _, cores=cores: set(range(cores)), raising=False)
        counts.append(block_count([1500, 1500, 250], 1500))
    assert counts == ([1, 1, 1] if tf.config.get_visible_devices("GPU") else [10, 5, 1])
