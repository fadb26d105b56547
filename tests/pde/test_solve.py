"""Whole 1-D runs, kept small."""

import runpy
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import app
from app import load_model, open_run, solve
from app.errors import InputError
from app.files import read_arrays
from app.pde.problems import Burgers
from app.pde.settings import solve_request
from app.runs.folder import RunFolder
from app.runs.migration import task_of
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
