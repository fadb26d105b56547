"""Serialisation shared by every stored layer."""

from typing import Any

import numpy as np

from ..runtime import keras

register = keras.saving.register_keras_serializable(package="wakelens")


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
