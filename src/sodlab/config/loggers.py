"""The logger that a config names: checking and building it."""

from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING

from sodlab.config.components import Component
from sodlab.config.settings import Node, Settings
from sodlab.config.targets import resolve_target
from sodlab.config.upgrade import MAY_BE_TRACKER
from sodlab.console import warn
from sodlab.errors import SodlabError

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger


def logger_component(settings: Settings) -> Component["Logger"]:
    """Check the logger. A stored run's tracker, which can no longer be built, gives way to none."""
    try:
        return _parse(settings.logger)
    except SodlabError:
        if not settings.logger.get(MAY_BE_TRACKER):
            raise
        return _parse({"_target_": "sodlab.training.NoLogger"})


def check_logger(settings: Settings) -> None:
    """Refuse a bundled logger whose package is missing. Building another may write or connect."""
    if (part := logger_component(settings)).target.startswith("sodlab."):
        part.build()


def build_logger(settings: Settings, run_folder: Path) -> "Logger":
    """Build the logger. One that takes a `save_dir` gets the run folder, unless it has its own."""
    from pytorch_lightning.loggers import MLFlowLogger

    from sodlab.training.loggers.mlflow_store import set_mlflow_defaults

    part = logger_component(settings)
    if part.target != (named := settings.logger["_target_"]):
        warn(
            f"{named} cannot be built as a Lightning logger, so only the run folder gets the "
            "curves. Derive it from Lightning's Logger, and trust its package."
        )
    if issubclass(part.kind, MLFlowLogger):
        set_mlflow_defaults()
    return part.build(**({} if "save_dir" in part.arguments else {"save_dir": str(run_folder)}))


def _parse(node: Node) -> Component["Logger"]:
    from pytorch_lightning.loggers import Logger

    from sodlab.training import WandbLogger

    node = {key: value for key, value in node.items() if key != MAY_BE_TRACKER}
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
