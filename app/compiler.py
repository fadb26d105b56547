"""Settings that hold for a whole process. Programs set them, never the library."""

import logging
import os


def tune_compiler() -> None:
    """Call before anything is compiled. The user's own `XLA_FLAGS` win."""
    # On an x86 CPU, oneDNN's matrix products make a training step about a tenth faster.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_experimental_onednn_custom_call=true")


def set_up_process() -> None:
    """The command line calls this before TensorFlow is imported."""
    tune_compiler()
    os.environ["KERAS_BACKEND"] = "tensorflow"  # whatever the user's other programs use
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
