"""Creating a timm model with pretrained weights, and refusing weights that do not fit it."""

from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import load_state_dict
from torch import Tensor

from sodlab.errors import SodlabError, first_line, some_of


def create_random(name: str, options: dict[str, Any]) -> Any:
    """Call `timm.create_model`, with random weights."""
    try:
        return timm.create_model(name, **options)
    except (AssertionError, AttributeError, RuntimeError, TypeError) as error:
        raise SodlabError(
            f"timm cannot build {name} as a feature pyramid ({first_line(error)}). "
            "Choose another backbone.name."
        ) from error


def create_pretrained(name: str, options: dict[str, Any], file: Path | None) -> Any:
    """Call `timm.create_model`, with weights from `file`, or else from timm's hub."""
    weights = None
    if file is not None:
        # The check's models draw random numbers, which would change the decoder's first weights.
        with torch.random.fork_rng(devices=[]):
            weights = _read_fitting_weights(file, name)
    try:
        return timm.create_model(name, **_loading_options(weights), **options)
    except Exception as error:  # the hub's client raises whatever its HTTP library does
        if isinstance(error, AssertionError | RuntimeError | ValueError) and "img_size" in options:
            _refuse_other_size(name, weights)
        if file is not None:
            raise SodlabError(
                f"backbone.weights: {file} does not fit timm's {name} ({first_line(error)}). "
                "Set backbone.name to match."
            ) from error
        raise SodlabError(
            f"The weights of {name} cannot be downloaded ({first_line(error)}). Download them on "
            "another machine and set backbone.weights=FILE, or train from random weights with "
            "backbone.pretrained=false."
        ) from error


def _refuse_other_size(name: str, weights: dict[str, Tensor] | None) -> None:
    """Name the size that the weights were trained at, if they load at that one."""
    try:
        model: Any = timm.create_model(name, **_loading_options(weights))
    except Exception:  # so the size is not the cause
        return
    raise SodlabError(
        f"The weights of {name} fit only the size that they were trained at. Set "
        f"image_size={model.pretrained_cfg['input_size'][-1]}, or choose another backbone.name."
    )


def _read_fitting_weights(file: Path, name: str) -> dict[str, Tensor]:
    """Read weights and match them with the model: for a pyramid, timm skips what is missing."""
    try:
        weights = load_state_dict(str(file), weights_only=True)
    except Exception as error:  # each file format fails in its own way
        raise SodlabError(
            f"backbone.weights: {file} cannot be read as a .safetensors or .pth file of tensors."
        ) from error

    whole, headless = (
        create_random(name, classes).state_dict() for classes in ({}, {"num_classes": 0})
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


def _loading_options(weights: dict[str, Tensor] | None) -> dict[str, Any]:
    """Return the arguments that make timm start from these weights, or from its own."""
    if weights is None:
        return {"pretrained": True}
    overlay = {"state_dict": dict(weights), "custom_load": False}  # timm removes keys from it
    return {"pretrained": True, "pretrained_cfg_overlay": overlay}
