"""Runs independent run folders to their end, here or on a Dask cluster.

Either way a job is one process that resumes one folder. So its memory is freed when it ends, its result
is the same wherever it runs, and a job that is lost goes on from its last checkpoint.
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from ..errors import WakelensError
from ..files import write_text
from ..flow.preparation import STEPS
from ..progress import progress
from .folder import RunFolder

POLL_SECONDS = 0.5
CONNECT_SECONDS = 10
STOP_SECONDS = 120  # a job saves its state first, and may have to finish compiling for that


def job_command(folder: RunFolder) -> list[str]:
    home, package = Path(__file__).resolve().parents[2], __name__.partition(".")[0]
    code = f"import sys; sys.path.append(sys.argv[1]); from {package} import cli; cli.run_job(*sys.argv[2:])"
    ticket = folder.ticket.read_text(encoding="utf-8")
    return [sys.executable, "-P", "-c", code, str(home), str(folder.path.resolve()), ticket]


@contextmanager
def _tickets(folders: Sequence[RunFolder]) -> Iterator[None]:
    """A job runs only while its folder holds its ticket, since Dask cannot stop a task that has begun."""
    try:
        for folder in folders:
            write_text(folder.ticket, uuid4().hex)
        yield
    finally:
        for folder in folders:
            folder.ticket.unlink(missing_ok=True)
        deadline = time.monotonic() + STOP_SECONDS
        for folder in folders:
            with suppress(WakelensError), folder.locked(max(deadline - time.monotonic(), 0)):
                pass  # its job has ended


def run_jobs(folders: Sequence[RunFolder], scheduler: str | None = None) -> None:
    """Finished folders are skipped. One failure does not stop the other jobs; it is raised after them."""
    waiting = [folder for folder in folders if not folder.finished]
    if not waiting:
        return
    with _tickets(waiting), progress(f"{len(waiting)} jobs" if len(waiting) > 1 else "1 job", 1000) as report:

        def show() -> None:
            finished = sum(folder.finished for folder in waiting)
            report(int(1000 * sum(map(_fraction_done, waiting)) / len(waiting)), f"{finished} finished")

        if scheduler is None:
            for folder in waiting:
                _run_here(folder, show)
        else:
            _run_on_cluster(waiting, scheduler, show)
        show()
    if failed := [folder for folder in waiting if not folder.finished]:
        first = f"{failed[0].path}: {_cause(failed[0])}"
        raise WakelensError(f"{len(failed)} of {len(waiting)} jobs failed; {first}")


def _fraction_done(folder: RunFolder) -> float:
    if folder.finished:
        return 1.0
    steps = [int(path.stem.removeprefix("step-")) for path in folder.checkpoints.glob("step-*.npz")]
    if not steps:
        return 0.0
    return 0.95 * max(steps) / folder.settings_table()["training"].get("steps", STEPS[1])


def _cause(folder: RunFolder) -> str:
    if not folder.log.exists():
        return "it never started; workers must see this folder and this Python at the same paths"
    last = (folder.log.read_text(encoding="utf-8", errors="replace").strip().splitlines() or [""])[-1]
    return last.removeprefix("error: ") if last.startswith("error: ") else f"it was killed; see {folder.log}"


def _run_here(folder: RunFolder, show: Callable[[], None]) -> None:
    with subprocess.Popen(job_command(folder)) as process:
        try:
            while process.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
                show()
        finally:
            folder.ticket.unlink(missing_ok=True)  # on which a job saves its state and stops


def _run_on_cluster(folders: Sequence[RunFolder], address: str, show: Callable[[], None]) -> None:
    try:
        from distributed import Client
    except ImportError:
        remedy = "pip install '.[cluster]' in a clone"
        raise WakelensError(f"--scheduler needs the `cluster` extra: {remedy}") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise WakelensError(f"--scheduler: cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        futures = client.map(subprocess.check_call, list(map(job_command, folders)), pure=False, retries=1)
        while not all(future.done() for future in futures):
            time.sleep(POLL_SECONDS)
            show()
        if any(future.cancelled() for future in futures):
            remedy = "run this again to go on from the checkpoints"
            raise WakelensError(f"lost the scheduler at {address}; {remedy}")
