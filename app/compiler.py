"""Options of the XLA compiler. They hold for a whole process, so programs set them, never the library."""

import os


def tune_compiler() -> None:
    """Call before anything is compiled. The user's own `XLA_FLAGS` win."""
    # On an x86 CPU, oneDNN's matrix products make a training step about a tenth faster.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_experimental_onednn_custom_call=true")
