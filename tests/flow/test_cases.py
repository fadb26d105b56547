"""The three cases keep to the paper's rules."""

import numpy as np
import pytest
import tomli_w

from app.data import Observations
from app.flow.cases import FOIL, case_request
from app.flow.flow import Flow
from app.flow.task import FlowTask
from app.geometry import inside_any
from app.training.assembly import assemble
from tests.support import SMALL, in_process, metrics_of


@pytest.fixture(scope="module")
def observations():
    """The paper's grid, with a shear layer whose vorticity exceeds 1 for |y| < 0.25."""
    axes = np.linspace(0, 2, 5), np.linspace(-1, 3.5, 270), np.linspace(-1, 1, 120)
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    points = points[~inside_any(FOIL.body, points)]
    return Observations(points, np.column_stack([2 * points[:, 2].clip(-0.25, 0.25), 0 * points[:, 0]]))


def assembled(case, observations, **training):
    task = FlowTask(case_request(case, None, None, None, {"training": training}), store=None)
    task.flow = Flow(task.settings, observations)
    training = assemble(task)
    training.prepare_points()
    return training


def test_case_2_has_five_terms_outside_the_body_in_the_proportions_of_table_2(observations):
    terms = assembled(2, observations).model.terms
    weights = {name: term.effective_weight() for name, term in terms.items()}
    assert weights == pytest.approx({"bulk": 1, "boundary": 1, "initial": 1, "no_slip": 1, "physics": 0.001})
    for name in ("bulk", "physics"):
        zones = terms[name].points.in_use(terms[name].points.zones)
        assert np.bincount(zones) / len(zones) == pytest.approx([0.2175, 0.2857, 0.4967], abs=0.005)
        assert len(zones) * 41 / 5 == pytest.approx(1.2915e6, rel=0.001)
        assert not inside_any(FOIL.body, terms[name].points.in_use()).any()
    _, x, y = terms["boundary"].points.in_use().T
    assert ((x == -1) | (np.abs(y) == 1)).all()
    assert not terms["initial"].points.in_use()[:, 0].any()
    wall = terms["no_slip"].points
    (t, x, y), (_, v) = wall.in_use().T, wall.in_use(wall.known).T
    np.testing.assert_allclose(np.hypot(x / 0.5, (y - 0.16 * np.cos(2 * np.pi * t)) / 0.0625), 1, atol=1e-3)
    np.testing.assert_allclose(v, -0.32 * np.pi * np.sin(2 * np.pi * t), atol=1e-5)


def test_case_3_keeps_the_vortical_points_and_a_twentieth_of_the_rest(observations):
    physics = assembled(3, observations).model.terms["physics"]
    assert physics.effective_weight() == pytest.approx(0.01)
    kept, every = (np.abs(points[:, 2]) for points in (physics.points.in_use(), observations.points))
    assert (kept < 0.23).sum() == (every < 0.23).sum()
    assert (kept > 0.27).sum() == pytest.approx(0.05 * ((every > 0.27) & (every < 1)).sum(), rel=0.02)


def test_the_paper_recipe_is_the_papers(observations):
    training = assembled(1, observations, recipe="paper")
    shapes = [tuple(weight.shape) for weight in training.model.trainable_weights[::2]]
    assert shapes == [(3, 100), *[(100, 100)] * 9, (100, 3)]
    assert [term.points.batch_size for term in training.model.terms.values()] == [1500, 250, 250, 250, 1500]
    optimizer = training.blueprint.optimizer(1.0)
    assert (training.steps, type(optimizer).__name__) == (1_500_000, "Adam")
    assert optimizer.get_config()["learning_rate"]["config"]["values"] == [1e-3, 5e-4, 1e-4]


@pytest.mark.usefixtures("coarse_results")
def test_the_front_door_simulates_trains_and_prints_the_papers_tables(tmp_path, monkeypatch):
    monkeypatch.setenv("WAKELENS_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    coarse = {
        "resolution": 24.0,
        "spin_up": 1.0,
        "duration": 0.5,
        "frames": 11,
        "grid": [90, 40],
        "truth_points": 300,
    }
    settings = {"fluid": {"viscosity": 0.01}, "simulation": coarse, "training": SMALL}
    (tmp_path / "small.toml").write_text(tomli_w.dumps(settings))
    printed = in_process("--case", 3, "--config", "small.toml", "--sampler", "asm3", "--steps", 1100)
    assert all(f"Table {number}." in printed for number in (2, 3, 4))
    (run,) = (tmp_path / "runs").iterdir()
    assert metrics_of(run)["accuracy"]["rRMSE"]["u"] < 25
    assert {"proportion", "mu", "sigma", "share"} <= metrics_of(run)["zonal"]["physics"]["Z1"].keys()
    for name in (
        "model.keras",
        "saved_model",
        "tensorboard",
        "figures",
        "report.html",
        "checkpoints",
        "forces.csv",
    ):
        assert (run / name).exists()
