"""Making sure that no part of a run takes unlabelled pixels for background."""

import torch

from sodlab.config.settings import Settings
from sodlab.console import warn
from sodlab.data.batches import TrainingBatch
from sodlab.data.layers.kinds import Validity
from sodlab.data.layers.partial_labels import VALID, require_whole_masks
from sodlab.engine.data import RunData
from sodlab.errors import SodlabError
from sodlab.training import SaliencyModule

_REMEDY = "Set val_fraction=0 checkpoint=last, or name a set with masks as val_set."


def refuse_unlabelled_pixels(
    settings: Settings, data: RunData, module: type[SaliencyModule]
) -> None:
    """Refuse a validity that the loss would not find, and validation on missing labels."""
    for name, layer in data.training_set.layers.items():
        if isinstance(layer, Validity) != (name == VALID):
            raise SodlabError(
                f"The loss takes the layer named {VALID} for the masks' Validity, but dataset has "
                f"a {type(layer).__name__} named {name}. Rename it."
            )
    if settings.is_validated:
        key, inventory = "val_set" if data.val_set else "dataset", data.val_set or data.training_set
        remedy = "Leave out debug=overfit." if settings.trainer.overfit_batches else _REMEDY
        require_whole_masks(key, inventory, "validation", remedy)
        if not (inventory.has_masks or module.scored_layers):
            raise SodlabError(f"{key} has no masks to validate {module.__name__} on. {remedy}")


@torch.no_grad()
def check_validity_is_heeded(module: SaliencyModule, batch: TrainingBatch) -> None:
    """Refuse a module whose loss changes with the labels of pixels that are not valid."""
    if VALID not in batch.layers:
        return
    valid = torch.ones_like(batch.layers[VALID])
    valid[..., valid.shape[3] // 2 - 1 :] = 0  # off the grid of any stride
    # Without dropout, and without statistics that move from one pass to the next.
    module, batch = module.eval(), batch._replace(layers={**batch.layers, VALID: valid})

    def loss_where_unknown_is(level: int) -> torch.Tensor:
        masks = batch.masks.where(valid > 0, level)
        with torch.random.fork_rng(devices=[]):
            return module.compute_loss(module.with_input_layers(batch._replace(masks=masks))).total

    name = type(module).__name__
    if not loss_where_unknown_is(0).allclose(loss_where_unknown_is(255), 0, 0, equal_nan=True):
        raise SodlabError(
            f"dataset is only partly labelled, but {name} with this network also learns from the "
            f"unlabelled pixels. Choose another, or give the loss batch.layers['{VALID}']."
        )
    if type(module).training_step is not SaliencyModule.training_step:
        warn(f"{name} has a training_step of its own. See that it heeds batch.layers['{VALID}'].")
