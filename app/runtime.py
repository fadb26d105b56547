"""Imports TensorFlow and Keras quietly, and leaves their settings alone. Take `tf` and `keras` from here."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .errors import WakelensError


def _require_tensorflow_backend() -> None:
    loaded = sys.modules.get("keras")
    backend = loaded.config.backend() if loaded else os.environ.get("KERAS_BACKEND") or "tensorflow"
    if backend != "tensorflow":
        need = f"Wakelens needs Keras's TensorFlow back end, but this program uses '{backend}'"
        raise WakelensError(f"{need}: set KERAS_BACKEND=tensorflow before Keras is imported")


@contextmanager
def _quietly() -> Iterator[None]:
    """Silences TensorFlow's C++ side, which logs while loading, before it reads its own log level."""
    defaults = {"KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "3"}
    unset = {name: value for name, value in defaults.items() if not os.environ.get(name)}
    os.environ.update(unset)
    sys.stderr.flush()
    original = os.dup(2)
    with open(os.devnull, "w") as sink:  # noqa: PTH123
        os.dup2(sink.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
        for name in unset:
            del os.environ[name]


_require_tensorflow_backend()
with _quietly():
    import keras
    import tensorflow as tf

    tf.config.list_physical_devices()


@contextmanager
def computing() -> Iterator[None]:
    """Wakelens trains and evaluates under these settings. The host's own come back afterwards."""
    for gpu in tf.config.list_physical_devices("GPU"):
        with suppress(RuntimeError, ValueError):  # the host has already started or divided this GPU
            tf.config.experimental.set_memory_growth(gpu, True)
    tf32, floatx = tf.config.experimental.tensor_float_32_execution_enabled(), keras.config.floatx()
    # Keras fixes its default policy on first use, which must see the host's `floatx` and not ours.
    keras.config.dtype_policy()
    # TF32 keeps three decimal digits, too few for second derivatives.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    keras.config.set_floatx("float32")  # optimisers keep their learning rates in it
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(tf32)
        keras.config.set_floatx(floatx)


def compiled(function: Callable[..., Any]) -> Any:
    """Has XLA compile the function. AutoGraph is left out, since it takes seconds and no branch needs it."""
    return tf.function(function, jit_compile=True, autograph=False)


def usable_cores() -> int:
    """The cores that this process may use, which a container or a batch system often limits."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, tf.config.threading.get_intra_op_parallelism_threads() or allowed)


__all__ = ["compiled", "computing", "keras", "tf", "usable_cores"]
