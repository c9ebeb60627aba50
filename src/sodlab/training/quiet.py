"""Keeping Lightning's notices off the terminal."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# Advice from Lightning that does not apply: sodlab has chosen these things on purpose.
_IGNORED_WARNINGS = (
    ".*does not have many workers",
    ".*Consider setting `persistent_workers",
    ".*GPU available but not used",
    r".*module\(s\) in eval mode at the start of training",
    ".*LeafSpec",
    ".*is smaller than the logging interval",
    ".*resuming from a checkpoint that ended before the epoch ended",
    ".*It is recommended to use `self.log",
    "The `srun` command is available",
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's information, and those of its warnings that do not apply to sodlab."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    # It speaks only when it is asked to.
    logging.getLogger("pytorch_lightning.callbacks.model_summary").setLevel(logging.INFO)
    with warnings.catch_warnings():
        for message in _IGNORED_WARNINGS:
            warnings.filterwarnings("ignore", message)
        yield
