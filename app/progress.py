"""Messages and progress. The library only logs; the command line and notebooks also show a bar."""

import html
import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from itertools import pairwise
from statistics import median

log = logging.getLogger("wakelens")

Report = Callable[[int, str], None]
"""Takes the amount that is done, and a note."""

Display = Callable[[str, int], AbstractContextManager[Report]]
"""Takes a title and the total amount."""

LOG_SECONDS, REDRAW_SECONDS = 15.0, 0.25
PACED_REPORTS = 40
display: Display | None = None  # a program may put its own here


@contextmanager
def progress(title: str, total: int) -> Iterator[Report]:
    """Yields the function by which a long job reports. It adds the time left to each note."""
    # The pace is a median, so that neither compilation nor work that is skipped counts.
    reports: deque[tuple[float, int]] = deque(maxlen=PACED_REPORTS)

    def report(done: int, note: str) -> None:
        if not reports or done > reports[-1][1]:
            reports.append((time.monotonic(), done))
        if len(reports) > 1 and done < total:
            pace = median(
                (end - start) / (after - before) for (start, before), (end, after) in pairwise(reports)
            )
            note = f"{timedelta(seconds=round(pace * (total - done)))} left  {note}"
        shown(done, note)

    with (display or _default_display)(title, total) as shown:
        yield report


@contextmanager
def _default_display(title: str, total: int) -> Iterator[Report]:
    """Shows a bar in a notebook, and elsewhere logs a line now and then."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    kind, seconds = (_notebook_bar, REDRAW_SECONDS) if hasattr(shell, "kernel") else (_log_lines, LOG_SECONDS)
    show, last, ended = kind(title, total), time.monotonic(), False

    def report(done: int, note: str) -> None:
        nonlocal last, ended
        # The end is shown at once, but only once: jobs go on reporting while their processes exit.
        if not ended and (done >= total or time.monotonic() - last > seconds):
            last, ended = time.monotonic(), done >= total
            show(done, note)

    yield report


def _log_lines(title: str, total: int) -> Report:
    return lambda done, note: log.info(f"{title}: {done / total:.0%}  {note}")


def _notebook_bar(title: str, total: int) -> Report:
    from IPython.display import HTML, DisplayHandle

    def bar(done: int, note: str) -> HTML:
        return HTML(f'{title} <progress value="{done}" max="{total}"></progress> {html.escape(note)}')

    handle = DisplayHandle()
    handle.display(bar(0, ""))
    return lambda done, note: handle.update(bar(done, note))
