"""The base classes of networks, and their output."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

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


class AuxiliaryLossNetwork(Network):
    """A network that makes its own targets, or is supervised on more than its `Logits`.

    A subclass defines `forward_with_auxiliaries`, and overrides `targets`, `auxiliary_losses` or
    both. Training calls those two in float32, whatever the precision of the pass.

    Example:
        >>> import torch
        >>> class Sparse(AuxiliaryLossNetwork):
        ...     def forward_with_auxiliaries(self, images):
        ...         return Logits(images[:, :1]), images[:, 1:]
        ...
        ...     def auxiliary_losses(self, auxiliaries, images, masks):
        ...         return {"sparsity": 0.5 * auxiliaries.float().abs().mean()}
        >>> network, images = Sparse(), torch.ones(1, 3, 8, 8)
        >>> logits, features = network.forward_with_auxiliaries(images)
        >>> network.auxiliary_losses(features, images, torch.ones(1, 1, 8, 8))
        {'sparsity': tensor(0.5000)}
    """

    def forward(self, images: Tensor) -> Logits:
        return self.forward_with_auxiliaries(images)[0]

    @abstractmethod
    def forward_with_auxiliaries(self, images: Tensor) -> tuple[Logits, Any]:
        """Return what `forward` does, and whatever else `auxiliary_losses` needs of that pass."""

    def targets(self, masks: Tensor) -> Tensor | Sequence[Tensor]:
        """Return the target of all outputs, or one per output, for (N, 1, H, W) masks in [0, 1]."""
        return masks

    def partial_targets(self, masks: Tensor, valid: Tensor) -> Tensor | Sequence[Tensor]:
        """Return the same for masks that are unknown where `valid` is 0, and must not spread."""
        return self.targets(masks)

    def auxiliary_losses(
        self, auxiliaries: Any, images: Tensor, masks: Tensor
    ) -> dict[str, Tensor]:
        """Return weighted scalars that are added to the loss, and logged as `train/<name>`."""
        return {}
