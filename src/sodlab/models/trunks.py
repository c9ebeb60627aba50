"""Backbones with the changes that the authors of BASNet, PoolNet and InSPyReNet made to theirs.

The changes are defined for the families that each paper used. Any other timm model is used as it
is, so that `backbone.name` can name one whichever preset is chosen.
"""

from typing import Any

import torch
from torch import Tensor, nn

from sodlab.models.backbone import Backbone
from sodlab.models.swin import SwinBackbone

_RESNETS = (
    *("resnet18", "resnet34", "resnet50", "resnet101", "resnet152"),
    *("res2net50_26w_4s", "res2net101_26w_4s"),
)
_CAFFE_RGB_MEAN = (122.67892, 116.66877, 104.00699)


class BASNetBackbone(Backbone):
    """A ResNet whose stem is a new 3×3 convolution with no pool, so its strides are 1 to 8.

    As in BASNet's loader, each image is divided by its own maximum before it is normalised.

    It takes the arguments of `Backbone`, and has its shapes.

    Example:
        >>> backbone = BASNetBackbone("resnet18", pretrained=False)
        >>> [tuple(level.shape[1:]) for level in backbone(torch.rand(1, 3, 16, 16))]
        [(64, 16, 16), (128, 8, 8), (256, 4, 4), (512, 2, 2)]
    """

    @property
    def has_new_stem(self) -> bool:
        return self.architecture in _RESNETS

    def normalise(self, images: Tensor) -> Tensor:
        brightest = images.amax(dim=(1, 2, 3), keepdim=True)
        return super().normalise(images / brightest.clamp(min=1 / 255))

    def _trunk_options(self) -> dict[str, Any]:
        return {"out_indices": (1, 2, 3, 4)} if self.architecture in _RESNETS else {}

    def _adapt_trunk(self) -> None:
        if self.architecture in _RESNETS:
            self.trunk.conv1 = nn.Conv2d(3, 64, 3, padding=1)
            self.trunk.bn1.reset_parameters()
            self.trunk.maxpool = nn.Identity()
            self.strides = [1, 2, 4, 8]


class PoolNetBackbone(Backbone):
    """A trunk that ends at stride 16: a ResNet with a dilated last stage, or VGG-16 with 3×3 pools.

    The authors' ResNet-50 and VGG-16 come from Caffe, and need other conventions than timm's
    weights. These are part of the state dict, so they follow the weights wherever they are loaded.

    It takes the arguments of `Backbone`, and has its shapes, except that a ResNet's first pool
    rounds up, which can add a pixel.

    Example:
        >>> PoolNetBackbone("resnet18", pretrained=False).strides
        [2, 4, 8, 16, 16]
    """

    _is_caffe = False

    def use_caffe_conventions(self) -> None:
        """Take BGR in 0-255 less a mean, and stride in a bottleneck's first convolution."""
        self.mean.copy_(torch.tensor(_CAFFE_RGB_MEAN).view_as(self.mean) / 255)
        self.std.fill_(1 / 255)
        self.set_extra_state(torch.tensor(True))

    def normalise(self, images: Tensor) -> Tensor:
        normalised = super().normalise(images)
        return normalised.flip(1) if self._is_caffe else normalised

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self._is_caffe)

    def set_extra_state(self, state: Tensor) -> None:
        if bool(state) != self._is_caffe and self.architecture == "resnet50":
            for block in (self.trunk.layer2[0], self.trunk.layer3[0]):
                block.conv1.stride, block.conv2.stride = block.conv2.stride, block.conv1.stride
        self._is_caffe = bool(state)

    def _trunk_options(self) -> dict[str, Any]:
        if self.architecture == "vgg16":
            return {"out_indices": (1, 2, 3, 4)}
        return {"output_stride": 16} if self.architecture in _RESNETS else {}

    def _adapt_trunk(self) -> None:
        if self.architecture == "vgg16":
            for pool in self.trunk.modules():
                if isinstance(pool, nn.MaxPool2d):
                    pool.kernel_size, pool.padding = 3, 1
        elif self.architecture in _RESNETS:
            self.trunk.maxpool.ceil_mode = True
            # timm dilates only from the stage's second block on.
            for layer in self.trunk.layer4.modules():
                if isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3):
                    layer.dilation = layer.padding = (2, 2)


class InSPyReNetBackbone(SwinBackbone):
    """A Res2Net v1b with dilations in its last two stages, or a Swin that also gives its embedding.

    The Res2Net keeps its strides. The Swin's embedding is a further level at stride 4.

    It takes the arguments of `Backbone`, and has its shapes.

    Example:
        >>> InSPyReNetBackbone("test_resnet", pretrained=False).strides
        [2, 4, 8, 16, 32]
    """

    def _adapt_trunk(self) -> None:
        super()._adapt_trunk()
        if self.is_swin:
            self.trunk.return_layers["patch_embed"] = "embedding"
            self.channels, self.strides = self.channels[:1] + self.channels, [4, *self.strides]
        elif self.architecture in ("res2net50d", "res2net101d"):
            dilations = [2] * len(self.trunk.layer3) + [4, 8, 16]
            blocks = [*self.trunk.layer3, *self.trunk.layer4]
            for block, dilation in zip(blocks, dilations, strict=True):
                for layer in block.convs:
                    layer.dilation = layer.padding = (dilation, dilation)
