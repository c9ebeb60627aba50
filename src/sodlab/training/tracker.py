"""The interface to experiment trackers. The run folder is written whichever one is used."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class TrackedRun(NamedTuple):
    """What a tracker is told about a run.

    Attributes:
        id: Stays the same when the run is resumed.
        study: The study's name.
        variant: The label and hash that the seeds of one config share.
        seed: The run's seed.
        config: The resolved config.
        folder: The run folder, for the tracker's own files.
    """

    id: str
    study: str
    variant: str
    seed: int
    config: dict[str, Any]
    folder: Path


class Tracker:
    """Receives a run's curves, scores and pictures. This base class drops them."""

    def start(self, run: TrackedRun) -> None:
        """Begin or resume a run."""

    def log(self, values: Mapping[str, float], updates: int) -> None:
        """Take the values that hold after so many updates."""

    def log_panel(self, name: str, panel: np.ndarray, updates: int) -> None:
        """Take an (H, W, 3) uint8 picture of images, masks and predictions."""

    def finish(self, *, failed: bool) -> None:
        """End the run. This is called whatever happened after `start`."""
