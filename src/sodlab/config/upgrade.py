"""Bringing a stored config up to date. Nothing here may change a run's hash."""

import re
from typing import Any

_RENAMED_LOGGERS = {
    "sodlab.training.Tracker": "sodlab.training.NoLogger",
    "sodlab.training.TensorBoardTracker": "sodlab.training.TensorBoardLogger",
    "sodlab.training.WandbTracker": "sodlab.training.WandbLogger",
}
# By name, because results are read without torch. A test holds this to timm's list.
_SINGLE_STRIDE_TRUNKS = re.compile(
    r"(test_|flexi|naflex|sam|con|deepseek_|gemma4_|qwen3_)?vit(\d|_|$|\.)|vitamin|deit|beit|eva"
    r"|aimv2|cait|xcit|tnt_|volo|(conv|g)?mixer|gmlp|resmlp"
)


def upgraded(config: Any) -> Any:
    """Return a config of any release as today's would be. A faulty one is left to its check."""
    if not isinstance(config, dict):
        return config
    if "vit_pyramid" not in config:
        parts = [config.get("backbone"), config.get("model")]
        config = config | {"vit_pyramid": not names_single_stride_trunk(parts)}
    logger = config.get("logger")
    if isinstance(logger, dict) and (target := str(logger.get("_target_"))) in _RENAMED_LOGGERS:
        return config | {"logger": logger | {"_target_": _RENAMED_LOGGERS[target]}}
    return config


def names_single_stride_trunk(node: Any) -> bool:
    """Say whether a part of a config names a timm model that keeps one stride."""
    if isinstance(node, dict):
        name = node.get("name")
        if isinstance(name, str) and _SINGLE_STRIDE_TRUNKS.match(name):
            return True
        node = list(node.values())
    return isinstance(node, list) and any(map(names_single_stride_trunk, node))
