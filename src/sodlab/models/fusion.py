"""Two ways for any backbone to read further cues, such as depth or flow, beside the image."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from sodlab.errors import SodlabError
from sodlab.models.backbone import Backbone, check_images
from sodlab.models.layers import NewLayer


class Cue(NamedTuple):
    """An input beside the image: `slices` pictures, such as a focal stack's, of `channels` each."""

    channels: int
    slices: int = 1


class TwoStreams(Backbone):
    """A backbone with a copy of itself for each cue, whose features are added at every level.

    This is the encoder of BBS-Net (Fan et al., ECCV 2020) without its attention. A copy starts from
    the same weights. It sees one channel as grey, and two with a third of 0.5. The slices of a cue
    pass through it one by one, and their features are averaged.

    Args:
        backbone: The image's stream.
        cues: In the order of their channels in the input.

    Attributes:
        streams: Each an ordinary `Backbone`, the image's first.

    Shape:
        - Input: (N, 3 + C, H, W) in [0, 1]: RGB, and then the cues.
        - Output: that of `backbone`.

    Example:
        >>> backbone = TwoStreams(Backbone("test_resnet", pretrained=False), [Cue(channels=1)])
        >>> [level.shape[-1] for level in backbone(torch.rand(1, 4, 64, 64))]
        [32, 16, 8, 4, 2]
    """

    def __init__(self, backbone: Backbone, cues: Sequence[Cue]) -> None:
        nn.Module.__init__(self)
        if wide := [cue.channels for cue in cues if cue.channels > 3]:
            raise SodlabError(
                f"A stream takes up to three channels, but an input has {wide[0]}. Divide it into "
                "several layers, or set fusion=channels."
            )
        self.name, self.architecture = backbone.name, backbone.architecture
        self.channels, self.strides, self.pyramid = backbone.channels, backbone.strides, None
        self.streams = nn.ModuleList([backbone, *(deepcopy(backbone) for _ in cues)])
        self._cues = list(cues)
        self._widths = [3, *(cue.channels * cue.slices for cue in cues)]
        self.cue_channels = sum(self._widths[1:])

    def normalise(self, images: Tensor) -> Tensor:
        return cast(Backbone, self.streams[0]).normalise(images)

    def forward(self, images: Tensor) -> list[Tensor]:
        check_images(images, 3 + self.cue_channels)
        colours, *others = images.split(self._widths, dim=1)
        levels = self.streams[0](colours)
        for at, (cue, values) in enumerate(zip(self._cues, others, strict=True), start=1):
            added = self.streams[at](_as_pictures(values, cue))
            if cue.slices > 1:
                added = [level.unflatten(0, (-1, cue.slices)).mean(dim=1) for level in added]
            levels = [own + other for own, other in zip(levels, added, strict=True)]
        return levels


def add_input_channels(backbone: Backbone, count: int) -> None:
    """Widen the convolutions by which a backbone reads the image, so that it reads the cues too.

    The new weights start at 0, so its features start as they were. Like a decoder's, those weights
    are never frozen, and train at the full rate.

    Example:
        >>> backbone = Backbone("test_resnet", pretrained=False)
        >>> add_input_channels(backbone, 2)
        >>> backbone(torch.rand(1, 5, 64, 64))[0].shape[-1]
        32
    """
    convolutions = (layer for layer in backbone.modules() if isinstance(layer, nn.Conv2d))
    readers = [layer for layer in convolutions if layer.in_channels == 3 and layer.groups == 1]
    if not readers:
        raise SodlabError(
            f"{backbone.architecture} does not read the image with a convolution, so it cannot "
            "get further channels. Set fusion=two_streams."
        )
    for layer in readers:
        # Unlike a new layer, this keeps whatever a subclass does, such as TensorFlow's padding.
        register_parametrization(layer, "weight", _CueWeights(layer.weight, count), unsafe=True)
        layer.in_channels += count
    backbone.cue_channels = count


class _CueWeights(NewLayer):
    """Appends the weights for further input channels to those of a convolution."""

    def __init__(self, weight: Tensor, count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.new_zeros(len(weight), count, *weight.shape[2:]))

    def forward(self, weight: Tensor) -> Tensor:
        return torch.cat([weight, self.weight], dim=1)


def _as_pictures(values: Tensor, cue: Cue) -> Tensor:
    """Turn (N, slices × channels, H, W) values into (N × slices, 3, H, W) pictures."""
    slices = values.unflatten(1, (cue.slices, cue.channels)).flatten(0, 1)
    if cue.channels == 1:
        slices = slices.expand(-1, 3, -1, -1)
    elif cue.channels == 2:
        slices = F.pad(slices, (0, 0, 0, 0, 0, 1), value=0.5)
    if torch.compiler.is_exporting():  # ONNX has one memory layout
        return slices
    return slices.contiguous(memory_format=torch.channels_last)
