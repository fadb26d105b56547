"""The command line: parse, call the library, print."""

import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from itertools import count
from typing import NoReturn

import typer

from ..errors import Interrupted, WakelensError
from .commands import app
from .terminal import show_messages

WATCH_SECONDS, TICKS_PER_SIGNAL = 0.2, 5
PATIENCE_SECONDS = 10.0


def set_up_process() -> None:
    """Makes the settings that hold for a whole process, which the library leaves to programs."""
    # On an x86 CPU, oneDNN's matrix products and the widest vectors make a training step a seventh faster.
    flags = "--xla_cpu_experimental_onednn_custom_call=true --xla_cpu_prefer_vector_width=512"
    os.environ.setdefault("XLA_FLAGS", flags)
    # Imports, graphs and figures are millions of small objects, among which the collector finds nothing.
    gc.set_threshold(100_000)
    os.environ["KERAS_BACKEND"] = "tensorflow"  # whatever the user's other programs use
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    set_up_process()
    show_messages()
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        sys.exit(app(list(arguments) or ["--help"], standalone_mode=False))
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


def run_job(path: str, ticket: str) -> NoReturn:
    """The process of one job runs `resume`, with its output in the folder's log."""
    parent = os.getppid()
    from ..runs.folder import RunFolder

    def watch() -> None:
        for tick in count():
            if os.getppid() != parent:
                os._exit(1)  # an orphan would hold the folder's lock against the job that replaces it
            # The signal is repeated, since one that arrives during an import or a finaliser can be lost.
            if tick % TICKS_PER_SIGNAL == 0 and not folder.holds_ticket(ticket):
                os.kill(os.getpid(), signal.SIGTERM)  # on which a job saves its state
            time.sleep(WATCH_SECONDS)

    folder = RunFolder(path)
    threading.Thread(target=watch, daemon=True).start()
    with folder.log.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    # The ticket is read under the lock, so no job goes on once its command has found the folder free.
    try:
        with folder.locked(PATIENCE_SECONDS):
            if not folder.holds_ticket(ticket):
                _fail("interrupted", 1)
            main(["resume", path])
    except WakelensError as error:
        _fail(str(error), 1)


def _interrupt(number: int, frame: object) -> NoReturn:
    raise Interrupted("interrupted", number)


def _fail(message: str, status: int) -> NoReturn:
    print(f"error: {' '.join(message.split())}", file=sys.stderr)
    sys.exit(status)
