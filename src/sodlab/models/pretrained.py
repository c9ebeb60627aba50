"""Creating a timm model with pretrained weights, and refusing weights that do not fit it."""

from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import load_state_dict
from torch import Tensor

from sodlab.errors import SodlabError, first_line, some_of


def create_with_weights(
    name: str, options: dict[str, Any], *, pretrained: bool, file: Path | None
) -> Any:
    """Call `timm.create_model`, with weights from `file`, from timm's hub, or random ones."""
    if file is not None and not pretrained:
        raise SodlabError(
            "backbone.weights names a file, but backbone.pretrained is false. "
            "Set backbone.pretrained=true to use it, or backbone.weights=null."
        )
    # Random weights first, so that a failure below can only be the weights'.
    model = _create(name, **options)
    if not pretrained:
        return model
    if file is not None:
        # The check's models draw random numbers, which would change the decoder's first weights.
        with torch.random.fork_rng(devices=[]):
            weights = _read_fitting_weights(file, name)
        return _create(name, **_loading_options(weights), **options)
    try:
        return timm.create_model(name, pretrained=True, **options)
    except Exception as error:  # the hub's client raises whatever its HTTP library does
        raise SodlabError(
            f"The weights of {name} cannot be downloaded ({first_line(error)}). Download them on "
            "another machine and set backbone.weights=FILE, or train from random weights with "
            "backbone.pretrained=false."
        ) from error


def _create(name: str, **options: Any) -> Any:
    try:
        return timm.create_model(name, **options)
    except (AssertionError, AttributeError, RuntimeError, TypeError) as error:
        raise SodlabError(
            f"timm cannot build {name} as a feature pyramid ({first_line(error)}). "
            "Choose another backbone.name."
        ) from error


def _read_fitting_weights(file: Path, name: str) -> dict[str, Tensor]:
    """Read weights and match them with the model: for a pyramid, timm skips what is missing."""
    try:
        weights = load_state_dict(str(file), weights_only=True)
    except Exception as error:  # each file format fails in its own way
        raise SodlabError(
            f"backbone.weights: {file} cannot be read as a .safetensors or .pth file of tensors."
        ) from error

    whole, headless = (
        _create(name, **classes).state_dict() for classes in ({}, {"num_classes": 0})
    )
    needed = [key for key in headless if not key.endswith("num_batches_tracked")]
    unfit = [key for key in needed if getattr(weights.get(key), "shape", None) != whole[key].shape]
    unfit += [key for key in weights if key not in whole]
    # timm would take no weights at all for a request to download them.
    if unfit and not (weights and _timm_converts(weights, name)):
        raise SodlabError(
            f"backbone.weights: {file} does not hold timm's {name}. These tensors are missing, "
            f"extra or of another shape: {some_of(unfit, limit=3)}. Set backbone.name to match."
        )
    return weights


def _timm_converts(weights: dict[str, Tensor], name: str) -> bool:
    """Tell whether timm fills the whole classifier from them, as it does from its authors' file."""
    try:
        timm.create_model(name, **_loading_options(weights))
    except Exception:  # each model's converter fails in its own way
        return False
    return True


def _loading_options(weights: dict[str, Tensor]) -> dict[str, Any]:
    """Return the arguments that make timm start from these weights."""
    overlay = {"state_dict": dict(weights), "custom_load": False}  # timm removes keys from it
    return {"pretrained": True, "pretrained_cfg_overlay": overlay}
