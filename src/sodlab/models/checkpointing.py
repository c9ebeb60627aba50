"""Gradient checkpointing that leaves a run's weights and statistics as they would be without it."""

from typing import Any

from sodlab.errors import SodlabError, first_line
from sodlab.models.backbone import Backbone
from sodlab.models.norms import BatchNorm


def checkpoint_gradients(backbone: Backbone) -> None:
    """Have a backbone compute its activations again in the backward pass, instead of keeping them.

    Example:
        >>> checkpoint_gradients(Backbone("test_vit", pretrained=False))
    """
    capable: list[Any] = [m for m in backbone.modules() if hasattr(m, "set_grad_checkpointing")]
    try:
        if not capable:
            raise NotImplementedError("it has no set_grad_checkpointing")
        capable[0].set_grad_checkpointing(True)
    except (AssertionError, NotImplementedError) as error:
        raise SodlabError(
            f"This backbone has no gradient checkpointing ({first_line(error)}). "
            "Leave out backbone.gradient_checkpointing."
        ) from error
    for layer in backbone.modules():
        # timm recomputes layers one by one, each from an input that must stay as it was.
        if getattr(layer, "inplace", False):
            layer.inplace = False  # type: ignore[assignment]
    guard = _StatisticsGuard()
    backbone.register_forward_pre_hook(guard.begin_forward)
    backbone.register_forward_hook(guard.end_forward, always_call=True)
    for norm in backbone.modules():
        if isinstance(norm, BatchNorm):
            norm.register_forward_pre_hook(guard.hold)
            norm.register_forward_hook(guard.release, always_call=True)


class _StatisticsGuard:
    """Keeps a batch norm from counting a batch again when the backward pass recomputes it."""

    def __init__(self) -> None:
        self._is_in_forward = False
        self._held: tuple[Any, ...] | None = None

    def begin_forward(self, *_: object) -> None:
        self._is_in_forward = True

    def end_forward(self, *_: object) -> None:
        self._is_in_forward = False

    def hold(self, norm: Any, inputs: object) -> None:
        if not self._is_in_forward and norm.training:
            self._held = norm.momentum, norm.num_batches_tracked
            norm.momentum, norm.num_batches_tracked = 0.0, None

    def release(self, norm: Any, *_: object) -> None:
        if self._held:
            (norm.momentum, norm.num_batches_tracked), self._held = self._held, None
