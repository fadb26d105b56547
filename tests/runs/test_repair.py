"""`resume` rebuilds a missing or damaged model, and the commands that need one say so."""

import shutil

import numpy as np
import pandas as pd
import pytest
from app.cli.resume import resume
from app.runs.diagnosis import diagnose_run
from app.runs.prediction import predict_file
from app.runs.repair import repair_models

from app.errors import InputError
from app.models.pinn import PINN
from app.runs.export import load_model, saved_model_loads
from app.runs.folder import RunFolder
from tests.support import ROOT, metrics_of

STORED = ROOT / "tests" / "stored"


def finished_copy(name, tmp_path):
    folder = RunFolder.open(shutil.copytree(STORED / name, tmp_path / "run"))
    folder.report.write_text("the report")
    return folder


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "harm"), [("format-2-flow", flip_a_byte), ("format-1-solve", lambda path: path.unlink())]
)
def test_a_lost_model_is_rebuilt_without_training(name, harm, tmp_path, monkeypatch):
    folder, points = finished_copy(name, tmp_path), STORED / name / "expected.csv"
    harm(folder.model)
    with pytest.raises(InputError, match=f"resume {folder.path}"):
        predict_file(folder, points, tmp_path / "predicted.csv")
    with pytest.raises(InputError, match=f"resume {folder.path}"):
        diagnose_run(folder, None, (), 1, None)

    monkeypatch.delattr(PINN, "train_to")
    resume(folder.path)
    predict_file(folder, points, tmp_path / "predicted.csv")
    found, expected = pd.read_csv(tmp_path / "predicted.csv"), pd.read_csv(points)
    # Far from the data, the pressure's least-squares fit magnifies another machine's rounding.
    rows = expected["supported"] == 1 if "supported" in expected else expected.index
    np.testing.assert_allclose(found.loc[rows], expected.loc[rows], rtol=1e-3, atol=1e-5)
    assert saved_model_loads(folder.saved_model)
    assert metrics_of(folder.path)["verdict"] == metrics_of(STORED / name)["verdict"]


def test_a_saved_model_is_rebuilt_from_the_keras_file_even_in_a_member(tmp_path):
    folder = finished_copy("format-1-solve", tmp_path)
    member = RunFolder(shutil.copytree(STORED / "format-1-solve", folder.members / "seed-1"))
    resume(folder.path)
    (variables,) = member.saved_model.glob("variables/*.data-*")
    variables.write_bytes(bytes(variables.stat().st_size))
    assert not saved_model_loads(member.saved_model)
    resume(folder.path)
    assert saved_model_loads(folder.saved_model) and saved_model_loads(member.saved_model)
    assert load_model(member.path).fields == ("u",)


def test_results_are_written_again_if_the_model_must_train_again(tmp_path):
    folder = finished_copy("format-2-flow", tmp_path)
    folder.model.unlink()
    flip_a_byte(max(folder.checkpoints.iterdir()))
    assert not repair_models(folder) and not folder.finished
