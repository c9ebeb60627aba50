"""The one place that prints: results on standard output, messages and progress on standard error.

Each argument is a line. Control characters within it are spelled out, so that a name can neither
steer the terminal nor forge a line.
"""

import io
import logging
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import TracebackType
from typing import Self, TextIO

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as RichProgress
from rich.table import Table
from rich.text import Text

from sodlab.errors import SodlabError, lines_of

JOB_VARIABLE = "SODLAB_PARALLEL_JOB"
"""Holds a job's number where other jobs write to the same terminal or log."""

_SECONDS_BETWEEN_LINES = 30
# Wider than any table: on a narrow terminal, lines had better wrap than digits be cut.
_NO_WIDTH_LIMIT = 10_000
# Controls, line separators, what reorders a line, and the bytes of a name that is not UTF-8.
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    r"""Return text with its control characters as Python writes them, such as `\n` and `\x1b`."""
    return _NOT_TEXT.sub(lambda found: ascii(found[0])[1:-1], text)


def show(*lines: str) -> None:
    """Print what a job was run for. Without arguments, print an empty line."""
    _write([*map(escape_controls, lines)], sys.stdout)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    """Print plain text cells: `labels` columns to the left, and the rest to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(Text(escape_controls(name)), justify="left" if index < labels else "right")
    for row in rows:
        table.add_row(*(Text(escape_controls(cell)) for cell in row))
    console = Console(width=_NO_WIDTH_LIMIT, highlight=False)
    with console.capture() as drawn:
        console.print(table)
    _write([line.rstrip(" ") for line in drawn.get().removesuffix("\n").split("\n")], sys.stdout)


def log(*lines: str) -> None:
    """Print a message for the user."""
    with _unless_nobody_listens():
        _write([*map(escape_controls, lines)], sys.stderr)


def warn(message: str) -> None:
    """Print something that the user should know before trusting a result."""
    log(f"Warning: {message}")


@contextmanager
def exit_on_mistakes() -> Iterator[None]:
    """End the process with a message, not a traceback, on what the user can mend."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # the locale may not have a name's letters
    try:
        yield
    except (SodlabError, OSError) as error:
        log(*lines_of(error, "Error: "))
        sys.exit(1)
    except MemoryError:
        log("Error: memory ran out. Lower the batch size, or use a machine with more.")
        sys.exit(1)


class LogHandler(logging.Handler):
    """Prints a library's log records as results."""

    def emit(self, record: logging.LogRecord) -> None:
        show(self.format(record).replace("\t", "    "))


def _write(lines: Sequence[str], stream: TextIO) -> None:
    job = f"#{os.environ[JOB_VARIABLE]} " if JOB_VARIABLE in os.environ else ""
    # One write, so that parallel jobs cannot cut into each other's lines.
    stream.write("".join(f"{job}{line}\n" for line in lines or [""]))
    stream.flush()


@contextmanager
def _unless_nobody_listens() -> Iterator[None]:
    """Drop messages once their terminal or pipe is closed: a job has yet to save."""
    try:
        yield
    except OSError:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), sys.stderr.fileno())


class Progress:
    """A context manager that shows how far work has come: a bar on a terminal, lines in a log."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done = label, total, 0
        self._last_line = time.monotonic()
        self._bar = RichProgress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
        )
        self._task = self._bar.add_task(escape_controls(label), total=total)
        # Parallel jobs would draw their bars over each other.
        self._on_terminal = sys.stderr.isatty() and JOB_VARIABLE not in os.environ

    def __enter__(self) -> Self:
        if self._on_terminal:
            with _unless_nobody_listens():
                self._bar.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._on_terminal:
            with _unless_nobody_listens():
                self._bar.stop()

    def advance(self, steps: int = 1) -> None:
        """Count finished steps."""
        self._done += steps
        if self._on_terminal:
            self._bar.update(self._task, completed=self._done)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            log(f"{self._label}: {self._done}/{self._total}")
