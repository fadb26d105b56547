"""Nothing is lost: real processes, real signals, damaged files, a full disk and divergence."""

import os
import resource
import signal
from contextlib import suppress

import numpy as np
import psutil
import pytest
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

from app.errors import WakelensError
from app.files import read_arrays
from app.geometry import Zones
from app.models import FieldModel, Network
from app.models.loss_term import LossTerm
from app.models.pinn import PINN
from app.models.point_set import PointSet
from app.runs.folder import RunFolder
from app.runtime import keras
from app.training.assembly import Training
from app.training.task import Blueprint, Term
from app.training.trainer import train
from tests.forking import forked
from tests.support import ROOT, in_process, metrics_of, wakelens, write_vortex

# The program, made to halt at a given step so that a signal meets it there however busy the machine is.
HALTING = """
import contextlib, os, signal, sys
import app.cli, app.progress, tests.shortcuts

def report(step, note):
    if step == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGSTOP)

app.progress.progress = lambda title, total: contextlib.nullcontext(report)
tests.shortcuts.coarsen()
app.cli.main(sys.argv[2:])
"""


def events(run):
    return [event for path in run.glob("tensorboard/events*") for event in EventFileLoader(str(path)).Load()]


def halted(step, errors, *arguments):
    process = forked(HALTING, step, *arguments, cwd=ROOT, errors=errors)
    while process.is_alive() and psutil.Process(process.pid).status() != psutil.STATUS_STOPPED:
        process.join(0.1)
    assert process.is_alive(), errors.read_text()
    return process


def stopped(process, number):
    """The exit status, after a signal that meets the process where it has halted."""
    os.kill(process.pid, number)
    with suppress(ProcessLookupError):  # SIGKILL does not wait for this
        os.kill(process.pid, signal.SIGCONT)
    process.join()
    return process.exitcode


@pytest.mark.usefixtures("without_figures", "without_saved_model", "coarse_results")
def test_a_run_stopped_in_every_way_ends_as_an_unbroken_one(tmp_path):
    """The sampler acts every 250 steps, and the held-out vectors are released at step 750."""
    sampler = {"name": "asm3", "period": 250, "added": 5000}
    training = {"sampler": sampler, "zonal_balance": True, "zonal_interval": 50, "pressure_correction": False}
    training |= {"widths": [8], "pressure_widths": [8]}  # five processes compile them
    arguments = ["reconstruct", *write_vortex(tmp_path, steps=1000, **training), "--out"]
    unbroken, run, errors = tmp_path / "unbroken", tmp_path / "run", tmp_path / "errors"
    in_process(*arguments, unbroken)

    process = halted(300, errors, *arguments, run)
    assert "in use by another process" in wakelens("resume", run, status=1).stderr
    assert stopped(process, signal.SIGINT) == 130 and f"resume {run}" in errors.read_text()

    process = halted(800, errors, "resume", run)
    assert stopped(process, signal.SIGTERM) == 143 and "stopped at step 8" in errors.read_text()

    velocity = (tmp_path / "velocity.npz").read_bytes()
    (tmp_path / "velocity.npz").write_bytes(velocity + b" ")
    assert "velocity.npz has changed" in wakelens("resume", run, status=2).stderr
    (tmp_path / "velocity.npz").write_bytes(velocity)

    newest = max(run.glob("checkpoints/*.npz"))
    newest.with_name("step-0000000900.npz").write_bytes(newest.read_bytes()[:-100])
    stopped(halted(950, errors, "resume", run), signal.SIGKILL)
    assert "is damaged" in errors.read_text()

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "File too large" in wakelens("resume", run, status=1, preexec_fn=small_disk).stderr
    in_process("resume", run)

    ours, theirs = (read_arrays(max(folder.glob("checkpoints/*.npz"))) for folder in (run, unbroken))
    assert ours.keys() == theirs.keys()
    for name in ours.keys() - {"notes"}:
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)
    histories = [
        [(e.step, e.summary.SerializeToString()) for e in events(folder)] for folder in (run, unbroken)
    ]
    assert histories[0] == histories[1]
    for section in ("accuracy", "evidence", "zonal"):
        assert metrics_of(run)[section] == metrics_of(unbroken)[section]


def line_fit(folder, rate, seed=0):
    """Gradient descent on a straight line, which is unstable for a rate above about 0.5."""
    points = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    term = LossTerm(
        "bulk", lambda f: f.u - 3 * f.x, PointSet(points, Zones([], "tx"), batch_size=64), zonal=True
    )
    model = PINN(FieldModel("tx", [0, 0], [1, 1], [Network("u", ())]), [term], seed)
    terms = [Term("bulk", "data", term.residual, points)]
    blueprint = Blueprint(model.predictor, terms, None, lambda factor: keras.optimizers.SGD(rate * factor))
    run = RunFolder(folder)
    run.save(train(Training(model, blueprint, [], 100), run.checkpoints, run.tensorboard))
    return model.trainable_weights[0].numpy()


def test_a_diverging_run_goes_back_and_tries_a_smaller_step(tmp_path):
    np.testing.assert_allclose(line_fit(tmp_path, rate=5.0), [[0], [3]], atol=1e-3)
    assert metrics_of(tmp_path)["training"]["retries"] == 2
    steps = [
        event.step
        for event in events(tmp_path)
        if event.summary.value and event.summary.value[0].tag == "loss/bulk"
    ]
    assert steps == [50, 100]


def test_a_run_that_keeps_diverging_stops_with_the_cause(tmp_path):
    with pytest.raises(WakelensError, match="diverged: the bulk loss reached"):
        line_fit(tmp_path, rate=1e4)
    assert not (tmp_path / "metrics.json").exists()


def test_the_same_seed_repeats_and_another_differs(tmp_path):
    first, again, other = (
        line_fit(tmp_path / name, 0.01, seed) for name, seed in zip("abc", (1, 1, 2), strict=True)
    )
    assert (first == again).all() and (first != other).any()
