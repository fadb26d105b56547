"""The command line. Commands import what is heavy only once their arguments have been checked."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import typer

from ..compiler import set_up_process
from ..errors import Interrupted, WakelensError
from .case import case

COMMANDS = (
    "reconstruct",
    "inspect",
    "simulate",
    "solve",
    "predict",
    "diagnose",
    "report",
    "export",
    "resume",
    "study",
)


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(case)
    for name in names:
        app.command()(getattr(import_module(f".{name}", __name__), name))
    return app


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    set_up_process()
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    first = arguments[0] if arguments else "--help"
    # Only the command that was asked for is imported; help and a misspelt name need them all.
    names = (
        [first] if first in COMMANDS else [] if first == "--case" and "--help" not in arguments else COMMANDS
    )
    try:
        sys.exit(build_app(names)(arguments or ["--help"], standalone_mode=False))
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
