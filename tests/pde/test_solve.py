"""Whole runs of PDEs, kept small."""

import runpy
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import app
from app import Condition, Problem, load_model, open_run, solve
from app.errors import InputError
from app.files import read_arrays
from app.pde.problems import Burgers
from app.pde.settings import solve_request
from app.runs.folder import RunFolder
from app.runs.migration import task_of
from app.runtime import tf
from app.training.assembly import assemble
from app.training.trainer import train

SMALL = {
    "steps": 30,
    "zonal_interval": 0,
    "widths": [10, 10],
    "grid": [21, 21],
    "edge_points": 40,
    "sampler": {"name": "asm3", "added": 100},
}


@pytest.fixture(scope="module")
def example():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "wakelens", app)
        return runpy.run_path(str(Path(__file__).parents[2] / "examples" / "custom_pde.py"))


@pytest.fixture(scope="module")
def run(example, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nagumo")
    t, x = np.linspace(0, 20, 5), np.linspace(-5, 15, 9)
    np.savez(folder / "truth.npz", t=t, x=x, u=example["front"](t[:, None], x))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("app.training.trainer.CHECKPOINT_SECONDS", 0)
        return example["solve"](example["problem"], folder / "run", truth=folder / "truth.npz", **SMALL)


def test_the_example_finds_its_travelling_front(example, run):
    points = np.random.default_rng(0).uniform([0, -5], [20, 15], (500, 2))
    np.testing.assert_allclose(
        load_model(run.path).sample(points)["u"], example["front"](*points.T), atol=1e-4
    )
    metrics, solution = run.read_metrics(), run.folder.arrays("solution")
    exact = example["front"](solution["t"][:, None], solution["x"])
    error = np.linalg.norm(solution["u"] - exact) / np.linalg.norm(exact)
    assert metrics["accuracy"]["relative_l2"] == pytest.approx(error, rel=1e-3)
    assert metrics["truth"]["relative_l2"] < 1e-4
    assert set(metrics["zonal"]["physics"]) == {"start", "later"}
    assert solution["repetitions"].sum() == 100
    assert {"solution", "points", "repetitions"} <= {file.stem for file in run.folder.figures.glob("*.png")}
    assert run.folder.finished and run.verdict.level == "good"


def test_a_run_resumes_exactly_but_only_with_its_script(example, run, tmp_path):
    stopped = RunFolder(shutil.copytree(run.path, tmp_path / "run"))
    stopped.model.unlink()
    (last := max(stopped.checkpoints.iterdir())).unlink()
    assert read_arrays(max(stopped.checkpoints.iterdir()))["step"] == 20
    with pytest.raises(InputError, match="your own script"):
        open_run(stopped.path, resume=True)
    with pytest.raises(InputError, match="solves 'nagumo', not 'burgers'"):
        solve(Burgers().problem(), stopped.path, resume=True)

    train(assemble(task_of(stopped, problem=example["problem"])), stopped.checkpoints, stopped.tensorboard)
    whole, resumed = read_arrays(run.folder.checkpoints / last.name), read_arrays(last)
    assert resumed.keys() == whole.keys()
    for name in whole.keys() - {"notes"}:
        np.testing.assert_array_equal(resumed[name], whole[name], err_msg=name)


def test_a_periodic_system_in_a_plane_finds_its_unknown_from_one_measured_field(tmp_path):
    """Heat u diffuses and turns into v. The decay rate is then (1 + π²/4) k + 1."""

    def exact(t, x, y):
        rate, shape = (1 + np.pi**2 / 4) * 0.2 + 1, np.sin(x) * np.cos(np.pi * y / 2)
        return {"u": shape * np.exp(-rate * t), "v": shape * (1 - np.exp(-rate * t)) / rate}

    t, x, y = np.random.default_rng(0).uniform(0, [1, 2 * np.pi, 1], (200, 3)).T
    problem = Problem(
        "reaction",
        t=(0, 1),
        x=(0, 2 * np.pi),
        y=(0, 1),
        fields=("u", "v"),
        periodic=("x",),
        equation=lambda f: [f.u_t - f.heat_rate * f.u_laplacian + f.u, f.v_t - f.u],
        conditions=[Condition("initial", "v"), Condition("bottom", "u_y"), Condition("top", "u")],
        unknowns={"heat_rate": 0.4},
        data={"t": t, "x": x, "y": y, "u": exact(t, x, y)["u"]},
        exact=exact,
    )
    sampler = {"added": 100, "candidates": 2000}
    run = open_run(
        solve(problem, tmp_path / "run", **SMALL | {"steps": 60, "grid": [7, 7, 7], "sampler": sampler}).path
    )
    assert run.metrics["unknowns"]["heat_rate"] == pytest.approx(0.2, rel=0.01)
    assert max(run.metrics["accuracy"]["by_field"].values()) < 0.01 and run.verdict.level == "good"
    assert set(run.metrics["zonal"]) == {"physics", "data"} and run.fields.v.dims == ("t", "x", "y")
    here, beyond = (run.predict({"t": t, "x": x + shift, "y": y})[["u", "v"]] for shift in (0, 2 * np.pi))
    np.testing.assert_allclose(here, beyond, rtol=0, atol=1e-12)
    assert run.model.sample([[0, 0, 0]], ["heat_rate"])["heat_rate"] == run.metrics["unknowns"]["heat_rate"]


def test_a_steady_field_without_a_level_is_centred_and_scored_without_it(tmp_path):
    ends = [Condition("left", "u_x", np.cos), Condition("right", "u_x", lambda t, x: np.cos(x))]
    shape = {"x": (0, 2), "conditions": ends, "exact": lambda x: 50 + np.sin(x)}
    problem = Problem("level", equation=lambda f: f.u_xx + tf.sin(f.x), **shape)
    run = solve(problem, tmp_path / "run", steps=10, widths=[3], grid=[30], sampler="fixed", zonal_interval=0)
    x = run.fields.x.values
    u, true = run.predict({"x": x}).u, np.sin(x) - np.sin(x).mean()
    assert abs(u.mean()) < 1e-12 and np.abs(u - true).max() < 0.01
    assert run.metrics["accuracy"]["relative_l2"] == pytest.approx(np.std(u - true) / true.std())


def test_the_paper_recipe_has_the_papers_sizes_and_learns(tmp_path):
    settings = solve_request(
        "advection-dispersion", None, None, {"training": {"recipe": "paper", "zonal_interval": 0}}
    )
    training = assemble(task_of(RunFolder.create(tmp_path / "run", "", settings)))
    model = training.model
    assert [term.points.capacity for term in model.terms.values()] == [441 + 150, 202 + 101]
    assert model.predictor.count_params() == 3 * 50 + 2 * 51 * 50 + 51
    batches = model.draw(1)
    before = model.total_loss(batches, model.residuals(batches))
    model.train_to(100, training.blueprint.optimizer(1))
    assert model.total_loss(batches, model.residuals(batches)) < 0.8 * before


def test_numpy_in_an_equation_is_explained_and_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match="TensorFlow functions"):
        solve(replace(Burgers().problem(), equation=lambda f: f.u_t - np.sin(f.u)), tmp_path / "run")
    assert not (tmp_path / "run").exists()
