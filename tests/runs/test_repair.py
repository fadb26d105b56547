"""`resume` rebuilds a missing or damaged model, and the commands that need one say so."""

import shutil

import numpy as np
import pytest

from app import load_model, open_run, reconstruct, solve
from app.cli.commands import resume
from app.errors import InputError
from app.models.pinn import PINN
from app.runs.export import saved_model_loads
from app.runs.folder import RunFolder
from app.runs.pipeline import repair_models
from app.runs.reporting import diagnose
from tests import shortcuts
from tests.support import ROOT, metrics_of, write_vortex

STORED = ROOT / "tests" / "stored"
POINTS = {"t": [0.1, 0.5, 0.9], "x": [-0.7, 0.1, 0.6], "y": 0.3}


@pytest.fixture(scope="module", autouse=True)
def without_figures():
    with pytest.MonkeyPatch.context() as patch:
        shortcuts.skip_figures(patch)
        yield


@pytest.fixture(scope="module")
def flow(tmp_path_factory, coarse_results):
    home = tmp_path_factory.mktemp("flow")
    velocity, _, config, *_ = write_vortex(home, steps=100, zonal_interval=0, widths=[8], optimizer="adam")
    return reconstruct(velocity, config, home / "run")


@pytest.fixture(scope="module")
def pde(tmp_path_factory):
    return solve("diffusion", tmp_path_factory.mktemp("pde"), recipe="paper", steps=50, widths=[4])


def finished_copy(path, tmp_path):
    folder = open_run(shutil.copytree(path, tmp_path / "run")).folder
    folder.report.write_text("the report")
    return folder


def flip_bytes(path):
    """One alone might fall on a field of a zip header that nothing reads."""
    content = bytearray(path.read_bytes())
    for offset in (0, 100, 200):
        content[len(content) // 2 + offset] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize(("kind", "harm"), [("flow", flip_bytes), ("pde", lambda path: path.unlink())])
def test_a_lost_model_is_rebuilt_without_training(kind, harm, request, tmp_path, monkeypatch):
    whole = request.getfixturevalue(kind)
    folder = finished_copy(whole.path, tmp_path)
    harm(folder.model)
    shutil.rmtree(folder.saved_model)
    with pytest.raises(InputError, match=f"resume {folder.path}"):
        open_run(folder.path).predict(POINTS)
    with pytest.raises(InputError, match=f"resume {folder.path}"):
        diagnose(folder, None, (), 1, None)

    monkeypatch.delattr(PINN, "train_to")
    resume(folder.path)
    np.testing.assert_array_equal(open_run(folder.path).predict(POINTS), whole.predict(POINTS))
    assert saved_model_loads(folder.saved_model)
    assert metrics_of(folder.path) == whole.metrics and folder.report.read_text() == "the report"


def test_a_saved_model_is_rebuilt_from_the_keras_file_even_in_a_member(tmp_path):
    folder = finished_copy(STORED / "format-1-solve", tmp_path)
    member = RunFolder(shutil.copytree(STORED / "format-1-solve", folder.members / "seed-1"))
    resume(folder.path)
    (variables,) = member.saved_model.glob("variables/*.data-*")
    variables.write_bytes(bytes(variables.stat().st_size))
    assert not saved_model_loads(member.saved_model)
    resume(folder.path)
    assert saved_model_loads(folder.saved_model) and saved_model_loads(member.saved_model)
    assert load_model(member.path).fields == ("u",)


def test_results_are_written_again_if_the_model_must_train_again(flow, tmp_path):
    folder = finished_copy(flow.path, tmp_path)
    folder.model.unlink()
    flip_bytes(max(folder.checkpoints.iterdir()))
    assert not repair_models(folder) and not folder.finished


def test_the_checkpoints_of_an_earlier_release_rebuild_no_model(tmp_path, caplog):
    folder = finished_copy(STORED / "format-2-flow", tmp_path)
    folder.model.unlink()
    assert not repair_models(folder) and not folder.finished
    assert "trains again" in caplog.text
