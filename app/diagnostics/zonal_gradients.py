"""Zonal gradient diagnostics for any Keras model, physics-informed or not."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import time_ns
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..geometry.zones import WHOLE
from ..models.zonal_split import columns_of, split_gradient, weights_reached
from ..physics.fields import Tensor
from ..runtime import keras, tf
from ..schema import unknown_name
from .event_log import EventLog
from .noise import NOISE_BATCHES, moments, with_noise
from .stages import over_training
from .statistics import summarise

PointLoss = Callable[[Any, Tensor, Tensor], Tensor]


class ZonalGradients(keras.callbacks.Callback):
    """Every `every` epochs, splits the loss's gradient on a batch of (`x`, `y`) by zone, for TensorBoard.

    `zones` maps each name to a function of `x` that marks the zone's samples, or to such a mask. The first
    match wins, and samples in no zone form "rest". `loss(model, x, y)` gives a loss for each sample; by
    default it is the loss that the model was compiled with. `layers` names the layers whose kernels get
    histograms, by default the first and the last. After `fit`, `summary` holds the statistics at the end,
    and `stages` holds those over that whole training and over each third of its epochs.
    """

    def __init__(
        self,
        x: Any,
        y: Any = None,
        *,
        zones: Mapping[str, Any],
        log_dir: Path | str = "logs",
        loss: PointLoss | None = None,
        layers: Sequence[str] = (),
        batch_size: int = 1024,
        every: int = 1,
        name: str = "loss",
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.data = keras.tree.map_structure(lambda part: None if part is None else np.asarray(part), (x, y))
        self.zones, self.labels = _label(self.data[0], zones)
        self.loss, self.layers, self.name, self.every = loss or _compiled_loss, layers, name, every
        self.batch_size, self.rng = min(batch_size, len(self.labels)), np.random.default_rng(seed)
        self.log = EventLog(log_dir, f"{time_ns()}.wakelens")
        self.summary: dict[str, Any] = {}
        self.stages: dict[str, Any] = {}
        self._history: list[dict[str, float]] = []  # a row for each epoch, with the statistics if it has any
        self._split: Any = None

    def set_model(self, model: Any) -> None:
        super().set_model(model)
        self._split = None

    def on_train_begin(self, logs: Any = None) -> None:
        self._history, self._skipped = [], 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._skipped = epoch - len(self._history)  # by `initial_epoch`
        row: dict[str, float] = {"step": len(self._history) + 1}
        if (epoch + 1) % self.every == 0:
            splits = [self._split_a_batch() for _ in range(NOISE_BATCHES)]
            row |= self.log.zonal(epoch + 1, self.name, splits[0], splits, self.zones, self._watched)
        self._history.append(row)

    def on_train_end(self, logs: Any = None) -> None:
        summaries = over_training(self._history, [self.name], len(self._history))
        self.log.stages(summaries, self._skipped)
        self.stages = summaries.get(self.name, {})
        self.summary = self.measure(self.model)

    def measure(self, model: Any, batches: int = 16) -> dict[str, Any]:
        """Statistics of `model` as it is now, averaged over `batches`. It needs no call of `fit`."""
        if model is not self.model:
            self.set_model(model)
        splits = [self._split_a_batch() for _ in range(batches)]
        return with_noise(summarise(splits, self.zones, self._watched), moments(splits))

    def _split_a_batch(self) -> Any:
        # In order, so that batches which hold every sample are the same to the last digit.
        rows = np.sort(self.rng.choice(len(self.labels), self.batch_size, replace=False))
        x, y = keras.tree.map_structure(lambda part: _batch(part, rows, self.model), self.data)
        if self._split is None:
            self._prepare(x, y)
        return self._split(x, y, tf.constant(self.labels[rows]))

    def _prepare(self, x: Tensor, y: Tensor) -> None:
        def point_losses(x: Tensor, y: Tensor) -> Tensor:
            losses = self.loss(self.model, x, y)
            if tuple(losses.shape[:1]) != (self.batch_size,):
                received = f"a tensor of shape {losses.shape}"
                raise InputError(f"loss must give a value for each sample, not {received}")
            return tf.reduce_mean(tf.reshape(losses, [self.batch_size, -1]), axis=1)

        point_losses(x, y)  # builds a model that has not been called yet
        weights = weights_reached(lambda: point_losses(x, y), self.model.trainable_weights)
        # A layer's kernel is its first weight with two or more axes, whatever the layer calls it.
        kernels = {w.path.split("/")[-2]: w for w in reversed(weights) if len(w.shape) > 1 and "/" in w.path}
        ordered = [w for w in weights if any(w is kernel for kernel in kernels.values())] or weights
        for layer in self.layers:
            if layer not in kernels:
                raise InputError(unknown_name("layer", layer, kernels))
        ends = {"first": ordered[0], "last": ordered[-1]}
        chosen = {layer: kernels[layer] for layer in self.layers} or ends
        self._watched = {layer: columns_of(kernel, weights) for layer, kernel in chosen.items()}
        self._split = tf.function(
            lambda x, y, labels: split_gradient(lambda: point_losses(x, y), labels, len(self.zones), weights)
        )


def _batch(values: Array | None, rows: Array, model: Any) -> Tensor:
    """Floats take the type of the model's weights, which need not be Keras's `floatx`."""
    dtype = model.trainable_weights[0].dtype if model.trainable_weights else model.dtype
    return None if values is None else tf.constant(values[rows], dtype if values.dtype.kind == "f" else None)


def _compiled_loss(model: Any, x: Tensor, y: Tensor) -> Tensor:
    stated = getattr(model, "loss", None)
    if y is None or not stated or isinstance(stated, list | tuple | dict):
        remedy = "give y and compile the model with a single loss"
        raise InputError(f"give loss=function(model, x, y), or {remedy}")
    loss, predicted = keras.losses.get(stated), model(x, training=False)
    if y.shape.rank == 1 and tuple(predicted.shape[1:]) == (1,):
        y = y[:, None]
    return (loss.call if isinstance(loss, keras.losses.Loss) else loss)(y, predicted)


def _label(x: Any, zones: Mapping[str, Any]) -> tuple[list[str], Array]:
    if reserved := {WHOLE, "rest"} & zones.keys():
        raise InputError(f"zones: the name '{reserved.pop()}' is reserved; choose another")
    labels = np.full(len(keras.tree.flatten(x)[0]), len(zones))
    for index, (name, zone) in reversed(list(enumerate(zones.items()))):
        mask = np.asarray(zone(x) if callable(zone) else zone)
        if mask.dtype != bool or mask.size != len(labels):
            raise InputError(f"zone '{name}' must mark each of the {len(labels)} samples true or false")
        labels[mask.ravel()] = index
    return [*zones, "rest"][: max(len(zones), labels.max() + 1)], labels
