"""Checking that a run's sets have the layers that its network and its module need."""

from sodlab.config.assembly import component, input_layers
from sodlab.config.settings import Settings
from sodlab.console import warn
from sodlab.data.layers.attaching import require_layers
from sodlab.engine.data import RunData
from sodlab.engine.validity import refuse_unlabelled_pixels
from sodlab.errors import SodlabError, some_of
from sodlab.scoring.predictors import scorer_of


def refuse_missing_layers(settings: Settings, data: RunData) -> None:
    """Refuse a set that lacks an input, a target or masks, before any training."""
    inputs, module = input_layers(settings), component(settings, "module").kind
    learnt_from = {"dataset": data.training_set}
    if data.val_set:
        learnt_from["val_set"] = data.val_set
    tested = {f"test_sets.{name}": test_set for name, test_set in data.test_sets.items()}
    for key, inventory in (learnt_from | tested).items():
        require_layers(key, inventory, inputs, "The network")
    for name, test_set in data.test_sets.items():
        scorer_of(test_set, name)
    for key, inventory in learnt_from.items():
        wanted = {
            name: kind
            for name, kind in module.target_layers.items()
            if key == "dataset" or name in module.scored_layers
        }
        require_layers(key, inventory, wanted, module.__name__)
        if module.needs_masks and not inventory.has_masks:
            raise SodlabError(
                f"{key} has no masks, which {module.__name__} needs. Choose another set or module."
            )
    for name, layer in data.training_set.layers.items():
        if layer.is_independent and name not in module.target_layers:
            warn(
                f"{module.__name__} has no {name} among its target_layers, so it learns nothing "
                f"from dataset.layers.{name}. Choose a model that does, or leave that set out."
            )
    if settings.is_validated and settings.monitor not in (taken := module.validated_scores):
        raise SodlabError(
            f"{module.__name__} does not take {settings.monitor} in validation, so no checkpoint "
            f"would be the best. Set monitor to one of {some_of(taken, 6)}."
        )
    refuse_unlabelled_pixels(settings, data, module)
