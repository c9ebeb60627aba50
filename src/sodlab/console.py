"""Results on standard output; messages and progress on standard error."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Self, TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as RichProgress

from sodlab.errors import SodlabError, describe

JOB_VARIABLE = "SODLAB_PARALLEL_JOB"
"""Holds a job's number where other jobs write to the same terminal or log."""

_SECONDS_BETWEEN_LINES = 30


def show(result: str) -> None:
    """Print what a job was run for."""
    _write(result, sys.stdout)


def tell(message: str) -> None:
    """Print a message for the user."""
    _write(message, sys.stderr)


def warn(message: str) -> None:
    """Print something that the user should know before trusting a result."""
    tell(f"Warning: {message}")


@contextmanager
def exit_on_mistakes() -> Iterator[None]:
    """End the process with a message, not a traceback, on what the user can mend."""
    try:
        yield
    except (SodlabError, OSError) as error:
        tell(f"Error: {describe(error)}")
        sys.exit(1)


def _write(text: str, stream: TextIO) -> None:
    job = f"#{os.environ[JOB_VARIABLE]} " if JOB_VARIABLE in os.environ else ""
    # One write, so that parallel jobs cannot cut into each other's lines.
    print("".join(f"{job}{line}\n" for line in text.split("\n")), end="", file=stream, flush=True)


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
        self._task = self._bar.add_task(label, total=total)
        # Parallel jobs would draw their bars over each other.
        self._on_terminal = sys.stderr.isatty() and JOB_VARIABLE not in os.environ

    def __enter__(self) -> Self:
        if self._on_terminal:
            self._bar.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._on_terminal:
            self._bar.stop()

    def advance(self, steps: int = 1) -> None:
        """Count finished steps."""
        self._done += steps
        if self._on_terminal:
            self._bar.update(self._task, completed=self._done)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            tell(f"{self._label}: {self._done}/{self._total}")
