"""`compare`, on copies of the stored runs whose settings are edited."""

import json
import shutil
import tomllib

import pandas as pd
import pytest
import tomli_w

import app
from app.errors import InputError
from app.schema import merged
from tests.support import ROOT, in_process, metrics_of

STORED = ROOT / "tests" / "stored"


def edited(stored, folder, metrics=None, **tables):
    folder.mkdir()
    settings = merged(tomllib.loads((STORED / stored / "config.toml").read_text()), tables)
    (folder / "config.toml").write_text(tomli_w.dumps(settings))
    (folder / "metrics.json").write_text(json.dumps(merged(metrics_of(STORED / stored), metrics or {})))
    return folder


@pytest.fixture
def without_figure(monkeypatch):
    monkeypatch.setattr("app.report.comparison.save_figure", lambda *arguments: None)


def test_stored_runs_of_every_format_and_kind_are_compared_and_unfinished_ones_named(tmp_path, caplog):
    (tmp_path / "begun").mkdir()
    shutil.copy(STORED / "format-3-mean" / "config.toml", tmp_path / "begun")
    runs, out = sorted(STORED.iterdir()), tmp_path / "out"
    printed = in_process("compare", *runs, runs[0], tmp_path / "begun", tmp_path, "--out", out)
    table, page = pd.read_csv(out / "study.csv"), (out / "study.html").read_text(encoding="utf-8")
    assert [(out / run).resolve() for run in table["run"]] == runs and table["group"].is_unique
    assert table["training.seconds"].tolist() == pytest.approx(
        [metrics_of(run)["training"]["seconds"] for run in runs]
    )
    assert table["zonal_training.physics.overall.zones.Z1.share"].notna().all()
    assert "problem diffusion" in printed and "Zones by stage" in page
    assert "begun is left out" in page and "not a run folder" in caplog.text

    before = (out / "study.csv").read_bytes()
    with pytest.raises(InputError, match="never overwritten"):
        app.compare(runs[0], out=out)
    assert (out / "study.csv").read_bytes() == before


@pytest.mark.usefixtures("without_figure")
def test_labels_name_what_differs_and_seeds_form_a_group(tmp_path):
    converged = {"training": {"steps_stated": False}}
    trainings = [(0, 0.1, 500), (1, 0.1, 750), (0, 0.2, 500), (0, 0.2, 500)]
    runs = [
        edited("format-3-mean", tmp_path / str(index), converged, training=table)
        for index, own in enumerate(trainings)
        for table in [dict(zip(("seed", "physics_weight", "steps"), own, strict=True))]
    ]
    comparison = app.compare(runs, out=tmp_path / "out")
    groups = ["physics_weight 0.1", "physics_weight 0.2", "physics_weight 0.2, repeat 2"]
    assert [row[:2] for row in comparison.headline.rows] == [
        [g, n] for g, n in zip(groups, "211", strict=True)
    ]
    assert list(comparison.table.filter(like="settings.")) == ["settings.training.physics_weight"]


@pytest.mark.usefixtures("without_figure")
def test_inputs_count_by_their_content_and_a_users_text_stays_text(tmp_path):
    inputs = [("/a/=<b>.csv", "1"), ("/b/moved.csv", "1"), ("/c/=<b>.csv", "2")]
    runs = []
    for seed, (path, content) in enumerate(inputs):
        tables = {"run": {"files": [{"path": path, "sha256": content}]}, "training": {"seed": seed}}
        runs.append(edited("format-3-mean", tmp_path / str(seed), **tables))
    page = app.compare(*runs, out=tmp_path / "out").page
    table = pd.read_csv(page.with_suffix(".csv"))
    assert pd.factorize(table["group"])[0].tolist() == [0, 0, 1]
    assert table["settings.data"][0] == "'=<b>.csv" and "<b>" not in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "cause"), [("gone", "no such folder"), (".", "no finished run")])
def test_nothing_is_written_for_wrong_input(name, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        app.compare(tmp_path / name, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
