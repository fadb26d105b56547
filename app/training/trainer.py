"""Trains an assembled run, with checkpoints from which it goes on exactly wherever it was stopped."""

import json
import math
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..arrays import Array
from ..diagnostics.curvature import curvatures
from ..diagnostics.event_log import EventLog
from ..diagnostics.monitor import Monitor, survey
from ..diagnostics.stages import over_training
from ..diagnostics.weighting import balance_of
from ..errors import InputError, Interrupted, WakelensError
from ..files import read_arrays, write_arrays
from ..models.pinn import PINN
from ..progress import log, progress
from ..runtime import computing
from .assembly import Training, freeze
from .task import Results

CHECKPOINT_SECONDS = 15.0
LOGGED_STEPS = 200
RETRIES = 3
RETRY_FACTOR = 0.3
BLOW_UP = 1e4  # losses are dimensionless, and near one for an untrained model
KEPT_CHECKPOINTS = 2


def named_variables(model: PINN, optimizer: Any) -> dict[str, Any]:
    """Every variable that training changes, by name. Fixed points are rebuilt, not stored."""
    named = {"step": model.step} | {f"predictor/{weight.path}": weight for weight in model.trainable_weights}
    # The learning rate is left out: after a divergence it must stay as small as it has been made.
    slots = (slot for slot in (optimizer.variables if optimizer else ()) if slot.name != "learning_rate")
    named |= {f"optimizer/{slot.name}": slot for slot in slots}
    for name, record in model.zonal.items():
        named |= {f"zonal/{name}/{weight.name}": weight for weight in record.weights}
    for name, term in model.terms.items():
        fixed = () if term.points.adaptive else (*term.points.buffers, term.points.count)
        changing = (weight for weight in term.weights if not any(weight is buffer for buffer in fixed))
        named |= {f"term/{name}/{weight.name}": weight for weight in changing}
    return named


class Checkpoints:
    """Everything that training changes is saved atomically, and loaded without running code."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: set[Path] = set()

    def _files(self) -> list[Path]:
        return sorted(set(self.folder.glob("step-*.npz")) - self.damaged, reverse=True)

    def save(self, model: PINN, optimizer: Any, notes: dict[str, Any], kept: Mapping[str, Array]) -> None:
        """`notes` are plain values, and `kept` are the arrays that callbacks have set aside."""
        arrays = {name: variable.numpy() for name, variable in named_variables(model, optimizer).items()}
        arrays |= {f"kept/{name}": values for name, values in kept.items()}
        path = self.folder / f"step-{model.steps_done:010d}.npz"
        write_arrays(path, arrays | {"notes": np.frombuffer(json.dumps(notes).encode(), np.uint8)})
        self.damaged.discard(path)
        # Anything later is from before a return to an earlier state. The start is kept as a last resort.
        earlier = [file for file in self._files() if file <= path]
        for file in set(self.folder.glob("step-*.npz")) - {*earlier[:KEPT_CHECKPOINTS], earlier[-1]}:
            file.unlink()

    def restore(self, model: PINN, optimizer: Any = None, skip: int = 0) -> dict[str, Any]:
        """Loads the newest sound checkpoint, less `skip`. The result is its notes, with the `kept` arrays."""
        variables, files = named_variables(model, optimizer), self._files()
        for path in files[min(skip, len(files) - 1) :]:
            try:
                arrays = read_arrays(path)
            except InputError as damage:
                log.warning(f"{damage}; going back to the checkpoint before it.")
                self.damaged.add(path)
                continue
            shapes = {name: values.shape for name, values in arrays.items()}
            if any(shapes.get(name) != tuple(variable.shape) for name, variable in variables.items()):
                cause = "config.toml has changed since it was saved"
                raise WakelensError(f"{path} does not fit the settings: {cause}")
            for name, variable in variables.items():
                variable.assign(arrays[name])
            kept = {name[5:]: values for name, values in arrays.items() if name.startswith("kept/")}
            return json.loads(arrays["notes"].tobytes()) | {"kept": kept}
        return {}


class _Diverged(Exception):
    pass


class _Supervisor(Monitor):
    """Beyond logging, it shows progress, saves sound states, and ends `fit` on a signal or a blow-up."""

    def __init__(self, training: Training, checkpoints: Checkpoints, events: EventLog) -> None:
        steps, stride = training.most_steps, training.blueprint.stride
        super().__init__(events, stride * max(1, steps // (stride * LOGGED_STEPS)), steps)
        self.training, self.checkpoints = training, checkpoints
        self.retries, self.seconds, self.signal = 0, 0.0, 0
        self.saved_at = time.monotonic()
        self.set_model(training.model)

    def restore(self, optimizer: Any, skip: int = 0) -> None:
        notes = self.checkpoints.restore(self.model, optimizer, skip)
        self.training.blueprint.kept.update(notes.get("kept", {}))
        self.history = notes.get("history", [])
        self.log.cut_to(notes.get("event_bytes", 0))
        self.retries = max(self.retries, notes.get("retries", 0))
        self.seconds = max(self.seconds, notes.get("seconds", 0.0))

    def save(self, optimizer: Any) -> None:
        if not all(np.isfinite(weight.numpy()).all() for weight in self.model.trainable_weights):
            raise _Diverged(f"the weights are no longer finite at step {self.model.steps_done}")
        self.seconds += time.monotonic() - self.saved_at
        self.saved_at = time.monotonic()
        notes = {"history": self.history, "event_bytes": self.log.size}
        notes |= {"retries": self.retries, "seconds": self.seconds}
        self.checkpoints.save(self.model, optimizer, notes, self.training.blueprint.kept)

    def fit(self, optimizer: Any) -> None:
        training, stride = self.training, self.training.blueprint.stride
        self.save(optimizer)
        if self.model.steps_done >= training.steps:
            training.prepare_points()
            return
        with progress("Training", training.most_steps) as self.report:
            self.model.train_to(training.steps, optimizer, [*training.callbacks, self], stride)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        step, self.last_step = self.model.steps_done, self.training.steps
        self.model.stop_training = step >= self.last_step
        for term in self.training.blueprint.terms:
            # One point at a sharp edge can make an equation's residual huge in a sound model.
            if not float(logs[term.name]) < (math.inf if term.role == "equation" else BLOW_UP):
                raise _Diverged(f"the {term.name} loss reached {float(logs[term.name]):.3g} at step {step}")
        super().on_train_batch_end(batch, logs)
        losses = "  ".join(f"{name} {float(logs[name]):.1e}" for name in self.model.zonal)
        self.report(step + self.training.most_steps - self.last_step, losses)
        due = time.monotonic() - self.saved_at > CHECKPOINT_SECONDS
        if due or self.signal or step == self.last_step:
            self.save(self.model.optimizer)
        if self.signal:
            raise Interrupted(f"stopped at step {step}", self.signal)

    @contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """Lets the steps under way finish, so that the state saved on a signal is whole."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        previous = {n: signal.signal(n, lambda number, _: setattr(self, "signal", number)) for n in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


@computing()
def train(training: Training, checkpoints: Path, tensorboard: Path) -> Results:
    """Trains, or goes on from the last checkpoint. The results are the history and the zonal diagnostics."""
    supervisor = _Supervisor(training, Checkpoints(checkpoints), EventLog(tensorboard))
    supervisor.restore(None)
    setbacks = 0
    with supervisor.deferring_signals():
        while True:
            optimizer = training.blueprint.optimizer(RETRY_FACTOR**supervisor.retries)
            optimizer.build(training.model.trainable_weights)
            # A state that blew up twice may itself be bad, so each further setback goes back further.
            supervisor.restore(optimizer, skip=max(setbacks - 1, 0))
            try:
                supervisor.fit(optimizer)
                break
            except _Diverged as cause:
                if supervisor.retries == RETRIES:
                    effort = f"even with steps {RETRY_FACTOR**-RETRIES:.0f} times smaller"
                    advice = "check the scales and the learning rate"
                    raise WakelensError(f"training diverged: {cause}, {effort}; {advice}") from None
                log.warning(f"Training diverged: {cause}; going back, to try a smaller step.")
                supervisor.retries += 1
                setbacks += 1
    return _diagnostics(training, supervisor)


def _diagnostics(training: Training, supervisor: _Supervisor) -> Results:
    model, history = training.model, supervisor.history
    metrics, samples = survey(model)
    metrics["zonal_training"] = over_training(history, list(model.zonal), training.steps)
    supervisor.log.stages(metrics["zonal_training"])
    plan = training.blueprint
    roles = {term.name: term.role for term in plan.terms}
    # Curvatures judge fixed weights under gradient steps. Least squares is not held back by a stiff term,
    # and a robust loss sets its own weights, which rightly favour the equation over noisy data.
    if {"equation"} < set(roles.values()) and not (plan.least_squares or plan.robust):
        metrics["balance"] = balance_of(curvatures(model, roles), roles)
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
