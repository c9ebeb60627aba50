"""The ranks above 0 of a run on several devices. Rank 0 holds the folder, prints and tests."""

import io
import os
from contextlib import redirect_stderr
from pathlib import Path

from sodlab.config.assembly import build_datamodule, stored_config
from sodlab.config.settings import Settings
from sodlab.config.user_code import user_code
from sodlab.engine.attempts import changed_code
from sodlab.engine.data import check_cache_of, recorded_sets
from sodlab.engine.opening import failure_recorded
from sodlab.engine.policy_context import PolicyContext
from sodlab.engine.train import FOLDER_VARIABLE, fit
from sodlab.engine.trained import checkpoint_at
from sodlab.errors import SodlabError
from sodlab.runs.folder import RunFolder
from sodlab.runs.record import Holdout
from sodlab.training.loggers.guard import GuardedLogger


def train_further_rank(settings: Settings) -> None:
    """Join the fit that rank 0 has begun, with the split that it has recorded."""
    folder = RunFolder(Path(os.environ[FOLDER_VARIABLE]))
    record = folder.record()
    with redirect_stderr(io.StringIO()), failure_recorded(folder):
        code = user_code(stored_config(settings))
        sets = recorded_sets(settings, record, check_cache_of(settings, read_only=True))
        if changed_code(record, code) or not sets:
            raise SodlabError("The run's code or data changed as it started. Repeat the command.")
        (training_set, val_set), holdout = sets, record.holdout or Holdout()
        context = PolicyContext(settings, training_set, val_set, holdout, folder)
        datamodule = build_datamodule(settings, training_set, holdout, context, val_set=val_set)
        initial_weights = checkpoint_at(settings.init_from) if settings.init_from else None
        fit(settings, folder, datamodule, GuardedLogger(folder.path), initial_weights)
