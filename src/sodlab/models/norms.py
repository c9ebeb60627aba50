"""Batch norm without the statistics of a batch: frozen, or given one value per channel."""

from typing import Any

from torch import Tensor, nn

_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)
# Large enough for gradients to reach a branch, small enough for sixteen blocks not to explode.
_UNTRAINED_BRANCH_SCALE = 0.25

BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d | nn.SyncBatchNorm


def freeze_norm(norm: BatchNorm) -> None:
    """Fix the parameters of a norm among layers that train, and put it in evaluation mode."""
    norm.requires_grad_(False).eval()
    # Without pretraining, timm starts a block's last scale at 0. Frozen there, it would switch the
    # block off for good.
    if norm.affine and not norm.weight.any():
        nn.init.constant_(norm.weight, _UNTRAINED_BRANCH_SCALE)


def allow_single_values(network: nn.Module) -> None:
    """Have each batch norm use its running statistics for an input of one value per channel.

    That is what a norm gets after global pooling, as in ResNeSt, or on a 1×1 level. One value has
    no variance, so torch refuses it. Every other input is normalised exactly as before.
    """
    for layer in network.modules():
        if isinstance(layer, _NORMS):
            layer.register_forward_pre_hook(_pause)
            layer.register_forward_hook(_resume, always_call=True)


def _pause(norm: Any, inputs: tuple[Tensor, ...]) -> None:
    if norm.training and inputs[0].numel() == norm.num_features:
        norm.training, norm.is_paused = False, True


def _resume(norm: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    if getattr(norm, "is_paused", False):  # a frozen norm was not paused, and stays frozen
        norm.training, norm.is_paused = True, False
