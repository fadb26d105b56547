"""Trains an assembled run, so that it can be stopped at any moment and go on."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..diagnostics.event_log import EventLog
from ..diagnostics.monitor import Monitor, survey
from ..errors import Interrupted, WakelensError
from ..progress import Report, log, progress
from ..runtime import computing, keras
from .assembly import Training, freeze
from .checkpoints import Checkpoints
from .task import Results

CHECKPOINT_SECONDS = 15.0
LOGGED_STEPS = 200
RETRIES = 3
RETRY_FACTOR = 0.3
BLOW_UP = 1e4  # losses are dimensionless, and near one for an untrained model


class _Diverged(Exception):
    pass


class _Supervisor(keras.callbacks.Callback):
    """Shows progress, saves sound states, and ends `fit` on a signal or a blow-up."""

    def __init__(self, training: Training, checkpoints: Checkpoints, monitor: Monitor) -> None:
        super().__init__()
        self.training, self.checkpoints, self.monitor = training, checkpoints, monitor
        self.period = monitor.period
        self.report: Report = lambda done, note: None
        self.retries, self.seconds, self.signal = 0, 0.0, 0
        self.saved_at = time.monotonic()
        self.set_model(training.model)
        monitor.set_model(training.model)

    def restore(self, optimizer: Any, skip: int = 0) -> None:
        notes = self.checkpoints.restore(self.model, optimizer, skip)
        self.training.blueprint.kept.update(notes.get("kept", {}))
        self.monitor.history = notes.get("history", [])
        self.monitor.log.cut_to(notes.get("event_bytes", 0))
        self.retries = max(self.retries, notes.get("retries", 0))
        self.seconds = max(self.seconds, notes.get("seconds", 0.0))

    def save(self, optimizer: Any) -> None:
        if not all(np.isfinite(weight.numpy()).all() for weight in self.model.trainable_weights):
            raise _Diverged("the weights are no longer finite")
        self.seconds += time.monotonic() - self.saved_at
        self.saved_at = time.monotonic()
        notes = {"history": self.monitor.history, "event_bytes": self.monitor.log.size}
        notes |= {"retries": self.retries, "seconds": self.seconds}
        self.checkpoints.save(self.model, optimizer, notes, self.training.blueprint.kept)

    def check(self, logs: dict[str, float]) -> None:
        for term in self.training.blueprint.terms:
            # One point at a sharp edge can make an equation's residual huge in a sound model.
            if not float(logs[term.name]) < (math.inf if term.role == "equation" else BLOW_UP):
                raise _Diverged(f"the {term.name} loss reached {float(logs[term.name]):.3g}")

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.check(logs)
        self.monitor.on_train_batch_end(batch, logs)
        step = self.model.steps_done
        self.report(step, "  ".join(f"{name} {float(logs[name]):.1e}" for name in self.model.zonal))
        due = time.monotonic() - self.saved_at > CHECKPOINT_SECONDS
        if due or self.signal or step == self.monitor.last_step:
            self.save(self.model.optimizer)
        if self.signal:
            raise Interrupted(f"stopped at step {step}", self.signal)

    @contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """Let the steps under way finish, so that the state saved on a signal is whole."""
        numbers = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        previous = {n: signal.signal(n, lambda number, _: setattr(self, "signal", number)) for n in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


@computing()
def train(training: Training, checkpoints: Path, tensorboard: Path) -> Results:
    """Trains, or goes on from the last checkpoint. The results are the history and the zonal diagnostics."""
    model, steps, stride = training.model, training.steps, training.blueprint.stride
    monitor = Monitor(EventLog(tensorboard), stride * max(1, steps // (stride * LOGGED_STEPS)), steps)
    supervisor = _Supervisor(training, Checkpoints(checkpoints), monitor)
    supervisor.restore(None)
    setbacks = 0
    with supervisor.deferring_signals():
        while True:
            optimizer = training.blueprint.optimizer(RETRY_FACTOR**supervisor.retries)
            optimizer.build(model.trainable_weights)
            # A state that blew up twice may itself be bad, so each further setback goes back further.
            supervisor.restore(optimizer, skip=max(setbacks - 1, 0))
            try:
                _fit(training, optimizer, supervisor)
                break
            except _Diverged as cause:
                if supervisor.retries == RETRIES:
                    raise WakelensError(
                        f"training diverged: {cause} at step {model.steps_done}, even with steps "
                        f"{RETRY_FACTOR**-RETRIES:.0f} times smaller; check the scales and the learning rate"
                    ) from None
                log.warning(f"At step {model.steps_done} {cause}; going back, to try a smaller step.")
                supervisor.retries += 1
                setbacks += 1
    return _diagnostics(training, supervisor)


def _fit(training: Training, optimizer: Any, supervisor: _Supervisor) -> None:
    supervisor.save(optimizer)
    if training.model.steps_done >= training.steps:
        training.prepare_points()
        return
    with progress("Training", training.steps) as supervisor.report:
        callbacks = [*training.callbacks, supervisor]
        training.model.train_to(training.steps, optimizer, callbacks, training.blueprint.stride)


def _diagnostics(training: Training, supervisor: _Supervisor) -> Results:
    model, history = training.model, supervisor.monitor.history
    metrics, samples = survey(model)
    metrics["points"] = {}
    for name, term in model.terms.items():
        counts = np.bincount(term.points.in_use(term.points.zones), minlength=len(model.zone_names))
        proportions = dict(zip(model.zone_names, counts / counts.sum(), strict=True))
        metrics["points"][name] = {"count": counts.sum(), "proportions": proportions}
    metrics["training"] = {
        "steps": training.steps,
        "seconds": supervisor.seconds,
        "retries": supervisor.retries,
        "parameters": sum(weight.numpy().size for weight in model.trainable_weights),
        "losses": {name: history[-1][f"loss/{name}"] for name in model.terms},
    }
    libraries = {name: version(name) for name in ("tensorflow", "keras", "numpy")}
    metrics["versions"] = {"wakelens": __version__} | libraries
    return Results(metrics, {"gradients": samples, "survey": freeze(model)}, history=history)
