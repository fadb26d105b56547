"""Windows, ensembles and studies, here and on a real Dask cluster on the loopback interface."""

import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from app import load_model
from app.data import Observations
from app.errors import InputError
from app.files import read_arrays
from app.flow.flow import Flow
from app.flow.settings import FlowSettings
from app.flow.windows import window_count, window_spans
from app.runs.folder import RunFolder
from app.runs.migration import task_of
from app.runs.studies import plan_study
from app.training.assembly import assemble
from app.training.trainer import train
from tests.support import ROOT, SMALLEST, command, in_process, metrics_of, write_vortex

WITHOUT_DRAWING = "import app.cli, tests.shortcuts; tests.shortcuts.skip_drawing(); app.cli.main()"


def travelling_wave(periods, noise=0.0):
    points = np.mgrid[0 : periods : 20j * periods + 1j, 0:3:50j, 0:1:40j].reshape(3, -1).T
    velocity = np.column_stack([np.ones(len(points)), np.sin(2 * np.pi * (points[:, 1] - points[:, 0]))])
    velocity += noise * np.random.default_rng(0).normal(size=velocity.shape)
    return Flow(FlowSettings(), Observations(points, velocity))


def test_a_record_is_cut_by_the_flows_own_period_whatever_the_noise():
    assert travelling_wave(2, noise=0.05).cycle_time == pytest.approx(1, rel=0.05)
    assert window_count(travelling_wave(2)) == 1
    assert 5 <= window_count(travelling_wave(20)) <= 9


@pytest.mark.parametrize(("frames", "count"), [(25, 2), (401, 7), (1000, 33)])
def test_windows_cover_the_record_and_overlap_only_their_neighbours(frames, count):
    spans = window_spans(np.arange(frames) * 0.5, count)
    assert (spans[0, 0], spans[-1, 1]) == (0, (frames - 1) * 0.5)
    assert (spans[:-1, 1] - spans[1:, 0] >= 2).all() and (spans[2:, 0] >= spans[:-2, 1]).all()


@pytest.fixture
def cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local:
        worker = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            local.scheduler_address,
            "--nthreads",
            "1",
        ]
        worker += ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        workers = [subprocess.Popen(worker, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in range(2)]
        yield local.scheduler_address, workers
        for process in workers:
            process.kill()
            process.wait()


def test_windows_on_a_cluster_that_loses_a_worker_equal_those_run_here(tmp_path, cluster, caplog):
    address, workers = cluster
    run, arguments = tmp_path / "run", write_vortex(tmp_path, steps=2000, windows=2, zonal_interval=0)
    line = [sys.executable, "-c", WITHOUT_DRAWING, "reconstruct", *arguments, "--out", run]
    remote = subprocess.Popen([*line, "--scheduler", address], cwd=ROOT, stdout=subprocess.DEVNULL)
    while len(list(run.glob("windows/*/checkpoints/step-*"))) < 2:
        assert remote.poll() is None
        time.sleep(0.1)
    workers[0].kill()
    assert remote.wait() == 0
    assert metrics_of(run)["accuracy"]["rRMSE"]["p"] < 6

    window, here = RunFolder(run / "windows" / "000"), RunFolder(tmp_path / "here")
    train(assemble(task_of(window)), here.checkpoints, here.tensorboard)
    ours, theirs = (read_arrays(max(folder.checkpoints.glob("step-*"))) for folder in (here, window))
    assert ours.keys() == theirs.keys()
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours.keys() - {"notes"})

    # A window's model, and the one joined from the windows, come back from the checkpoints.
    points = pd.DataFrame({"y": 0.1, "x": 0.2, "t": np.linspace(0, 1.2, 9)})
    expected = load_model(run).sample(points[["t", "x", "y"]].to_numpy())["p"]
    (run / "model.keras").unlink()
    (run / "windows" / "001" / "model.keras").write_bytes(b"damaged")
    caplog.set_level("INFO", "wakelens")
    in_process("resume", run)
    assert "without training" in caplog.text
    np.testing.assert_allclose(load_model(run).sample(points)["p"], expected, atol=1e-6)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_jobs_on_a_cluster_and_frees_their_folders(tmp_path, cluster, stop):
    arguments = write_vortex(tmp_path, steps=10**7, windows=3, **SMALLEST)
    run = tmp_path / "run"
    process = subprocess.Popen(command("reconstruct", *arguments, "--out", run, "--scheduler", cluster[0]))
    # One signal finds the jobs training, and the other finds them starting.
    while not list(
        run.glob("windows/*/checkpoints/step-*" if stop == signal.SIGINT else "windows/*/job.log")
    ):
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(stop)
    assert process.wait() == 128 + stop
    for path in (run, *run.glob("windows/*")):
        # A job that starts late takes the lock only to find its ticket gone. One that trained has ended.
        with RunFolder(path).locked(patience=0 if (path / "checkpoints").exists() else 60):
            pass
    if stop == signal.SIGINT:
        assert any("stopped at step" in log.read_text() for log in run.glob("windows/*/job.log"))


@pytest.mark.usefixtures("without_drawing", "without_saved_model", "coarse_results")
def test_an_ensemble_gives_a_spread_and_measures_its_coverage(tmp_path):
    arguments = write_vortex(tmp_path, steps=600, zonal_interval=0, pressure_correction=False)
    in_process("reconstruct", *arguments, "--ensemble", 2, "--out", tmp_path / "run")
    metrics = metrics_of(tmp_path / "run")
    error = metrics["accuracy"]["rRMSE"]["p"] / 100
    assert 0.1 * error < metrics["ensemble"]["pressure_spread"] < 3 * error
    assert 0.2 < metrics["accuracy"]["spread_coverage"] < 1


STUDY = """
title = "<i>Mine</i>"
seeds = [0, 1]
[base]
command = "solve"
problem = "diffusion"
training = { recipe = "paper", steps = 50, widths = [4], zonal_interval = 0 }
[variant."=1+1"]
"""


def test_a_study_compares_its_runs_and_skips_the_finished_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small.toml").write_text(STUDY)
    in_process("study", "small.toml")
    home = tmp_path / "runs" / "small"
    table = pd.read_csv(home / "study.csv")
    assert table["group"].tolist() == ["'=1+1"] * 2
    assert table["accuracy.relative_l2"].tolist() == pytest.approx(
        [metrics_of(home / run)["accuracy"]["relative_l2"] for run in table["run"]]
    )
    assert "<i>Mine" not in (home / "study.html").read_text()
    written = [path.stat().st_mtime_ns for path in sorted(home.glob("*/model.keras"))]
    in_process("study", "small.toml")
    assert [path.stat().st_mtime_ns for path in sorted(home.glob("*/model.keras"))] == written


def test_a_study_is_checked_whole_before_it_starts_and_an_edit_renames_only_changed_runs(tmp_path):
    def names(grid):
        (tmp_path / "study.toml").write_text(f"{STUDY}[grid]\n{grid}")
        return {run.name for run in plan_study(tmp_path / "study.toml")[1]}

    assert len(names("training.steps = [10, 20]") & names("training.steps = [20, 30]")) == 2
    with pytest.raises(InputError, match="did you mean 'asm3'"):
        names('training.sampler.name = ["fixed", "asm33"]')
