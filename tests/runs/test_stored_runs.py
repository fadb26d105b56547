"""Run folders that a release wrote must open in every later one. Never regenerate `tests/stored`; add to it.

To keep them small, they lack their figures, logs and exports, and the arrays behind figures are thinned.
"""

import shutil

import numpy as np
import pandas as pd
import pytest

from app import load_model, open_run
from app.files import read_arrays, sha256
from app.runs.export import saved_model_loads
from app.runs.reporting import diagnose
from tests.support import ROOT, metrics_of

STORED = ROOT / "tests" / "stored"


@pytest.mark.usefixtures("without_drawing")
@pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_stored_run_predicts_reports_diagnoses_and_exports_as_it_did(stored, tmp_path):
    run = open_run(shutil.copytree(stored, tmp_path / "run"))
    run.predict_file(stored / "expected.csv", tmp_path / "predicted.csv")
    expected = pd.read_csv(stored / "expected.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "predicted.csv"), expected, rtol=1e-3, atol=1e-5)

    headline = metrics_of(stored)["verdict"]["headline"]
    assert headline in run.write_report().read_text(encoding="utf-8") and headline in repr(run)
    assert np.isfinite(run.fields["u"]).any()

    diagnose(run.folder, None, (), 16, tmp_path / "diagnosis")
    then, now = metrics_of(stored), metrics_of(tmp_path / "diagnosis")
    for term, zones in then["zonal"].items():
        assert now["gradients"][term]["weight"] == pytest.approx(then["gradients"][term]["weight"], rel=1e-3)
        for zone, row in zones.items():
            for name in ("proportion", "mu", "share", "loss"):
                tolerance = 0.02 + row[f"{name}_spread"]
                assert now["zonal"][term][zone][name] == pytest.approx(row[name], abs=tolerance), name

    exported = load_model(run.export("keras", tmp_path / "copy.keras"))
    np.testing.assert_array_equal(exported(expected), run.model(expected))
    assert saved_model_loads(run.export("saved_model"))
    for file in (path for path in stored.rglob("*") if path.is_file()):
        assert sha256(run.path / file.relative_to(stored)) == sha256(file)


def with_huber(stored, folder):
    """Release 0.2.0 could write this loss, which was that of format 1."""
    config = shutil.copytree(stored, folder) / "config.toml"
    config.write_text(config.read_text().replace('loss = "robust"', 'loss = "huber"'))
    return folder


def test_a_stored_run_with_the_huber_loss_opens(tmp_path):
    run = open_run(with_huber(STORED / "format-2-flow", tmp_path / "run"))
    assert run.task.settings.training.loss == "robust"
    assert run.folder.arrays("survey")["physics/penalty"] == "pseudo-huber"


@pytest.mark.usefixtures("without_figures", "without_saved_model", "coarse_results")
def test_an_unfinished_old_run_trains_again_under_todays_method_and_says_so(tmp_path, caplog):
    stored = STORED / "format-1-flow"
    folder = with_huber(stored, tmp_path / "run")
    for finished in ("model.keras", "checkpoints/step-0000000500.npz"):
        (folder / finished).unlink()
    run = open_run(folder, resume=True)
    assert "earlier release, so it trains again from its stored vectors under today's method" in caplog.text

    training = run.task.settings.training
    assert (run.folder.record.format, training.loss) == (3, "robust") and training.continuity_factor > 1
    assert run.folder.arrays("survey")["physics/penalty"] == "cauchy"
    vectors = read_arrays(stored / "observations.npz")["velocity"]
    np.testing.assert_array_equal(run.task.flow.observations.velocity, vectors)
    assert (
        run.folder.finished
        and run.metrics["evidence"]["misfit"] < 2 * metrics_of(stored)["evidence"]["misfit"]
    )


@pytest.mark.usefixtures("without_drawing")
def test_an_old_run_that_stopped_after_training_keeps_its_model(tmp_path):
    stored = STORED / "format-1-solve"
    run = open_run(shutil.copytree(stored, tmp_path / "run"), resume=True)
    assert run.folder.finished and sha256(run.folder.model) == sha256(stored / "model.keras")
    assert run.verdict.level == metrics_of(stored)["verdict"]["level"]
