"""Run folders that a release wrote must open in every later one. Never regenerate `tests/stored`; add to it.

To keep them small, they lack their figures, logs and exports, and the arrays behind figures are thinned.
"""

import shutil

import numpy as np
import pandas as pd
import pytest
from app.runs.diagnosis import diagnose_run
from app.runs.execute import execute
from app.runs.prediction import predict_file
from app.runs.settings import load_flow_settings

from app.runs.folder import RunFolder
from app.runs.reporting import rewrite_report
from tests.support import ROOT, metrics_of


@pytest.mark.parametrize("stored", sorted((ROOT / "tests" / "stored").iterdir()), ids=lambda path: path.name)
def test_a_stored_run_predicts_reports_and_diagnoses_as_it_did(stored, tmp_path):
    folder = RunFolder.open(shutil.copytree(stored, tmp_path / "run"))
    predict_file(folder, stored / "expected.csv", tmp_path / "predicted.csv")
    expected = pd.read_csv(stored / "expected.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "predicted.csv"), expected, rtol=1e-3, atol=1e-5)

    rewrite_report(folder)
    assert metrics_of(stored)["verdict"]["headline"] in folder.report.read_text(encoding="utf-8")

    diagnose_run(folder, None, (), 16, tmp_path / "diagnosis")
    for zone, row in metrics_of(stored)["zonal"]["physics"].items():
        again = metrics_of(tmp_path / "diagnosis")["zonal"]["physics"][zone]
        assert again["mu"] == pytest.approx(row["mu"], abs=0.02 + row["mu_spread"])


def test_an_unfinished_run_of_format_1_resumes_to_the_losses_that_it_reached_then(tmp_path):
    stored = ROOT / "tests" / "stored" / "format-1-flow"
    folder = RunFolder.open(shutil.copytree(stored, tmp_path / "run"))
    for finished in (folder.model, folder.checkpoints / "step-0000000500.npz"):
        finished.unlink()
    assert load_flow_settings(folder.config).training.loss == "huber"
    execute(folder)
    then, now = metrics_of(stored), metrics_of(folder.path)
    assert now["training"]["losses"] == pytest.approx(then["training"]["losses"], rel=0.1)
