"""Trains any PINN in a run folder, so that the run can be stopped at any moment and go on."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from .. import __version__
from ..diagnostics.event_log import EventLog
from ..diagnostics.monitor import Monitor, survey
from ..errors import Interrupted, WakelensError
from ..files import write_arrays, write_json
from ..models.pinn import PINN
from ..runtime import computing, keras
from ..terminal import Report, messages, progress
from .checkpoints import Checkpoints
from .folder import RunFolder

CHECKPOINT_SECONDS = 15.0
LOGGED_STEPS = 200
RETRIES = 3
RETRY_FACTOR = 0.3
BLOW_UP = 1e4  # losses are dimensionless, and near one for an untrained model


@dataclass
class Training:
    """An assembled run. `make_optimizer(factor)` gives the optimiser with its step scaled by `factor`."""

    model: PINN
    make_optimizer: Callable[[float], Any]
    steps: int
    samplers: Sequence[Any] = ()
    stride: int = 50  # steps between callbacks: well under a few seconds' worth


class _Diverged(Exception):
    pass


class _Keeper(keras.callbacks.Callback):
    """Shows progress, saves sound states, and ends `fit` on a signal or a blow-up."""

    def __init__(self, folder: RunFolder, monitor: Monitor) -> None:
        super().__init__()
        self.folder, self.monitor, self.checkpoints = folder, monitor, Checkpoints(folder.checkpoints)
        self.report: Report = lambda done, note: None
        self.retries, self.seconds, self.signal = 0, 0.0, 0
        self.saved_at = time.monotonic()

    def restore(self, optimizer: Any, skip: int = 0) -> None:
        notes = self.checkpoints.restore(self.model, optimizer, skip) or {}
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
        self.checkpoints.save(
            self.model, optimizer, notes | {"retries": self.retries, "seconds": self.seconds}
        )

    def check(self, logs: dict[str, float]) -> None:
        for name in self.model.terms:
            # One point at a sharp edge can make an equation's residual huge in a sound model.
            if not float(logs[name]) < (math.inf if name == "physics" else BLOW_UP):
                raise _Diverged(f"the {name} loss reached {float(logs[name]):.3g}")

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

    @property
    def period(self) -> int:
        return self.monitor.period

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
def train(folder: RunFolder, training: Training) -> None:
    """Train, or go on from the last checkpoint; then store the history and the zonal diagnostics."""
    model, steps, stride = training.model, training.steps, training.stride
    monitor = Monitor(EventLog(folder.tensorboard), stride * max(1, steps // (stride * LOGGED_STEPS)), steps)
    keeper = _Keeper(folder, monitor)
    monitor.set_model(model)
    keeper.set_model(model)
    keeper.restore(None)
    setbacks = 0
    with keeper.deferring_signals():
        while True:
            optimizer = training.make_optimizer(RETRY_FACTOR**keeper.retries)
            optimizer.build(model.trainable_weights)
            # A state that blew up twice may itself be bad, so each further setback goes back further.
            keeper.restore(optimizer, skip=max(setbacks - 1, 0))
            try:
                _fit(training, optimizer, keeper)
                break
            except _Diverged as cause:
                if keeper.retries == RETRIES:
                    raise WakelensError(
                        f"training diverged: {cause} at step {model.steps_done}, even with steps "
                        f"{RETRY_FACTOR**-RETRIES:.0f} times smaller; check the scales and the learning rate"
                    ) from None
                messages.print(f"At step {model.steps_done} {cause}; going back, to try a smaller step.")
                keeper.retries += 1
                setbacks += 1
    _store_diagnostics(folder, training, keeper)


def _fit(training: Training, optimizer: Any, keeper: _Keeper) -> None:
    model = training.model
    keeper.save(optimizer)
    if model.steps_done < training.steps:
        with progress("Training", training.steps) as keeper.report:
            model.train_to(training.steps, optimizer, [*training.samplers, keeper], training.stride)
    else:
        prepare_points(training)


def prepare_points(training: Training) -> None:
    """Give a restored model the points that its samplers set up before training."""
    for sampler in training.samplers:
        sampler.set_model(training.model)
        sampler.on_train_begin()


def _store_diagnostics(folder: RunFolder, training: Training, keeper: _Keeper) -> None:
    model = training.model
    zonal, samples = survey(model)
    write_arrays(folder.gradients, samples)
    write_json(folder.history, keeper.monitor.history)
    points = {}
    for name, term in model.terms.items():
        counts = np.bincount(term.points.in_use(term.points.zones), minlength=len(model.zone_names))
        points[name] = {
            "count": counts.sum(),
            "proportions": dict(zip(model.zone_names, counts / counts.sum(), strict=True)),
        }
    last = keeper.monitor.history[-1]
    folder.update_metrics(
        training={
            "steps": training.steps,
            "seconds": keeper.seconds,
            "retries": keeper.retries,
            "parameters": sum(weight.numpy().size for weight in model.trainable_weights),
            "losses": {name: last[f"loss/{name}"] for name in model.terms},
        },
        points=points,
        versions={"wakelens": __version__}
        | {name: version(name) for name in ("tensorflow", "keras", "numpy")},
        **zonal,
    )
