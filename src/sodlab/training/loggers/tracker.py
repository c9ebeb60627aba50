"""The interface to experiment trackers. The run folder is written whichever one is used."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from sodlab.console import warn


class TrackedRun(NamedTuple):
    """What a tracker is told about a run.

    Attributes:
        id: Stays the same when the run is resumed.
        study: The study's name.
        variant: The label and hash that the seeds of one config share.
        seed: The run's seed.
        config: The resolved config.
        folder: The run folder, for the tracker's own files.
        choices: Each config group's option and each swept value, to group runs by.
    """

    id: str
    study: str
    variant: str
    seed: int
    config: dict[str, Any]
    folder: Path
    choices: Mapping[str, str | float] = {}


class Tracker:
    """Receives a run's curves, scores and pictures. This base class drops them."""

    def start(self, run: TrackedRun) -> None:
        """Begin or resume a run."""

    def log(self, values: Mapping[str, float], updates: int) -> None:
        """Take the values that hold after so many updates."""

    def log_panel(self, name: str, panel: np.ndarray, updates: int) -> None:
        """Take an (H, W, 3) uint8 picture of images, masks and predictions."""

    def log_pr_curve(self, name: str, curves: Mapping[str, Sequence[float]], updates: int) -> None:
        """Take a test set's `precision` and `recall`, each by threshold."""

    def log_checkpoint(self, file: Path) -> None:
        """Take the checkpoint that the run was tested with."""

    def finish(self, *, failed: bool) -> None:
        """End the run. This is called whatever happened after `start`."""


@contextmanager
def guarded(tracker: Tracker, run: TrackedRun) -> Iterator[Tracker]:
    """Start and finish a tracker, whose errors never cost the run."""
    guard = cast(Tracker, _Guard(tracker))
    failed = True
    try:
        guard.start(run)
        yield guard
        failed = False
    finally:
        guard.finish(failed=failed)


class _Guard:
    """Passes each call on to a tracker, and warns of its first error."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._has_warned = tracker, False

    def __getattr__(self, method: str) -> Callable[..., None]:
        return partial(self._call, method)

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> None:
        try:
            getattr(self._tracker, method)(*arguments, **keywords)
        except Exception as error:
            if not self._has_warned:
                warn(f"The tracker has failed ({error}). The run goes on, and its folder is whole.")
            self._has_warned = True
