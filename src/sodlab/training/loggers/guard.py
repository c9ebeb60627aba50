"""The one guard between a run and its logger. The run folder is written whatever that does."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from inspect import ismethod
from itertools import count
from pathlib import Path
from typing import Any

from pytorch_lightning import loggers
from pytorch_lightning.loggers import Logger

from sodlab.atomic import confined, move
from sodlab.console import warn
from sodlab.training.loggers.base import LoggedRun, NoLogger, RunLogger

# What sodlab offers beyond Lightning's interface, and a logger need not take.
_OPTIONAL_METHODS = ("log_panel", "log_pr_curve", "log_checkpoint")


class GuardedLogger:
    """Stands in for a logger, even to `isinstance`, and turns its first error into a warning.

    Until `started`, it drops everything, as the ranks above 0 need it to.

    Args:
        folder: The run folder.
    """

    def __init__(self, folder: Path) -> None:
        self._logger: Logger = NoLogger()
        self._folder, self._has_warned = folder, False

    @contextmanager
    def started(self, build: Callable[[], Logger], run: LoggedRun) -> Iterator["GuardedLogger"]:
        """Build and start the logger for the block, and tell it how that has ended."""
        status = "failed"
        try:
            self._call(self._start, build, run)
            yield self
            status = "success"
        except (KeyboardInterrupt, SystemExit):
            # Lightning's own loggers know no such status.
            status = "interrupted" if isinstance(self._logger, RunLogger) else status
            raise
        finally:
            self._call(self._finish, status)

    def finalize(self, status: str) -> None:
        """Do nothing: the Trainer calls this before the run is tested."""

    @property
    def save_dir(self) -> str:
        """Where `trainer.log_dir` leads, which a logger without files would leave at `None`."""
        return self.__getattr__("save_dir") or str(self._folder)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._logger)

    def __getattr__(self, name: str) -> Any:
        try:
            found = getattr(self._logger, name)
        except Exception as error:
            if isinstance(error, AttributeError) and not hasattr(type(self._logger), name):
                if name not in _OPTIONAL_METHODS:
                    raise
            else:
                self._warn(error)
            return getattr(NoLogger(), name)
        return partial(self._call, found) if ismethod(found) else found

    def _start(self, build: Callable[[], Logger], run: LoggedRun) -> None:
        logger = build()
        if isinstance(logger, RunLogger):
            logger.start(run)
        elif isinstance(logger, loggers.CSVLogger):
            _start_beside_earlier_parts(logger)
        self._logger = logger
        if not isinstance(logger, RunLogger):
            logger.log_hyperparams(run.config)

    def _finish(self, status: str) -> None:
        logger = self._logger
        logger.finalize(status)
        if isinstance(logger, loggers.WandbLogger) and not isinstance(logger, RunLogger):
            # Lightning leaves that open, and the next run of this process would join it.
            logger.experiment.finish(exit_code=int(status != "success"))

    def _call(self, method: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return method(*arguments, **keywords)
        except Exception as error:
            self._warn(error)
            return None

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            warn(f"The logger has failed ({error}). The run goes on, and its folder is whole.")
        self._has_warned = True


def _start_beside_earlier_parts(logger: loggers.CSVLogger) -> None:
    """Number an earlier `metrics.csv`, which a CSVLogger with a fixed `version` would delete."""
    if (file := confined(Path(logger.log_dir)) / "metrics.csv").exists():
        parts = (file.with_stem(f"metrics_{number}") for number in count(1))
        move(file, next(part for part in parts if not os.path.lexists(part)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Experiment logs directory")
        _ = logger.experiment
