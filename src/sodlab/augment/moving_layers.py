"""Taking a sample's layers through a policy's steps, and refusing a policy that cannot."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from sodlab.augment.policy import Policy
from sodlab.augment.schedules import Epoch
from sodlab.augment.steps import BatchStep, is_built_in, name_of
from sodlab.data.layers.transforms import Transform
from sodlab.data.layers.values import LayerValues
from sodlab.errors import SodlabError

_PROBE_SIDE, _PROBES = 96, 16


def follow_step(
    layers: LayerValues, step: Any, given: tuple[Any, Any, Any, Epoch], new_mask: Any
) -> None:
    """Move the layers as a step has moved a sample or a batch.

    Args:
        layers: As they were before the step.
        step: Of either kind.
        given: The step's four arguments, with generators that have not been drawn from.
        new_mask: What it has returned.
    """
    if not hasattr(step, "draw_transform"):
        if not _are_equal(given[1], new_mask):
            raise _cannot_move(step, layers.tensors)
        return
    if (transform := step.draw_transform(*given)) is None:
        return
    parts = transform if isinstance(transform, list | tuple) else [transform]
    if not all(isinstance(part, Transform) for part in parts):
        raise SodlabError(
            f"{name_of(step)}.draw_transform must return a Transform, a list of them or None. "
            "Wrap a function in sodlab.augment.Warp."
        )
    layers.move(parts)
    for name in layers.misfits(new_mask.shape[-2:]):
        raise SodlabError(
            f"{name_of(step)}.draw_transform leaves the layer {name} at another size than the "
            "image. Have it draw just what the step draws."
        )


def refuse_misalignment(policy: Policy, layers: Collection[str]) -> None:
    """Refuse a policy that would move an image and leave these layers behind."""
    if not layers:
        return
    if policy.composites:
        raise SodlabError(
            f"The policy {policy.name} makes composites, which cannot have the "
            f"{_named(layers)}. Choose another policy."
        )
    for step in policy.steps:
        if not (hasattr(step, "draw_transform") or is_built_in(step)) and _changes_masks(step):
            raise _cannot_move(step, layers)


def _changes_masks(step: Any) -> bool:
    """Try a step on noise, which any movement changes. Training goes on to check each sample."""
    random = np.random.default_rng(0)
    image = random.integers(256, size=(_PROBE_SIDE, _PROBE_SIDE, 3), dtype=np.uint8)
    mask = (image[..., 0] > 128) * np.uint8(255)
    images = torch.from_numpy(image).permute(2, 0, 1).repeat(2, 1, 1, 1)
    masks = torch.from_numpy(np.stack([mask, 255 - mask]))[:, None]
    for trial in range(_PROBES):
        epoch = Epoch(trial, _PROBES)
        # It may need larger images. If it fails on real ones too, it is reported with them.
        with suppress(Exception):
            if isinstance(step, BatchStep):
                new = step.on_batch(images.clone(), masks.clone(), random.spawn(2), epoch)[1]
                if not _are_equal(masks, new):
                    return True
            elif not _are_equal(mask, step(image.copy(), mask.copy(), random, epoch)[1]):
                return True
    return False


def _are_equal(old: Any, new: Any) -> bool:
    # A bundled batch step returns its very tensor, which spares waiting for the GPU.
    return old is new or (old.shape == new.shape and bool((old == new).all()))


def _cannot_move(step: object, layers: Collection[str]) -> SodlabError:
    return SodlabError(
        f"{name_of(step)} changes the mask, but does not say how to move the {_named(layers)}. "
        "Give it a method draw_transform, as the guide to layers shows, or leave it out."
    )


def _named(layers: Collection[str]) -> str:
    return f"layer{'s' * (len(layers) > 1)} {', '.join(layers)}"
