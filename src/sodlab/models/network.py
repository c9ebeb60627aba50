"""The base class of networks, and their output."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn


class Logits(NamedTuple):
    """A network's output, before the sigmoid.

    Attributes:
        final: (N, 1, H, W) logits at the input's size.
        sides: Further logits of that shape, for deep supervision.

    Example:
        >>> import torch
        >>> final, sides = Logits(torch.zeros(1, 1, 1, 2))
        >>> final.sigmoid(), sides
        (tensor([[[[0.5000, 0.5000]]]]), ())
    """

    final: Tensor
    sides: tuple[Tensor, ...] = ()


class Network(nn.Module, ABC):
    """The base class of saliency networks. A subclass defines `forward`.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W).

    Example:
        >>> import torch
        >>> class Brightness(Network):
        ...     def forward(self, images):
        ...         return Logits(images.mean(dim=1, keepdim=True) - 0.5)
        >>> Brightness()(torch.rand(2, 3, 8, 8)).final.shape
        torch.Size([2, 1, 8, 8])
    """

    @abstractmethod
    def forward(self, images: Tensor) -> Logits:
        """Predict from (N, 3, H, W) RGB images in [0, 1]."""
