"""Follows a PINN's training, and surveys its gradients afterwards."""

from collections.abc import Sequence
from typing import Any

from ..arrays import Array
from ..errors import InputError
from ..geometry import Zones
from ..models.pinn import PINN
from ..models.zonal_split import columns_of
from ..runtime import computing, keras, tf
from ..schema import unknown_name
from .event_log import EventLog
from .metrics import Metrics
from .noise import NOISE_BATCHES, moments, with_noise
from .statistics import Split, layer_gradients, summarise

SURVEY_BATCHES = 16


def watched_layers(model: PINN, term: str, names: Sequence[str] = ()) -> dict[str, slice]:
    """Where the kernels called `names` lie in a term's gradient; by default each network's first and last."""
    kernels: dict[str, Any] = {}
    for network in model.predictor.networks:
        first, last = network.dense[0].kernel, network.dense[-1].kernel
        kernels |= {f"{network.name}_first": first, f"{network.name}_last": last}
        if names:
            kernels |= {layer.name: layer.kernel for layer in network.dense}
    for name in names:
        if name not in kernels:
            raise InputError(unknown_name("layer", name, kernels))
    weights = model.weights_of(term)
    reached = [name for name in names or kernels if any(weight is kernels[name] for weight in weights)]
    return {name: columns_of(kernels[name], weights) for name in reached}


def coming_splits(model: PINN, count: int, zones: Zones | None = None) -> dict[str, list[Split]]:
    """Each zonal term's split of the next `count` batches, all at the present weights."""
    splits: dict[str, list[Split]] = {name: [] for name in model.zonal}
    for step in range(model.steps_done + 1, model.steps_done + 1 + count):
        drawn = model.zonal_batches(tf.constant(step, "int64"))
        if zones is not None:
            labels = {name: tf.constant(zones.label(drawn[name].points.numpy()), "int64") for name in drawn}
            drawn = {name: drawn[name]._replace(zones=labels[name]) for name in drawn}
        for name, split in model.splits(drawn, len(zones or model.zone_names)).items():
            splits[name].append(split)
    return splits


class Monitor(keras.callbacks.Callback):
    """Logs the losses every `period` steps, and each zonal split that `train_step` makes.

    `history` holds the same scalars as the event log, a row for each logged step.
    """

    def __init__(self, log: EventLog, period: int, last_step: int) -> None:
        super().__init__()
        self.log, self.period, self.last_step = log, period, last_step
        self.history: list[dict[str, float]] = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        model, step = self.model, self.model.steps_done
        split_now = model.zonal_interval and step % model.zonal_interval == 0
        if step % self.period and step != self.last_step and not split_now:
            return
        row = {f"loss/{'total' if name == 'loss' else name}": float(value) for name, value in logs.items()}
        row |= {f"loss_weight/{name}": term.effective_weight() for name, term in model.terms.items()}
        row["optimizer/learning_rate"] = float(model.optimizer.learning_rate)
        self.log.scalars(step, row)
        if split_now:
            row |= self._log_splits(step)
        self.history.append({"step": step, **row})

    def _log_splits(self, step: int) -> dict[str, float]:
        model, row = self.model, dict[str, float]()
        sampled = [name for name in model.zonal if model.terms[name].points.batch_size]
        further = coming_splits(model, NOISE_BATCHES) if sampled else {}
        for name, record in model.zonal.items():
            split = record.read()
            # A term that takes all its points at every step would only draw the same batch again.
            independent = further[name] if name in sampled else [split, split]
            layers = watched_layers(model, name)
            row |= self.log.zonal(step, name, split, independent, model.zone_names, layers)
        return row


@computing()
def survey(
    model: PINN, batches: int = SURVEY_BATCHES, layers: Sequence[str] = (), zones: Zones | None = None
) -> tuple[Metrics, dict[str, Array]]:
    """Zonal metrics at the present weights, and one batch's kernel gradients keyed `term/layer/zone`."""
    watched = {name: watched_layers(model, name, layers) for name in model.zonal}
    names, splits = zones.names if zones else model.zone_names, coming_splits(model, batches, zones)
    metrics: Metrics = {"zonal": {}, "gradients": {}}
    samples: dict[str, Array] = {}
    for name, columns in watched.items():
        summary = with_noise(summarise(splits[name], names, columns), moments(splits[name]))
        metrics["zonal"][name] = summary.pop("zones")
        metrics["gradients"][name] = {**summary, "weight": model.terms[name].effective_weight()}
        for layer, by_zone in layer_gradients(splits[name][0], names, columns).items():
            samples |= {f"{name}/{layer}/{zone}": values for zone, values in by_zone.items()}
    return metrics, samples
