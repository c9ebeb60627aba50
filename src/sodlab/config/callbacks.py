"""The callbacks that a config adds: checking and building them, and which only observe."""

from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sodlab.config.components import Component
from sodlab.config.settings import OBSERVES_ONLY, Node, Settings, observes_only
from sodlab.config.targets import is_library_class, stable_name
from sodlab.errors import SodlabError
from sodlab.metrics.names import KNOWN_SCORES, check_monitored, higher_is_better

if TYPE_CHECKING:
    from pytorch_lightning import Callback

_REFUSED = {
    "StochasticWeightAveraging": "replaces the scheduler, and sets its weights after the last "
    "checkpoint. Use pytorch_lightning.callbacks.WeightAveraging, which averages likewise",
    "GradientAccumulationScheduler": "changes the number of updates. Set "
    "trainer.accumulate_grad_batches",
    "BatchSizeFinder": "changes a setting that the run's hash has. Sweep over batch_size",
    "LearningRateFinder": "changes a setting that the run's hash has. Sweep over optimizer.lr",
    "OnExceptionCheckpoint": "saves half an update. Set trainer.checkpoint_minutes",
    "BackboneFinetuning": "needs a module with a `backbone`, and adds to the optimizer's groups. "
    "Set backbone.freeze or module.backbone_lr_scale",
    "ModelPruning": "renames the weights, which no network could then load. Prune "
    "`sodlab.load(RUN).network`",
}


def callback_components(settings: Settings) -> dict[str, Component["Callback"]]:
    """Check the callbacks. Lightning's own come first, in one order, and then the user's."""
    if not settings.callbacks:
        return {}
    from pytorch_lightning import callbacks

    def order(name: str) -> tuple[bool, str]:
        target = str(settings.callbacks[name].get("_target_"))
        return (False, stable_name(target)) if is_library_class(target) else (True, "")

    components = {}
    for name in sorted(settings.callbacks, key=order):
        node, key = settings.callbacks[name], f"callbacks.{name}"
        options: dict[type, Any] = {callbacks.Callback: {OBSERVES_ONLY: bool}}
        part = Component.parse(node, key, (callbacks.Callback,), (), options)
        # A subclass of the user's may have a direction of its own, or no such argument.
        mode = signature(part.kind).parameters.get("mode")
        monitors = issubclass(part.kind, (callbacks.EarlyStopping, callbacks.ModelCheckpoint))
        if monitors and mode and mode.default == "min":
            node = with_direction(node, key, settings)
            part = Component.parse(node, key, (callbacks.Callback,), (), options)
        components[name] = part
        for refused, reason in _REFUSED.items():
            if issubclass(part.kind, getattr(callbacks, refused)):
                raise SodlabError(f"{key}: {refused} {reason} instead.")
        trains = (callbacks.WeightAveraging, callbacks.EarlyStopping, callbacks.Timer)
        if issubclass(part.kind, trains) and observes_only(node):
            raise SodlabError(f"{key} changes the weights. Remove its {OBSERVES_ONLY}.")
    return components


def build_callbacks(settings: Settings, run_folder: Path) -> list["Callback"]:
    """Build the callbacks of a run. A `ModelCheckpoint` saves to its `snapshots/` by default."""
    from pytorch_lightning.callbacks import ModelCheckpoint

    def supplied(part: Component[Any]) -> dict[str, Path]:
        is_homeless = issubclass(part.kind, ModelCheckpoint) and not part.arguments.get("dirpath")
        return {"dirpath": run_folder / "snapshots"} if is_homeless else {}

    return [part.build(**supplied(part)) for part in callback_components(settings).values()]


def with_direction(node: Node, key: str, settings: Settings) -> Node:
    """Give a node that monitors a validation score that score's `mode`, unless it has one.

    Lightning and torch would minimise, which for most scores keeps the worst epoch.
    """
    split, _, score = str(node.get("monitor")).partition("/")
    if split != "val":
        return node
    if not settings.is_validated:
        raise SodlabError(
            f"{key} monitors val/{score}, but nothing is validated. Set val_fraction or val_set."
        )
    if settings.module["_target_"].startswith("sodlab."):
        check_monitored(score)  # only a user's module logs others
    if score not in KNOWN_SCORES:
        return node
    return {"mode": "max" if higher_is_better(score) else "min", **node}
