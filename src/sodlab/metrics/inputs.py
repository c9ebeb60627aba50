"""Checking what callers pass, and bringing it to 8 bits."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from sodlab.errors import SodlabError

Maps = Tensor | Sequence[Tensor]

# Resizing a map of probabilities can carry it past its range by a rounding error.
_SLACK = 1e-4
_NARROW = (torch.uint8, torch.bool)
_SIGNED = (torch.int8, torch.int16, torch.int32, torch.int64)


def quantise(probabilities: Tensor) -> Tensor:
    """Round values in [0, 1] to the uint8 levels that a saved map would hold."""
    return (probabilities.float() * 255).round().clamp(0, 255).byte()


def as_8_bit_pairs(preds: Maps, target: Maps) -> tuple[list[Tensor], list[Tensor]]:
    """Return equally many maps and masks, each (H, W) uint8."""
    maps, masks = _planes(preds, "preds"), _planes(target, "target")
    if len(maps) != len(masks):
        raise SodlabError(f"Expected a mask per map, but got {len(maps)} maps, {len(masks)} masks.")
    for index, (one_map, mask) in enumerate(zip(maps, masks, strict=True)):
        if one_map.shape != mask.shape:
            raise SodlabError(
                f"Map {index} is {tuple(one_map.shape)} but its mask is {tuple(mask.shape)}. "
                "Resize the map to the mask, never the mask to the map."
            )
    if len(devices := {str(plane.device) for plane in maps + masks}) > 1:
        raise SodlabError(f"Expected all tensors on one device, but got {sorted(devices)}.")
    for one_map in maps:
        if not (one_map.is_floating_point() or one_map.dtype in _NARROW):
            raise SodlabError(
                f"Expected preds as probabilities or uint8 levels, but got {one_map.dtype}. "
                "Pass 0/1 predictions as bool."
            )
    for mask in masks:
        if not (mask.is_floating_point() or mask.dtype in _NARROW + _SIGNED):
            raise SodlabError(f"Expected target as bool, uint8 or floats, but got {mask.dtype}.")
    _check_range(maps, "preds", "If these are logits, apply sigmoid first.")
    _check_range(masks, "target", "For class ids, pass a boolean mask such as `target > 0`.")
    return [_levels(plane) for plane in maps], [_levels(plane) for plane in masks]


def _planes(maps: Maps, role: str) -> list[Tensor]:
    single = isinstance(maps, Tensor) and maps.ndim <= 2
    planes = []
    for plane in [maps] if single else maps:
        if not isinstance(plane, Tensor):
            raise SodlabError(
                f"Expected tensors in {role}, but got {type(plane).__name__}. "
                "Convert arrays with torch.from_numpy."
            )
        if plane.ndim == 3 and len(plane) == 1:
            plane = plane[0]
        if plane.ndim != 2 or not plane.numel():
            raise SodlabError(
                f"Expected {role} as (N, H, W), (N, 1, H, W) or a list of (H, W) maps, "
                f"but one of its maps is {tuple(plane.shape)}."
            )
        planes.append(plane.detach())
    return planes


def _check_range(planes: Sequence[Tensor], role: str, advice: str) -> None:
    """Refuse values outside [0, 1] in the wider types, waiting for the device once per batch."""
    wide = [plane for plane in planes if plane.dtype not in _NARROW]
    if not wide:
        return
    ends = torch.stack([torch.stack(plane.aminmax()).double() for plane in wide]).tolist()
    for plane, (lowest, highest) in zip(wide, ends, strict=True):
        if math.isnan(lowest):
            raise SodlabError(f"Got NaN in {role}. Find where it arises: it cannot be scored.")
        if not -_SLACK <= lowest <= highest <= 1 + _SLACK:
            raise SodlabError(
                f"Expected {role} of type {plane.dtype} within [0, 1], but got values from "
                f"{lowest:g} to {highest:g}. {advice} Pass 0-255 values as uint8."
            )


def _levels(plane: Tensor) -> Tensor:
    return plane if plane.dtype == torch.uint8 else quantise(plane)
