"""All that the command line prints: results on standard output, messages and progress on standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import Progress, TextColumn, TimeElapsedColumn
from rich.table import Table as RichTable
from rich.text import Text

from .. import progress

if TYPE_CHECKING:
    from ..report.tables import Table
    from ..runs.run import Run

# It is wider than any table, since Rich would otherwise cut digits off to fit the terminal.
console = Console(width=1000, markup=False, emoji=False, highlight=False, soft_wrap=True)
messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
COLOURS = {
    r"^(ok|Verdict: good.*)\b": "green",
    r"^(warning|untested|Verdict: caution.*)\b": "yellow",
    r"^(refused|Verdict: unreliable.*)\b": "red",
}


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "Warning: " if record.levelno > logging.INFO else ""
        messages.print(label + record.getMessage())


def show_messages() -> None:
    """Sends the library's log to standard error, with a live bar for progress if that is a terminal."""
    progress.log.handlers, progress.log.propagate = [_Messages()], False
    progress.log.setLevel(logging.INFO)
    progress.display = _bar if messages.is_terminal else None


@contextmanager
def _bar(title: str, total: int) -> Iterator[progress.Report]:
    note = TextColumn("{task.fields[note]}", markup=False)
    with Progress(*Progress.get_default_columns()[:3], TimeElapsedColumn(), note, console=messages) as bar:
        task = bar.add_task(title, total=total, note="")
        yield lambda done, note: bar.update(task, completed=done, note=note)


def show(*parts: "Table | str") -> None:
    for part in parts:
        if isinstance(part, str):
            text = Text(part)
            for pattern, colour in COLOURS.items():
                text.highlight_regex(f"(?m){pattern}", colour)
            console.print(text)
        else:
            table = RichTable(*part.header, box=box.SIMPLE_HEAD, pad_edge=False)
            for row in part.rows:
                table.add_row(*row)
            console.print(part.title, style="bold")
            console.print(table)


def show_run(run: "Run") -> None:
    from ..runs.reporting import zonal_summary

    show("", *run.task.page().summary, *zonal_summary(run.folder, run.task), repr(run.verdict))
    show(f"Report: {run.folder.report}", f"Gradients: tensorboard --logdir {run.folder.tensorboard}")
