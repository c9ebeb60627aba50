"""Building what the settings describe. Each role's package is imported only when it is needed."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from inspect import Parameter, signature
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, StrictBool

from sodlab.config.callbacks import callback_components, with_direction
from sodlab.config.components import Component
from sodlab.config.lists import JOINED_SET
from sodlab.config.loggers import logger_component
from sodlab.config.settings import Settings
from sodlab.config.trainer import Count
from sodlab.data.layers.attaching import check_layer_name
from sodlab.data.layers.base import Layer
from sodlab.data.resizing import as_size
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.errors import SodlabError
from sodlab.runs.record import Holdout

if TYPE_CHECKING:
    from sodlab.augment.context import RunContext
    from sodlab.losses import WeightedSum
    from sodlab.models import Backbone, Network
    from sodlab.training import SaliencyModule
    from sodlab.training.datamodule import SaliencyDataModule

# Per key: the base classes, and the arguments that sodlab passes itself.
_ROLES = {
    "augment": (["sodlab.augment.Policy"], ()),
    "backbone": (["sodlab.models.Backbone"], ("image_size", "layer_channels")),
    "model": (["sodlab.models.Network"], ("backbone", "layer_channels")),
    "module": (["sodlab.training.SaliencyModule"], ("network", "loss", "optimizer", "rate")),
    "loss": (["sodlab.losses.WeightedSum"], ()),
    "optimizer": (["torch.optim.Optimizer"], ("params",)),
    "scheduler": (["sodlab.training.Rate", "torch.optim.lr_scheduler.LRScheduler"], ("optimizer",)),
}
# The keys that Lightning has beside a scheduler of torch's.
_SCHEDULER_OPTIONS = {"interval": Literal["epoch", "step"], "frequency": Count, "monitor": str}
# Those that sodlab applies to a backbone of any class.
_BACKBONE_OPTIONS = {
    "freeze": StrictBool | Annotated[int, Field(strict=True, ge=0)],
    "freeze_norms": StrictBool | None,
    "layer_decay": Annotated[float, Field(strict=True, gt=0, le=1)],
    "gradient_checkpointing": StrictBool,
}
_TYPICAL_SIDE = 224
_DATAMODULE_KEYS = {
    *("image_size", "crop_size", "batch_size", "group_by_size", "epochs", "max_updates"),
    *("epoch_size", "train_fraction", "val_fraction", "seed", "working_size", "sample_cache_gb"),
}


def component(settings: Settings, key: str) -> Component[Any]:
    """Check the component at one of the config's top keys."""
    if key == "logger":
        return logger_component(settings)
    names, supplied = _ROLES[key]
    roles, node = tuple(map(resolve_name, names)), getattr(settings, key)
    if key == "backbone":
        return Component.parse(node, key, roles, supplied, {roles[0]: _BACKBONE_OPTIONS})
    if key != "scheduler":
        return Component.parse(node, key, roles, supplied)
    if str(node.get("_target_")).endswith(".ReduceLROnPlateau"):
        node = with_direction({"monitor": f"val/{settings.monitor}", **node}, key, settings)
        if node.get("interval") == "step":
            raise SodlabError(
                "ReduceLROnPlateau steps after an epoch, or a resume would lose a step. "
                "Leave out scheduler.interval."
            )
    return Component.parse(node, key, roles, supplied, {roles[1]: _SCHEDULER_OPTIONS})


def input_components(settings: Settings) -> dict[str, Component[Layer]]:
    """Check the layers that the network takes beside the image, and return them by name."""
    nodes = settings.inputs.items()
    return {name: Component.parse(node, f"inputs.{name}", (Layer,)) for name, node in nodes}


def input_layers(settings: Settings) -> dict[str, Layer]:
    """Build those layers. Under `fusion=none`, the network takes none."""
    if settings.fusion == "none":
        return {}
    layers = {name: part.build() for name, part in input_components(settings).items()}
    for name, layer in layers.items():
        check_layer_name(name)
        if not layer.is_aligned:
            raise SodlabError(f"inputs.{name} does not lie on the image, so it cannot be an input.")
    return layers


def data_sets(settings: Settings, *, training: bool = True) -> dict[str, SaliencySet]:
    """Return the sets by key: each `test_sets.<name>`, after `dataset` and `val_set` if asked."""
    return {key: part.build() for key, part in _data_components(settings, training).items()}


def build_datamodule(
    settings: Settings,
    training_set: Inventory,
    holdout: Holdout,
    context: "RunContext | None" = None,
    *,
    val_set: Inventory | None,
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
        overfit_batches=options.overfit_batches,
        val_set=val_set,
        holdout=holdout,
        workers=choose_workers(settings.workers, options.accelerator, options.devices),
        accelerator=options.accelerator,
        cache_root=settings.cache_folder,
        context=context,
    )


def build_module(
    settings: Settings,
    *,
    fetch_weights: bool,
    total_updates: int = 1,
    trains: bool = True,
    freezes: bool = False,
) -> "SaliencyModule":
    """Build the network in its LightningModule.

    Args:
        settings: What to build.
        fetch_weights: False where a checkpoint is about to replace the backbone's weights.
        total_updates: The length over which the learning rate is scheduled.
        trains: False where the loss is never computed, so that it needs no weights either.
        freezes: Whether `backbone.freeze` applies even then.
    """
    from sodlab.config.fusion import check_takes_inputs, fused, streams_of
    from sodlab.models.backbone import Backbone, without_pyramids

    parts = {key: component(settings, key) for key in _ROLES if key != "augment"}
    _check_backbone_fits(parts["model"], parts["backbone"])
    for key in ["backbone", "model"] * (not fetch_weights) + ["loss"] * (not trains):
        parts[key] = parts[key].with_arguments(Backbone, pretrained=False, weights=None)
    inputs, fusion = input_layers(settings), settings.fusion
    if inputs:
        check_takes_inputs(parts["model"], parts["backbone"], fusion, " and ".join(inputs))
    channels = sum(layer.channels for layer in inputs.values())
    # Only where the hash says so: a ViT that is named in a user's code keeps its layers.
    with nullcontext() if settings.has_pyramid_on_vit else without_pyramids():
        backbone = parts["backbone"].build(
            image_size=settings.image_size, layer_channels=0 if fusion else channels
        )
        backbone = fused(backbone, fusion, inputs)
        network = parts["model"].build(backbone=backbone, layer_channels=channels)
    for stream in streams_of(backbone) if trains or freezes else ():
        _apply_options(stream, network, parts["backbone"].options, settings)
    with without_pyramids():  # a perceptual loss or a teacher wants pretrained features alone
        loss = parts["loss"].build()
        module = parts["module"].build(
            network=network,
            loss=loss,
            optimizer=lambda groups: parts["optimizer"].build(
                params=groups, **_fused_option(settings)
            ),
            rate=_rate(parts["scheduler"], total_updates),
        )
    if trains:
        _check_loss_fits(loss, module)
    if inputs and module.needs_originals and fusion:
        raise SodlabError(
            f"{type(module).__name__} also predicts from each image at its own size, where it has "
            f"no {' or '.join(inputs)}. Turn that off, as with module.pyramid_blending=false."
        )
    module.input_layers = inputs
    return module


def stored_config(settings: Settings) -> dict[str, Any]:
    """Check every component, and return the config as a run folder keeps it."""
    config = settings.model_dump(mode="json") | {"fresh": False, "stale": "retrain"}
    config |= {key: component(settings, key).as_node() for key in (*_ROLES, "logger")}
    config["callbacks"] = {
        name: part.as_node() for name, part in callback_components(settings).items()
    }
    if inputs := input_components(settings):
        config["inputs"] = {name: part.as_node() for name, part in inputs.items()}
    sets = {key: part.as_node() for key, part in _data_components(settings, True).items()}
    config["dataset"], config["val_set"] = sets["dataset"], sets.get("val_set")
    config["test_sets"] = {name: sets[f"test_sets.{name}"] for name in settings.test_sets}
    return config


def _check_backbone_fits(model: Component[Any], backbone: Component[Any]) -> None:
    """Refuse `backbone=none` where one is needed, and a backbone that a run would only name."""
    from sodlab.models import NoBackbone

    name, taken = model.kind.__name__, signature(model.kind).parameters.get("backbone")
    if issubclass(backbone.kind, NoBackbone):
        if taken and taken.default is Parameter.empty:
            raise SodlabError(f"{name} needs a backbone. Choose one, such as backbone=resnet18.")
    elif not taken and model.target.startswith("sodlab."):  # a user's has always been let through
        raise SodlabError(f"{name} has no backbone. Set backbone=none.")


def _check_loss_fits(loss: "WeightedSum", module: "SaliencyModule") -> None:
    """Refuse a loss of which no term trains the maps that the module predicts."""
    from sodlab.losses import Term

    terms = [term for term in loss.modules() if isinstance(term, Term) and term.weight]
    if terms and all(term.uses_softmax != module.uses_softmax for term in terms):
        kinds = {False: "a sigmoid at each pixel", True: "a softmax over the pixels"}
        raise SodlabError(
            f"{type(module).__name__} predicts {kinds[module.uses_softmax]}, but the loss "
            f"{type(terms[0]).__name__} trains {kinds[terms[0].uses_softmax]}. Fixations take "
            "loss=kl, and masks any other. A term or module of your own sets `uses_softmax`."
        )


def _apply_options(
    backbone: "Backbone", network: "Network", options: dict[str, Any], settings: Settings
) -> None:
    """Carry out the keys that sodlab applies to a backbone of any class."""
    from sodlab.models.checkpointing import checkpoint_gradients
    from sodlab.models.freezing import freeze_backbone
    from sodlab.models.stages import decay_rate_by_stage

    stages, norms = options.get("freeze", False), options.get("freeze_norms")
    decay, recomputes = options.get("layer_decay", 1), options.get("gradient_checkpointing")
    if not (stages or norms or decay != 1 or recomputes):
        return
    if set(backbone.parameters()).isdisjoint(network.parameters()):
        keys = " and ".join(f"backbone.{key}" for key in options)
        raise SodlabError(f"{type(network).__name__} has no backbone. Leave out {keys}.")
    size = as_size(settings.image_size or _TYPICAL_SIDE)
    if stages or norms:
        freeze_backbone(backbone, stages, norms, size)
    if decay != 1 and stages is not True:
        decay_rate_by_stage(backbone, decay, size)
    if recomputes:
        checkpoint_gradients(backbone)


def _rate(scheduler: Component[Any], total_updates: int) -> Callable[[int], float]:
    from sodlab.training.schedules import Rate, TorchScheduler

    if issubclass(scheduler.kind, Rate):
        return partial(scheduler.build().factor_at, total=total_updates)
    return TorchScheduler(
        lambda optimizer: scheduler.build(optimizer=optimizer), **scheduler.options
    )


def _fused_option(settings: Settings) -> dict[str, bool]:
    """Have Adam update each tensor in one pass, unless the config chooses how."""
    is_adam = settings.optimizer["_target_"] in ("torch.optim.Adam", "torch.optim.AdamW")
    has_chosen = settings.optimizer.keys() & {"fused", "foreach", "differentiable"}
    # In mixed precision, Lightning refuses to clip the gradients of a fused optimizer.
    clips = settings.trainer.gradient_clip_val
    return {"fused": True} if is_adam and not (has_chosen or clips) else {}


def _data_components(settings: Settings, training: bool) -> dict[str, Component[SaliencySet]]:
    nodes = {"dataset": settings.dataset} if training else {}
    if training and settings.val_set is not None:
        nodes["val_set"] = settings.val_set
    nodes |= {f"test_sets.{name}": node for name, node in settings.test_sets.items()}
    return {
        key: Component.parse(_with_set_class(node), key, (SaliencySet,))
        for key, node in nodes.items()
    }


def _with_set_class(node: Any) -> Any:
    """Make a `FolderSet` of a set that names no class, among the members of a joined one too."""
    if not isinstance(node, dict):
        return node
    if node.get("_target_") == JOINED_SET and isinstance(members := node.get("sets"), dict):
        return node | {"sets": {name: _with_set_class(inner) for name, inner in members.items()}}
    return {"_target_": "sodlab.data.FolderSet", **node}
