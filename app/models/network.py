"""A multilayer perceptron that propagates jets, and the serialisation that every stored layer shares."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..physics.fields import Tensor
from ..runtime import keras, tf
from .expansions import ACTIVATIONS
from .jet import Jet

register = keras.saving.register_keras_serializable(package="wakelens")
Trace = list[tuple[Any, Tensor, Tensor]]
"""Each dense layer with its input and its product, streams stacked along the points."""


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


class Configured:
    """Mixin for a Keras layer whose constructor arguments are attributes of the same names."""

    stored: tuple[str, ...] = ()

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})  # whatever Keras's `floatx` is

    def get_config(self) -> dict[str, Any]:
        own = {name: _plain(getattr(self, name)) for name in self.stored}
        return {**keras.layers.Layer.get_config(self), **keras.saving.serialize_keras_object(own)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**{name: keras.saving.deserialize_keras_object(value) for name, value in config.items()})


@register
class Network(Configured, keras.layers.Layer):
    """Gives the named `fields` as `offset + scale * perceptron(features)`."""

    stored = ("fields", "widths", "activation", "scale", "offset", "seed")

    def __init__(
        self,
        fields: Sequence[str],
        widths: Sequence[int],
        activation: str = "swish",
        scale: ArrayLike = 1.0,
        offset: ArrayLike = 0.0,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.fields, self.widths, self.activation = tuple(fields), tuple(widths), activation
        self.scale, self.offset, self.seed = np.asarray(scale), np.asarray(offset), seed
        seeds = np.random.default_rng([seed, *"".join(fields).encode()]).integers(2**30, size=len(widths) + 1)
        self.dense = []
        for depth, (units, own_seed) in enumerate(zip([*widths, len(fields)], seeds.tolist(), strict=True)):
            options = {"kernel_initializer": keras.initializers.GlorotUniform(own_seed), "dtype": self.dtype}
            self.dense.append(keras.layers.Dense(units, name=f"{self.name}_{depth}", **options))

    def build(self, input_shape: Sequence[int | None]) -> None:
        for layer, fan_in in zip(self.dense, [input_shape[-1], *self.widths], strict=True):
            layer.build((None, fan_in))

    def propagate(self, jet: Jet, trace: Trace | None = None) -> Jet:
        for layer in self.dense:
            # One tall product is faster than one for each stream.
            stacked = tf.concat(list(jet.streams.values()), axis=0)
            product = tf.matmul(stacked, layer.kernel)
            if trace is not None:
                trace.append((layer, stacked, product))
            jet = Jet(jet.plan, tf.split(product, len(jet.streams))) + layer.bias
            if layer is not self.dense[-1]:
                jet = jet.activated(ACTIVATIONS[self.activation])
        return jet * self.scale.astype(self.dtype) + self.offset.astype(self.dtype)


@register
class Unknowns(Configured, keras.layers.Layer):
    """Coefficients of an equation that are trained with the networks, each from a first guess.

    To a `Trace` it is a dense layer that has biases and no inputs.
    """

    stored = ("guesses",)

    def __init__(self, guesses: Mapping[str, float], **kwargs: Any) -> None:
        super().__init__(**{"name": "unknowns", **kwargs})
        self.guesses, self.units = {name: float(guess) for name, guess in guesses.items()}, len(guesses)
        self.bias = self.add_weight((self.units,), "zeros", name="changes")
        self.built = True

    def columns(self, points: Tensor, trace: Trace | None = None) -> dict[str, Tensor]:
        """Each coefficient's value at every point. It changes in units of its guess."""
        zeros = tf.zeros_like(points[:, :1], self.dtype)
        changes = zeros + self.bias
        if trace is not None:
            trace.append((self, zeros[:, :0], changes))
        guesses = enumerate(self.guesses.items())
        return {name: guess + (abs(guess) or 1.0) * changes[:, index] for index, (name, guess) in guesses}
