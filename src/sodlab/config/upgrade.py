"""Bringing a stored config up to date. Nothing here may change a run's hash."""

from typing import Any

MAY_BE_TRACKER = "may_be_tracker"
"""Marks a `logger` of the user's from the time when those derived from `Tracker`."""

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
    # `callbacks` came when trackers went. Only importing the class could tell more.
    if "callbacks" not in config and not target.startswith("sodlab."):
        return config | {"logger": logger | {MAY_BE_TRACKER: True}}
    return config
