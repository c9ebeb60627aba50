"""Bringing a stored config up to date. Nothing here may change a run's hash."""

from typing import Any

_RENAMED_LOGGERS = {
    "sodlab.training.Tracker": "sodlab.training.NoLogger",
    "sodlab.training.TensorBoardTracker": "sodlab.training.TensorBoardLogger",
    "sodlab.training.WandbTracker": "sodlab.training.WandbLogger",
}


def upgraded(config: Any) -> Any:
    """Return a config of any release as today's would be. A faulty one is left to its check."""
    logger = config.get("logger") if isinstance(config, dict) else None
    if not isinstance(logger, dict) or not isinstance(target := logger.get("_target_"), str):
        return config
    if target in _RENAMED_LOGGERS:
        return config | {"logger": logger | {"_target_": _RENAMED_LOGGERS[target]}}
    return config
