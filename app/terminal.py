"""Progress with time left, for terminals and for logs."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import Progress, TextColumn, TimeElapsedColumn

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

Report = Callable[[int, str], None]
LOG_INTERVAL_SECONDS = 15.0


@contextmanager
def progress(title: str, total: int) -> Iterator[Report]:
    """Yields `report(done, note)`: a live bar on a terminal, a line now and then in a log."""
    note_column = TextColumn("{task.fields[note]}", markup=False)
    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn(), note_column)
    bar = Progress(*columns, console=messages, disable=not messages.is_terminal)
    task = bar.add_task(title, total=total, note="")
    logged = time.monotonic()
    first: tuple[float, int] | None = None  # the pace counts from here, after compilation or a resumption

    def report(done: int, note: str) -> None:
        nonlocal logged, first
        now = time.monotonic()
        first = first or (now, done)
        if first[1] < done < total:
            seconds = (now - first[0]) * (total - done) / (done - first[1])
            note = f"{timedelta(seconds=round(seconds))} left  {note}"
        bar.update(task, completed=done, note=note)
        if bar.disable and (done >= total or now - logged > LOG_INTERVAL_SECONDS):
            logged = now
            messages.print(f"{title}: {done / total:.0%}  {note}".rstrip())

    with bar:
        yield report
