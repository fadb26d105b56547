"""The process of one job: `resume`, with its output in the folder's log."""

import os
import signal
import sys
import threading
import time
from typing import NoReturn

from ..errors import WakelensError
from ..runs.folder import RunFolder
from . import main as command_line

WATCH_SECONDS, REPEAT_SECONDS = 0.2, 2.0
PATIENCE_SECONDS = 10.0


def _exit_with_parent(parent: int) -> None:
    """An orphan would hold the folder's lock against the job that replaces it."""
    while os.getppid() == parent:
        time.sleep(WATCH_SECONDS)
    os._exit(1)


def _holds_ticket(folder: RunFolder, ticket: str) -> bool:
    try:
        return folder.ticket.read_text(encoding="utf-8") == ticket
    except OSError:
        return False


def _stop_without_ticket(folder: RunFolder, ticket: str) -> None:
    """The command that submitted this job takes the ticket away when it stops."""
    while _holds_ticket(folder, ticket):
        time.sleep(WATCH_SECONDS)
    while True:  # a signal that arrives during an import or a finaliser can be lost
        os.kill(os.getpid(), signal.SIGTERM)  # on which a job saves its state
        time.sleep(REPEAT_SECONDS)


def main(path: str, ticket: str) -> NoReturn:
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    folder = RunFolder(path)
    threading.Thread(target=_stop_without_ticket, args=(folder, ticket), daemon=True).start()
    with folder.log.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    # The ticket is read under the lock, so no job goes on once its command has found the folder free.
    try:
        with folder.locked(PATIENCE_SECONDS):
            if not _holds_ticket(folder, ticket):
                sys.exit("error: interrupted")
            command_line(["resume", path])
    except WakelensError as error:
        sys.exit(f"error: {error}")
