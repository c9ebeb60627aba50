"""TensorBoard."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec

import numpy as np
from pytorch_lightning import loggers

from sodlab.atomic import confined
from sodlab.errors import SodlabError
from sodlab.training.loggers.base import LoggedRun, RunLogger


class TensorBoardLogger(RunLogger, loggers.TensorBoardLogger):
    """Writes event files to the run folder's `tensorboard/`.

    Example:
        `sodlab train logger=tensorboard`
    """

    def __init__(self) -> None:
        if not find_spec("tensorboard"):
            raise SodlabError("TensorBoard is not installed. Run: pip install tensorboard")

    def start(self, run: LoggedRun) -> None:
        from torch.utils.tensorboard import SummaryWriter

        super().__init__(confined(run.folder / "tensorboard"), "", "", default_hp_metric=False)
        self._experiment = SummaryWriter(self.log_dir)

    @property
    def log_dir(self) -> str:
        return self.save_dir  # Lightning would expand a `$NAME` in the path

    def log_panel(self, name: str, panel: np.ndarray, updates: int) -> None:
        self.experiment.add_image(name, panel, updates, dataformats="HWC")

    def log_pr_curve(self, name: str, curves: Mapping[str, Sequence[float]], updates: int) -> None:
        precision, recall = np.array(curves["precision"]), np.array(curves["recall"])
        # The curve is a mean over images, so no pixel counts stand behind it.
        counts = (np.ones_like(precision),) * 4
        self.experiment.add_pr_curve_raw(name, *counts, precision, recall, updates, len(precision))

    def save(self) -> None:
        self.experiment.flush()  # without Lightning's hparams.yaml, as the run has config.yaml
