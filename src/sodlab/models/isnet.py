"""IS-Net (Qin et al., ECCV 2022): U²-Net at half the resolution, for large images."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sodlab.errors import SodlabError
from sodlab.models.layers import scale_channels
from sodlab.models.network import AuxiliaryLossNetwork, Logits, Network
from sodlab.models.u2net import DECODER_WIDTHS, ENCODER_WIDTHS, NestedUNet, SideHeads

_MASK_ENCODER_WIDTHS = ((16, 64), (16, 64), (32, 128), (32, 256), (64, 512), (64, 512))


class ISNetMaskEncoder(Network):
    """The encoder that learns to reproduce masks, and whose features then supervise `ISNet`.

    It reads a mask as a grey image. `final` and the five `sides` go from fine to coarse.

    Args:
        width: A factor in (0, 4] on all channels. It must be that of the `ISNet`.

    Shape:
        - Input: (N, 3, H, W) or (N, 1, H, W) masks in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, with five `sides`.

    Example:
        >>> ISNetMaskEncoder(width=0.0625)(torch.rand(2, 1, 40, 56)).final.shape
        torch.Size([2, 1, 40, 56])
    """

    def __init__(self, width: float = 1.0) -> None:
        super().__init__()
        channels = scale_channels(16, width)
        self.stem = nn.Sequential(
            nn.Conv2d(1, channels, 3, stride=2, padding=1),
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
        )
        self.body = NestedUNet(channels, _MASK_ENCODER_WIDTHS, (), width)
        self.heads = SideHeads(self.body.channels)

    def features(self, masks: Tensor) -> list[Tensor]:
        """Return the six stages' outputs, at strides 2 to 64."""
        return list(self.body(self.stem(masks.mean(dim=1, keepdim=True))))

    def forward(self, images: Tensor) -> Logits:
        final, *sides = self.heads(self.features(images), images)
        return Logits(final, tuple(sides))


class ISNet(AuxiliaryLossNetwork):
    """IS-Net, which is trained from scratch and has no backbone.

    A convolution of stride 2 comes before U²-Net's stages, and there is no fusion: `final` and the
    five `sides` are the stages' own outputs, from fine to coarse.

    Args:
        width: A factor in (0, 4] on all channels.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: `Logits`, each (N, 1, H, W) float32, with five `sides`.

    Example:
        >>> final, sides = ISNet(width=0.0625)(torch.rand(2, 3, 40, 56))
        >>> final.shape, len(sides)
        (torch.Size([2, 1, 40, 56]), 5)
    """

    def __init__(self, width: float = 1.0) -> None:
        super().__init__()
        self.width, channels = width, scale_channels(64, width)
        self.stem = nn.Conv2d(3, channels, 3, stride=2, padding=1)
        self.body = NestedUNet(channels, ENCODER_WIDTHS, DECODER_WIDTHS, width)
        self.heads = SideHeads(self.body.channels)
        # In a list, so that it is no part of the network: not trained, counted or saved.
        self._mask_encoder: list[ISNetMaskEncoder] = []

    def supervise_features(self, mask_encoder: ISNetMaskEncoder) -> None:
        """Tie the six stages to those of a trained mask encoder, which is frozen."""
        if mask_encoder.body.channels != self.body.channels:
            raise SodlabError(f"The mask encoder needs this network's width, {self.width}.")
        self._mask_encoder = [mask_encoder.requires_grad_(False).eval()]

    def normalise(self, images: Tensor) -> Tensor:
        """Bring (N, 3, H, W) RGB images in [0, 1] to what the first layer takes."""
        return images - 0.5

    def forward_with_auxiliaries(self, images: Tensor) -> tuple[Logits, list[Tensor]]:
        levels = self.body(self.stem(self.normalise(images)))
        final, *sides = self.heads(levels, images)
        return Logits(final, tuple(sides)), levels

    def auxiliary_losses(
        self, auxiliaries: list[Tensor], images: Tensor, masks: Tensor
    ) -> dict[str, Tensor]:
        """Return the sum of six mean squared errors, once there is a mask encoder."""
        if not self._mask_encoder:
            return {}
        targets = self._mask_encoder[0].to(masks.device).features(masks)
        pairs = zip(auxiliaries, targets, strict=True)
        return {
            "features": torch.stack([F.mse_loss(own.float(), goal) for own, goal in pairs]).sum()
        }
