"""Zonal statistics over a training, and the mean gradient apart from its noise, against closed forms."""

import json

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import app
from app.diagnostics.event_log import EventLog
from app.diagnostics.noise import moments, with_noise
from app.diagnostics.stages import over_training
from app.geometry import Zone, Zones
from app.models import FieldModel, Network
from app.models.loss_term import LossTerm
from app.models.pinn import PINN
from app.models.point_set import PointSet
from app.report import sentences
from app.runs.folder import RunFolder
from app.runs.migration import open_folder, staged_metrics
from app.runs.pipeline import averaged
from app.runtime import keras
from app.training.assembly import Training
from app.training.task import Blueprint, Term
from app.training.trainer import train
from tests.support import ROOT

HALVES = np.array([0.5, 0.5])
ZONES = {"zones": {"steady": {}, "noisy": {}}}


def batch(rng, mean=1.0):
    """The zones' parts of the gradient are (mean, 0) exactly, and noise with a variance of 8."""
    return HALVES, np.zeros(2), 2 * np.array([[mean, 0], 2 * rng.normal(size=2)])


def test_the_moments_of_two_batches_are_unbiased():
    rng = np.random.default_rng(0)
    mean, noise, product = np.mean([moments([batch(rng), batch(rng)]) for _ in range(4000)], axis=(0, 1))
    assert mean == pytest.approx([1, 0, 1], abs=0.25)
    assert noise == pytest.approx([0, 8, 8], abs=0.3)
    assert product == pytest.approx([1, 0, 1], abs=0.25)


def test_a_mean_that_is_lost_in_the_noise_is_not_shared_out_and_one_batch_tells_nothing():
    rng = np.random.default_rng(0)
    lost = with_noise(ZONES, moments([batch(rng, mean=0) for _ in range(16)]))
    assert lost["zones"]["noisy"]["mean_share"] is None and lost["noise"] > 0.9
    single = with_noise(ZONES, moments([batch(rng)]))
    assert single["noise"] is None and set(single["zones"]["steady"].values()) == {None}


def test_equal_batches_have_no_noise_to_the_last_digit():
    split = np.array([0.3, 0.7]), np.zeros(2), np.random.default_rng(0).normal(size=(2, 50))
    assert with_noise(ZONES, moments([split] * 16))["noise"] == 0


def test_the_driver_is_that_of_the_whole_training_though_the_gradients_shrink(tmp_path):
    """Zone a supplies three quarters for two stages, and a quarter in the last."""
    log, history = EventLog(tmp_path), []
    for step in range(1, 7):
        gradients = np.array([[3.0], [1.0]] if step <= 4 else [[1.0], [3.0]]) * 0.1**step
        split = HALVES, np.zeros(2), gradients
        row = log.zonal(step, "bulk", split, [split, split], "ab", {"net_first": slice(0, 1)})
        history.append({"step": step, **row})
    stages = over_training(history, ["bulk", "never_split"], 6)
    rows = [summary["zones"]["a"] for summary in stages["bulk"].values()]
    assert list(stages) == ["bulk"] and list(stages["bulk"]) == ["overall", "early", "middle", "late"]
    for name in ("share", "mean_share"):
        assert [row[name] for row in rows] == pytest.approx([7 / 12, 0.75, 0.75, 0.25])
    assert stages["bulk"]["middle"]["mean_magnitude"]["net_first"]["all"] == pytest.approx(1.1e-3)

    end = {"zonal": {"bulk": stages["bulk"]["late"]["zones"]}, "gradients": {"bulk": {}}}
    (sentence,) = sentences.drivers(end | {"zonal_training": stages}, {})
    assert "training, a drives the bulk loss" in sentence and "4 of 6 splits, and b in 2" in sentence
    assert next(sentences.drivers(end, {})).startswith("At the end of training")


def test_a_training_finds_the_known_mean_and_noise_of_a_linear_model(tmp_path):
    """The model u = a t + b x + c stays at zero, where a point's gradient is -2 target (t, x, 1).

    The left zone's targets are 1, and the right zone's are ±8, so only the left has a mean gradient.
    """
    points, targets = np.array([[0, -1.0], [0, -1], [0, 1], [0, 1]]), np.array([1.0, 1, 8, -8])
    zones = Zones([Zone(name="left", box={"x": (-2, 0)}), Zone(name="right")], "tx")
    term = LossTerm("bulk", lambda f: f.u - f.u0, PointSet(points, zones, {"u0": targets}, 64), zonal=True)
    model = PINN(FieldModel("tx", [0, 0], [1, 1], [Network("u", (), name="u")]), [term], zonal_interval=1)
    for weight in model.trainable_weights:
        weight.assign(0 * weight)
    terms = [Term("bulk", "data", term.residual, points)]
    blueprint = Blueprint(model.predictor, terms, None, lambda factor: keras.optimizers.SGD(0.0))
    run = RunFolder(tmp_path)
    metrics = train(Training(model, blueprint, [], 120), run.checkpoints, run.tensorboard).metrics

    # A point's squared gradient is 8 target², and that of the mean gradient is 2.
    noise = ((8 + 8 * 64) / 2 - 2) / 64
    overall = metrics["zonal_training"]["bulk"]["overall"]
    left, right = overall["zones"].values()
    assert overall["noise"] == pytest.approx(noise / (noise + 2), abs=0.08)
    assert left["noise"] == pytest.approx(1 / 65, abs=0.005) and right["noise"] > 0.9
    assert left["mean_share"] == pytest.approx(1, abs=0.25) and left["share"] < 0.7
    assert right["noise_share"] == pytest.approx(128 / 129, abs=0.01)
    assert metrics["zonal"]["bulk"]["left"]["noise"] == pytest.approx(1 / 65, abs=0.012)
    events = EventAccumulator(str(run.tensorboard)).Reload()
    assert [event.step for event in events.Tensors("bulk_share_by_stage/left")] == [40, 80, 120]


def test_any_model_gets_its_stages_and_a_full_batch_has_no_noise(tmp_path):
    """One weight falls from 1 by half in each epoch, and with it the gradient 2 w."""
    x = np.array([[1.0], [-1], [1], [-1]])
    model = keras.Sequential([keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")])
    model.compile(keras.optimizers.SGD(0.25), loss="mse")
    zonal = app.ZonalGradients(x, 0 * x, zones={"one": np.arange(4) == 0}, log_dir=tmp_path)
    model.fit(x, 0 * x, initial_epoch=10, epochs=13, callbacks=[zonal], verbose=0)
    sizes = [summary["mean_magnitude"]["first"]["all"] for summary in zonal.stages.values()]
    assert sizes == pytest.approx([1.75 / 3, 1, 0.5, 0.25])
    for summary in (zonal.summary, zonal.stages["overall"]):
        assert summary["noise"] == 0 and summary["zones"]["one"]["mean_share"] == pytest.approx(0.25)


def test_an_earlier_run_gets_its_stages_from_its_history():
    stored = ROOT / "tests" / "stored" / "format-1-flow"
    shares = [row["bulk_share/Z2"] for row in json.loads((stored / "history.json").read_text())]
    stages = staged_metrics(open_folder(stored))["zonal_training"]["bulk"]
    assert stages["overall"]["zones"]["Z2"]["share"] == pytest.approx(np.mean(shares))
    assert stages["late"]["zones"]["Z2"]["share"] == pytest.approx(np.mean(shares[6:]))
    assert "noise" not in stages["overall"]


def test_windows_average_the_figures_that_they_have():
    parts = [{"a": None, "b": None}, {"a": 1.0, "b": None}, {"a": 2.0, "b": None}]
    assert averaged(parts) == {"a": 1.5, "b": None}
