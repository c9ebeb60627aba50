"""The base class of networks, and their output."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn


class Logits(NamedTuple):
    """A network's `final` logits and its `sides`, each (N, 1, H, W) at the input's size."""

    final: Tensor
    sides: tuple[Tensor, ...] = ()


class Network(nn.Module, ABC):
    """A saliency network."""

    @abstractmethod
    def forward(self, images: Tensor) -> Logits:
        """Predict from (N, 3, H, W) RGB images in [0, 1]."""
