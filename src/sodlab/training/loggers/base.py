"""What sodlab's loggers add to Lightning's: they learn of their run when it starts."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pytorch_lightning.loggers import Logger
from pytorch_lightning.loggers.logger import DummyLogger

from sodlab.errors import SodlabError


class LoggedRun(NamedTuple):
    """What a logger is told about a run.

    Attributes:
        id: Stays the same when the run is resumed.
        study: The study's name.
        variant: The label and hash that the seeds of one config share.
        seed: The run's seed.
        config: The resolved config, and under `choices` the columns to group runs by.
        folder: The run folder, for the logger's own files.
        wandb_id: The id under which W&B has the run's earlier parts.
        is_only_run: Whether its command trains no other, so that `WANDB_RUN_ID` can mean it.
    """

    id: str
    study: str
    variant: str
    seed: int
    config: dict[str, Any]
    folder: Path
    wandb_id: str | None = None
    is_only_run: bool = True

    @property
    def name(self) -> str:
        return f"{self.variant}/seed{self.seed}"

    @property
    def group(self) -> str:
        return f"{self.study}/{self.variant}"


class RunLogger(Logger):
    """A logger that takes its id, names and folder from a run.

    A stranger's config may nest one, so nothing is imported, written or sent before `start`.
    `finalize` gets `success`, `failed` or `interrupted`.
    """

    _experiment: Any = None

    @abstractmethod
    def start(self, run: LoggedRun) -> None:
        """Begin or resume a run."""

    @property
    def experiment(self) -> Any:
        """The client."""
        if self._experiment is None:
            raise SodlabError(
                f"sodlab's {type(self).__name__} logs only the runs that sodlab trains. "
                "Give a Trainer of your own the class from pytorch_lightning.loggers."
            )
        return self._experiment

    @abstractmethod
    def log_panel(self, name: str, panel: np.ndarray, updates: int) -> None:
        """Take an (H, W, 3) uint8 picture of images, masks and predictions."""

    @abstractmethod
    def log_pr_curve(self, name: str, curves: Mapping[str, Sequence[float]], updates: int) -> None:
        """Take a test set's `precision` and `recall`, each by threshold."""

    def log_checkpoint(self, file: Path) -> None:
        """Take the checkpoint that the run was tested with."""


class NoLogger(DummyLogger):
    """Drops everything, and so does its `experiment`, whichever client it is taken for.

    Example:
        `sodlab train logger=none`
    """

    def __init__(self) -> None:
        super().__init__()
        self._experiment: Any = _NoClient()


class _NoClient:
    def __getattr__(self, name: str) -> Self:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __call__(self, *arguments: Any, **keywords: Any) -> Self:
        return self

    def __getitem__(self, key: Any) -> Self:
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def __iter__(self) -> Any:
        return iter(())  # or a loop over it would never end
