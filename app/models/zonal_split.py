"""Splits a loss's gradient by zone. It needs only per-point losses and labels, so any model can use it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..physics.fields import Tensor
from ..runtime import tf

Losses = Callable[[], Tensor]  # evaluates the loss at each point of a batch


class ZonalSplit(NamedTuple):
    """`proportions @ gradients` is the gradient of the whole loss (equation 13 of the zonal paper)."""

    proportions: Tensor  # (zones,)
    losses: Tensor  # (zones,): each zone's own mean loss
    gradients: Tensor  # (zones, parameters): of those means, flattened and joined in the weights' order


def weights_reached(point_losses: Losses, weights: Sequence[Any]) -> list[Any]:
    """Those of `weights` that the losses depend on, found by tracing alone."""
    reached: list[Any] = []

    @tf.function(autograph=False)
    def trace() -> None:
        with tf.GradientTape() as tape:
            losses = point_losses()
        gradients = tape.gradient(losses, list(weights))
        reached[:] = [weight for weight, found in zip(weights, gradients, strict=True) if found is not None]

    trace.get_concrete_function()
    return reached


def split_gradient(
    point_losses: Losses, labels: Tensor, zone_count: int, weights: Sequence[Any], fractions: Tensor = None
) -> ZonalSplit:
    """The gradient of each zone's mean loss on one batch. An empty zone gives zeros.

    `fractions` is each point's part in the whole mean; by default all are equal.
    """
    dtype = "float64" if weights[0].dtype == "float64" else "float32"  # half precision cannot hold the sums
    members = tf.one_hot(labels, zone_count, axis=0, dtype=dtype)
    members *= 1 / tf.cast(tf.size(labels), dtype) if fractions is None else fractions
    proportions = tf.reduce_sum(members, axis=1)

    def zone_gradient(averaging: Tensor) -> tuple[Tensor, Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(averaging * tf.cast(point_losses(), dtype))
        gradients = tape.gradient(loss, [weight.value for weight in weights], unconnected_gradients="zero")
        return loss, flattened(tf.cast(tf.convert_to_tensor(part), dtype) for part in gradients)

    averages = tf.math.divide_no_nan(members, proportions[:, None])
    shapes = tf.TensorSpec([], dtype), tf.TensorSpec([parameter_count(weights)], dtype)
    # A loop keeps the compiled program one backward pass long, however many zones there are.
    losses, gradients = tf.map_fn(zone_gradient, averages, fn_output_signature=shapes)
    return ZonalSplit(proportions, losses, gradients)


def flattened(tensors: Iterable[Tensor]) -> Tensor:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], axis=0)


def parameter_count(weights: Sequence[Any]) -> int:
    return sum(int(np.prod(weight.shape)) for weight in weights)


def columns_of(weight: Any, weights: Sequence[Any]) -> slice:
    """Where `weight` lies in a flattened gradient over `weights`."""
    index = next(i for i, candidate in enumerate(weights) if candidate is weight)
    return slice(parameter_count(weights[:index]), parameter_count(weights[: index + 1]))
