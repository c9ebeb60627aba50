"""The logger that a config names: checking and building it."""

from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING

from sodlab.config.components import Component
from sodlab.config.settings import Settings
from sodlab.config.targets import resolve_target
from sodlab.errors import SodlabError

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger


def logger_component(settings: Settings) -> Component["Logger"]:
    """Return the checked, unbuilt logger."""
    from pytorch_lightning.loggers import Logger

    from sodlab.training import WandbLogger

    node = dict(settings.logger)
    try:
        taken = signature(resolve_target(node.get("_target_"), (Logger,))).parameters
    except SodlabError:
        return Component.parse(node, "logger", (Logger,))  # which words the refusal
    # `logger._target_=` alone leaves the default logger's keys, which nobody has asked for.
    for key, parameter in signature(WandbLogger).parameters.items():
        is_left = key in node and node[key] == parameter.default
        if is_left and (key not in taken or (node[key] is None and taken[key].default is not None)):
            del node[key]
    return Component.parse(node, "logger", (Logger,), () if "save_dir" in node else ("save_dir",))


def check_logger(settings: Settings) -> None:
    """Refuse a bundled logger whose package is missing. Building another may write or connect."""
    if (part := logger_component(settings)).target.startswith("sodlab."):
        part.build()


def build_logger(settings: Settings, run_folder: Path) -> "Logger":
    """Build the logger. One that takes a `save_dir` gets the run folder, unless it has its own."""
    from pytorch_lightning.loggers import MLFlowLogger

    from sodlab.training.loggers.mlflow_store import set_mlflow_defaults

    part = logger_component(settings)
    if issubclass(part.kind, MLFlowLogger):
        set_mlflow_defaults()
    return part.build(**({} if "save_dir" in part.arguments else {"save_dir": str(run_folder)}))
