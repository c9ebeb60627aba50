"""Building what the settings describe. Each role's package is imported only when it is needed."""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sodlab.config.components import Component
from sodlab.config.settings import Settings
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.runs.record import Holdout

if TYPE_CHECKING:
    from sodlab.augment.context import RunContext
    from sodlab.training import SaliencyModule
    from sodlab.training.datamodule import SaliencyDataModule

# Per key: the module and name of the base class, and the arguments that sodlab passes itself.
_ROLES = {
    "augment": ("sodlab.augment", "Policy", ()),
    "backbone": ("sodlab.models", "Backbone", ("image_size",)),
    "model": ("sodlab.models", "Network", ("backbone",)),
    "module": ("sodlab.training", "SaliencyModule", ("network", "loss", "optimizer", "rate")),
    "loss": ("sodlab.losses", "WeightedSum", ()),
    "optimizer": ("torch.optim", "Optimizer", ("params",)),
    "scheduler": ("sodlab.training", "Rate", ()),
    "logger": ("sodlab.training", "Tracker", ()),
}
_DATAMODULE_KEYS = {
    *("image_size", "crop_size", "batch_size", "group_by_size", "epochs", "max_updates"),
    *("epoch_size", "val_fraction", "seed"),
}


def component(settings: Settings, key: str) -> Component[Any]:
    """Return the checked, unbuilt `Component` at one of the config's top keys, such as `loss`."""
    module, base, supplied = _ROLES[key]
    return Component.parse(
        getattr(settings, key), key, getattr(import_module(module), base), supplied
    )


def data_sets(settings: Settings, *, training: bool = True) -> dict[str, SaliencySet]:
    """Return each test set under `test_sets.<name>`, and the `training` set under `dataset`."""
    return {key: part.build() for key, part in _data_components(settings, training).items()}


def build_datamodule(
    settings: Settings,
    training_set: Inventory,
    holdout: Holdout,
    context: "RunContext | None" = None,
) -> "SaliencyDataModule":
    """Build the DataModule, with the policy."""
    from sodlab.training.datamodule import SaliencyDataModule
    from sodlab.training.hardware import choose_workers

    options = settings.trainer
    return SaliencyDataModule(
        training_set,
        component(settings, "augment").build(),
        **settings.model_dump(include=_DATAMODULE_KEYS),
        accumulate_grad_batches=options.accumulate_grad_batches,
        holdout=holdout,
        workers=choose_workers(settings.workers, options.accelerator, options.devices),
        cache_root=settings.cache_folder,
        context=context,
    )


def build_module(
    settings: Settings, *, fetch_weights: bool, total_updates: int = 1, trains: bool = True
) -> "SaliencyModule":
    """Build the network in its LightningModule.

    Args:
        settings: What to build.
        fetch_weights: False where a checkpoint is about to replace the backbone's weights.
        total_updates: The length over which the learning rate is scheduled.
        trains: False where the loss is never computed, so that it needs no weights either.
    """
    from sodlab.models import Backbone

    parts = {key: component(settings, key) for key in _ROLES if key not in ("augment", "logger")}
    for key in ["backbone", "model"] * (not fetch_weights) + ["loss"] * (not trains):
        parts[key] = parts[key].with_arguments(Backbone, pretrained=False, weights=None)
    backbone = parts["backbone"].build(image_size=settings.image_size)
    return parts["module"].build(
        network=parts["model"].build(backbone=backbone),
        loss=parts["loss"].build(),
        optimizer=lambda groups: parts["optimizer"].build(params=groups, **_fused_option(settings)),
        rate=partial(parts["scheduler"].build().factor_at, total=total_updates),
    )


def stored_config(settings: Settings) -> dict[str, Any]:
    """Check every component, and return the config as a run folder keeps it."""
    config = settings.model_dump(mode="json") | {"fresh": False, "stale": "retrain"}
    config |= {key: component(settings, key).as_node() for key in _ROLES}
    sets = {key: part.as_node() for key, part in _data_components(settings, True).items()}
    config["dataset"] = sets["dataset"]
    config["test_sets"] = {name: sets[f"test_sets.{name}"] for name in settings.test_sets}
    return config


def _fused_option(settings: Settings) -> dict[str, bool]:
    """Return the argument that makes Adam fused, unless the config chooses its implementation."""
    is_adam = settings.optimizer["_target_"] in ("torch.optim.Adam", "torch.optim.AdamW")
    has_chosen = settings.optimizer.keys() & {"fused", "foreach", "differentiable"}
    # In mixed precision, Lightning refuses to clip the gradients of a fused optimizer.
    clips = settings.trainer.gradient_clip_val
    return {"fused": True} if is_adam and not (has_chosen or clips) else {}


def _data_components(settings: Settings, training: bool) -> dict[str, Component[SaliencySet]]:
    nodes = {"dataset": settings.dataset} if training else {}
    nodes |= {f"test_sets.{name}": node for name, node in settings.test_sets.items()}
    return {
        key: Component.parse({"_target_": "sodlab.data.FolderSet", **node}, key, SaliencySet)
        for key, node in nodes.items()
    }
