"""The command line: parse, call the library, print."""

import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from ..errors import Interrupted, WakelensError
from .commands import app
from .terminal import show_messages


def set_up_process() -> None:
    """Makes the settings that hold for a whole process, which the library leaves to programs."""
    # On an x86 CPU, oneDNN's matrix products make a training step about a tenth faster.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_experimental_onednn_custom_call=true")
    os.environ["KERAS_BACKEND"] = "tensorflow"  # whatever the user's other programs use
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    set_up_process()
    show_messages()
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        sys.exit(
            app(list(sys.argv[1:] if arguments is None else arguments) or ["--help"], standalone_mode=False)
        )
    except Interrupted as error:
        _fail(str(error), 128 + error.signal)
    except WakelensError as error:
        _fail(str(error), 2 if isinstance(error, ValueError) else 1)
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    except MemoryError:
        _fail("out of memory: use fewer frames, or smaller batches", 1)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        _fail(f"{error.filename}: {cause}" if error.filename else cause, 1)


def _interrupt(number: int, frame: object) -> NoReturn:
    raise Interrupted("interrupted", number)


def _fail(message: str, status: int) -> NoReturn:
    print(f"error: {' '.join(message.split())}", file=sys.stderr)
    sys.exit(status)
