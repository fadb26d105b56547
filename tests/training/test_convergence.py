"""A training settles its own number of steps, from its misfit."""

from types import SimpleNamespace

import numpy as np
import pytest

import app
from app.files import read_json
from app.optimizers.schedules import Trapezoid
from app.runs.pipeline import mean_history
from app.training.convergence import Convergence
from tests.support import SMALLEST, write_vortex

FEWEST, MOST = 2000, 10_000


def settled(misfit, noise=0.0, kept=None, first=0):
    """The callback after a training whose residuals have a constant size, and the rates that it took."""
    term = SimpleNamespace(name="bulk", points=np.zeros((1, 3)), noise=noise, signal=1.0)
    lengths = np.hypot(*np.random.default_rng(0).normal(0, np.hypot(misfit, noise), (2, 10_000)))
    model = SimpleNamespace(terms={"bulk": SimpleNamespace(scale=lambda: np.exp(np.log(lengths).mean()))})
    callback, rates = Convergence(term, FEWEST, MOST, {} if kept is None else kept), {}
    callback.set_model(model)
    callback.on_train_begin()
    for model.steps_done in range(first, MOST, 100):
        callback.on_train_batch_end(0)
        rates[model.steps_done] = float(Trapezoid(1.0, callback.steps)(model.steps_done))
    return int(callback.steps.numpy()), rates


def test_an_easy_flow_stops_early_and_a_hard_one_gets_more():
    easy, middling, hard = (settled(misfit)[0] for misfit in (0.005, 0.03, 0.5))
    assert FEWEST == easy < middling < hard == MOST


def test_noise_that_no_training_can_fit_does_not_prolong_it():
    assert settled(0.005, noise=0.2)[0] == FEWEST


def test_the_rates_are_those_of_a_training_whose_steps_were_stated():
    steps, rates = settled(0.03)
    assert rates == pytest.approx({step: float(Trapezoid(1.0, steps)(step)) for step in rates}, abs=1e-3)


def test_a_resumed_training_keeps_its_decision():
    steps, _ = settled(0.03, kept=(kept := {}))
    assert settled(0.005, kept=kept, first=steps // 2)[0] == steps


def test_windows_that_stop_at_different_steps_have_one_history():
    short, long = [{"step": 1, "loss": 2.0}], [{"step": 1, "loss": 4.0}, {"step": 2, "loss": 1.0}]
    assert mean_history([short, long]) == [{"step": 1, "loss": 3.0}, {"step": 2, "loss": 1.0}]


@pytest.mark.usefixtures("without_figures", "without_saved_model", "coarse_results")
@pytest.mark.parametrize(("quick", "steps"), [(False, 1000), (True, 150)])
def test_a_run_ends_at_the_steps_that_it_settled_and_records_them(quick, steps, tmp_path, monkeypatch):
    monkeypatch.setattr("app.flow.preparation.STEPS", (1000, 10**6))
    monkeypatch.setattr("app.training.convergence.CONVERGED", 10.0)
    velocity, _, config, *_ = write_vortex(tmp_path, **SMALLEST | {"hold_out": True, "quick": quick})
    run = app.reconstruct(velocity, config, tmp_path / "run")
    assert run.metrics["training"]["steps"] == read_json(run.folder.history)[-1]["step"] == steps
    assert f"steps = {steps}\n" in run.folder.config.read_text()
    assert "frames" in run.metrics["evidence"]["held_out"]
