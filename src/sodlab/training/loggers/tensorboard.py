"""TensorBoard."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec

import numpy as np

from sodlab.atomic import confined
from sodlab.errors import SodlabError
from sodlab.training.loggers.tracker import TrackedRun, Tracker


class TensorBoardTracker(Tracker):
    """Writes event files to the run folder's `tensorboard/`."""

    def __init__(self) -> None:
        if not find_spec("tensorboard"):
            raise SodlabError("TensorBoard is not installed. Run: pip install tensorboard")

    def start(self, run: TrackedRun) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(confined(run.folder / "tensorboard"))

    def log(self, values: Mapping[str, float], updates: int) -> None:
        for name, value in values.items():
            self._writer.add_scalar(name, value, updates)

    def log_panel(self, name: str, panel: np.ndarray, updates: int) -> None:
        self._writer.add_image(name, panel, updates, dataformats="HWC")

    def log_pr_curve(self, name: str, curves: Mapping[str, Sequence[float]], updates: int) -> None:
        precision, recall = np.array(curves["precision"]), np.array(curves["recall"])
        # The curve is a mean over images, so no pixel counts stand behind it.
        counts = (np.ones_like(precision),) * 4
        self._writer.add_pr_curve_raw(name, *counts, precision, recall, updates, len(precision))

    def finish(self, *, failed: bool) -> None:
        self._writer.close()
