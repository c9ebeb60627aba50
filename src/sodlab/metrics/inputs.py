"""Checking what callers pass, and bringing it to 8 bits."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from sodlab.errors import SodlabError
from sodlab.metrics.conventions import ROUNDING_SLACK

Maps = Tensor | Sequence[Tensor]

_MOST_CHANNELS = 4
_NARROW = (torch.uint8, torch.bool)
_SIGNED = (torch.int8, torch.int16, torch.int32, torch.int64)


def scoring_device(device: torch.device) -> torch.device:
    """Return where maps on a device are scored: there, unless it is MPS, which has no float64."""
    return torch.device("cpu") if device.type == "mps" else device


def quantise(probabilities: Tensor) -> Tensor:
    """Round values in [0, 1] to the uint8 levels that a saved map would hold."""
    return probabilities.float().mul(255).round_().clamp_(0, 255).byte()


def as_8_bit_pairs(
    preds: Maps, target: Maps, *, as_levels: bool = False
) -> tuple[list[Tensor], list[Tensor]]:
    """Return equally many maps and masks, each (H, W) uint8.

    Unless they are taken `as_levels`, uint8 masks whose highest value is 1 become 0 and 255.
    """
    map_stacks, mask_stacks = _stacks(preds, "preds"), _stacks(target, "target")
    if len(devices := {str(stack.device) for stack in map_stacks + mask_stacks}) > 1:
        raise SodlabError(f"Expected all tensors on one device, but got {sorted(devices)}.")
    for stack in map_stacks:
        if not (stack.is_floating_point() or stack.dtype in _NARROW):
            raise SodlabError(
                f"Expected preds as probabilities or uint8 levels, but got {stack.dtype}. "
                "Pass 0/1 predictions as bool."
            )
    for stack in mask_stacks:
        if not (stack.is_floating_point() or stack.dtype in _NARROW + _SIGNED):
            raise SodlabError(f"Expected target as bool, uint8 or floats, but got {stack.dtype}.")
    _check_range(map_stacks, "preds", "If these are logits, apply sigmoid first.")
    _check_range(mask_stacks, "target", "For class ids, pass a boolean mask such as `target > 0`.")

    if not as_levels:
        mask_stacks = [_with_one_as_white(stack) for stack in mask_stacks]
    maps, masks = _planes(map_stacks), _planes(mask_stacks)
    if len(maps) != len(masks):
        raise SodlabError(f"Expected a mask per map, but got {len(maps)} maps, {len(masks)} masks.")
    for index, (saliency_map, mask) in enumerate(zip(maps, masks, strict=True)):
        if saliency_map.shape != mask.shape:
            raise SodlabError(
                f"Map {index} is {tuple(saliency_map.shape)} but its mask is {tuple(mask.shape)}. "
                "Resize the map to the mask, never the mask to the map."
            )
    return maps, masks


def as_planes(maps: Maps, role: str) -> list[Tensor]:
    """Return each map of a batch as (H, W), with its values as they are."""
    return [plane for stack in _stacks(maps, role) for plane in stack.unbind()]


def _stacks(maps: Maps, role: str) -> list[Tensor]:
    """Return (n, H, W) tensors. A batch stays whole, so that it is converted in one go."""
    is_list = isinstance(maps, Iterable) and not hasattr(maps, "shape")
    stacks = []
    for given in maps if is_list else [maps]:
        if not isinstance(given, Tensor):
            raise SodlabError(
                f"Expected tensors in {role}, but got {type(given).__name__}. "
                "Convert arrays with torch.from_numpy."
            )
        stack = given[None] if given.ndim == 2 else given
        if stack.ndim == 4 and stack.shape[1] == 1:
            stack = stack[:, 0]
        # Several planes in one item of a list are more likely colour channels than maps.
        if stack.ndim != 3 or 0 in stack.shape[1:] or (is_list and stack.shape[0] != 1):
            raise SodlabError(
                f"Expected {role} as (N, H, W), (N, 1, H, W) or a list of (H, W) maps, "
                f"but got {'a list with ' if is_list else ''}{tuple(given.shape)}."
            )
        if given.ndim == 3 and given.shape[2] <= _MOST_CHANNELS < min(given.shape[:2]):
            raise SodlabError(
                f"Got {role} of shape {tuple(given.shape)}, which looks like one picture with its "
                "channels last. Pass one channel as (H, W), or such narrow maps as (N, 1, H, W)."
            )
        if stack.shape[0]:
            stacks.append(stack.detach())
    return stacks


def _check_range(stacks: Sequence[Tensor], role: str, advice: str) -> None:
    """Refuse values outside [0, 1] in the wider types, waiting for the device once for all."""
    wide = [stack for stack in stacks if stack.dtype not in _NARROW]
    if not wide:
        return
    ends = torch.stack([torch.stack(stack.aminmax()).double() for stack in wide]).tolist()
    for stack, (lowest, highest) in zip(wide, ends, strict=True):
        if math.isnan(lowest):
            raise SodlabError(f"Got NaN in {role}. Find where it arises: it cannot be scored.")
        if not -ROUNDING_SLACK <= lowest <= highest <= 1 + ROUNDING_SLACK:
            raise SodlabError(
                f"Expected {role} of type {stack.dtype} within [0, 1], but got values from "
                f"{lowest:g} to {highest:g}. {advice} Pass 0-255 values as uint8."
            )


def _with_one_as_white(masks: Tensor) -> Tensor:
    if masks.dtype != torch.uint8:
        return masks
    return masks * torch.where(masks.amax(dim=(1, 2), keepdim=True) == 1, 255, 1).byte()


def _planes(stacks: Sequence[Tensor]) -> list[Tensor]:
    levels = (stack if stack.dtype == torch.uint8 else quantise(stack) for stack in stacks)
    return [plane for stack in levels for plane in stack.unbind()]
