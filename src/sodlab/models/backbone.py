"""Any timm model as a feature pyramid."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self

import timm
import torch
from timm.models import PretrainedCfg, is_model_in_modules
from torch import Tensor, nn

from sodlab.errors import SodlabError, suggest
from sodlab.models.layers import count_cells, resize_to
from sodlab.models.padded_pools import correct_padded_pools
from sodlab.models.pretrained import create_pretrained, create_random
from sodlab.models.pyramid import SimplePyramid

# These take any multiple of their patch size, once they are told to.
_SWIN_FAMILIES = ["swin_transformer", "swin_transformer_v2", "swin_transformer_v2_cr"]
_TAPS = 4
_CUE_MEAN, _CUE_STD = 0.5, 0.25  # about those of a photograph's channels
_ADDS_PYRAMIDS = ContextVar("adds_pyramids", default=True)


class Backbone(nn.Module):
    """A timm model as an encoder: it normalises images, and returns features from fine to coarse.

    A trunk that keeps one stride, such as a plain ViT, gets a feature pyramid on the last block
    of each quarter. Its input is resized to whole patches, one per 16 pixels for a patch of 14.

    Args:
        name: A timm model, with or without the tag of its weights: `resnet18.a1_in1k`.
        pretrained: Whether to start from timm's weights, which are downloaded once.
        weights: A file to use instead of the download, in timm's layout or one that timm converts.
        detail: Whether that pyramid also reads the image, which gives it a level at stride 2.
        image_size: The input's side or (H, W), which models with position embeddings are built for.

    Attributes:
        architecture: `name` without its tag.
        channels: The channels of each level.
        strides: How many input pixels one pixel of each level spans.
        is_single_stride: Whether all the trunk's features have one stride.
        pyramid: What is added to such a trunk, or `None`.
        frozen_norms: The names of the batch norms that keep their statistics in training.
        lr_scales: Parameters' names, each with the factor that layer-wise decay puts on its rate.
        cue_channels: How many channels it reads after the image's three. `fusion` sets it.

    Shape:
        - Input: (N, 3, H, W) RGB images in [0, 1].
        - Output: a list of (N, channels, H / stride, W / stride) features.

    Example:
        >>> backbone = Backbone("test_resnet", pretrained=False)
        >>> backbone.strides
        [2, 4, 8, 16, 32]
        >>> [level.shape[-1] for level in backbone(torch.rand(1, 3, 64, 64))]
        [32, 16, 8, 4, 2]
    """

    mean: Tensor
    std: Tensor
    is_single_stride = False
    cue_channels = 0
    frozen_norms: tuple[str, ...] = ()
    lr_scales: tuple[tuple[str, float], ...] = ()

    def __init__(
        self,
        name: str,
        pretrained: bool = True,
        weights: Path | None = None,
        detail: bool = True,
        *,
        image_size: int | tuple[int, int] | None = None,
    ) -> None:
        super().__init__()
        self.name, self.architecture = name, name.partition(".")[0]
        config = _pretrained_config(name)
        options: dict[str, Any] = {"features_only": True, **self._trunk_options()}
        if config.fixed_input_size and image_size:
            options["img_size"] = image_size
        self._patch: int | None = None  # where the input must be whole patches
        self._trunk_size: tuple[int, ...] | None = None  # where it must be of one size
        if is_swin := is_model_in_modules(self.architecture, _SWIN_FAMILIES):
            options["strict_img_size"] = False
        # Random weights first, so that a later failure can only be the pretrained weights'.
        trunk = create_random(name, options)
        # A subclass may have chosen one level of a pyramid, so then all of them count.
        strides = [level["reduction"] for level in trunk.feature_info.info]
        offered = strides if "out_indices" in options else trunk.feature_info.reduction()
        self.is_single_stride = len(set(offered)) == 1
        has_pyramid = self.is_single_stride and _ADDS_PYRAMIDS.get()
        if has_pyramid:
            options = self._single_stride_options(trunk, config, image_size) | self._trunk_options()
        elif not detail:
            raise SodlabError(
                f"No pyramid is added to {self.architecture}, so backbone.detail would change "
                "nothing. Leave it out."
            )
        if pretrained:
            trunk = create_pretrained(name, options, weights)
        elif weights is not None:
            raise SodlabError(
                "backbone.weights names a file, but backbone.pretrained is false. "
                "Set backbone.pretrained=true to use it, or backbone.weights=null."
            )
        elif has_pyramid:
            trunk = create_random(name, options)

        self.trunk = trunk
        self.channels: list[int] = trunk.feature_info.channels()
        self.strides: list[int] = trunk.feature_info.reduction()
        if is_swin or has_pyramid:
            self._patch = self.strides[0]
        self.pyramid = None
        if has_pyramid:
            self.pyramid = SimplePyramid(self.channels, _octave_near(self.strides[0]), detail)
            self.channels, self.strides = self.pyramid.channels, self.pyramid.strides
        self._channels_come_last = getattr(self.trunk, "output_fmt", None) == "NHWC"
        self.register_buffer("mean", torch.tensor(config.mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(config.std).view(1, 3, 1, 1))
        self._adapt_trunk()

    def _single_stride_options(
        self, trunk: Any, config: PretrainedCfg, image_size: int | tuple[int, int] | None
    ) -> dict[str, Any]:
        """Return the arguments by which timm taps such a trunk, and has it take other sizes."""
        levels, patch = trunk.feature_info.info, trunk.feature_info.reduction()[0]
        ends = {math.ceil(len(levels) * (tap + 1) / _TAPS) - 1 for tap in range(_TAPS)}
        # VOLO begins at a finer stride.
        taps = sorted(end for end in ends if levels[end]["reduction"] == patch)
        options: dict[str, Any] = {"features_only": True, "out_indices": taps}
        if any(hasattr(part, "dynamic_img_size") for part in trunk.children()):
            return options | {"dynamic_img_size": True}
        if not config.fixed_input_size:
            return options
        size = (image_size, image_size) if isinstance(image_size, int) else image_size
        self._trunk_size = _in_whole_patches(size, patch) if size else config.input_size[1:]
        return options | {"img_size": self._trunk_size}

    def _trunk_options(self) -> dict[str, Any]:
        """Return what a subclass passes to timm."""
        return {}

    def _adapt_trunk(self) -> None:
        """Let a subclass change the trunk once it has its weights."""

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name in self.frozen_norms:
            self.get_submodule(name).eval()
        return self

    def normalise(self, images: Tensor) -> Tensor:
        """Bring (N, 3, H, W) RGB images in [0, 1] to what the trunk was trained on."""
        return (images - self.mean) / self.std

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return (N, channels, H / stride, W / stride) features of RGB images in [0, 1]."""
        check_images(images, 3 + self.cue_channels)
        height, width = images.shape[2:]
        if self.cue_channels:
            cues = (images[:, 3:] - _CUE_MEAN) / _CUE_STD
            inputs = normalised = torch.cat([self.normalise(images[:, :3]), cues], dim=1)
        else:
            inputs = normalised = self.normalise(images)
        if self._patch:
            # Padding or cropping instead would shift the features against the image.
            size = self._trunk_size or _in_whole_patches((height, width), self._patch)
            inputs = resize_to(normalised, size)
        try:
            with correct_padded_pools(inputs):
                levels = self.trunk(inputs)
        except RuntimeError as error:
            if min(height, width) >= self.strides[-1]:
                raise
            raise SodlabError(
                f"{self.architecture} needs sides of at least {self.strides[-1]} pixels, "
                f"but the images are {width}×{height}."
            ) from error
        if self._channels_come_last:
            levels = [level.permute(0, 3, 1, 2) for level in levels]
        if isinstance(self.pyramid, SimplePyramid):  # a subclass may have a `pyramid` of its own
            return self.pyramid(levels, normalised)
        return list(levels)


def check_images(images: Tensor, channels: int) -> None:
    """Refuse what is not a batch of floating-point images with so many channels."""
    if images.ndim != 4 or images.shape[1] != channels or not images.is_floating_point():
        advice = "" if images.is_floating_point() else " Divide 8-bit images by 255."
        raise SodlabError(
            f"Expected (N, {channels}, H, W) floating-point images in [0, 1], but got "
            f"{tuple(images.shape)} {images.dtype}.{advice}"
        )


@contextmanager
def without_pyramids() -> Iterator[None]:
    """Have backbones that are built in the block give a plain ViT's last blocks as they are.

    Runs of format 1 have such layers, in whichever class or argument holds the backbone.
    """
    token = _ADDS_PYRAMIDS.set(False)
    try:
        yield
    finally:
        _ADDS_PYRAMIDS.reset(token)


def _octave_near(patch: int) -> int:
    return 2 ** round(math.log2(patch))


def _in_whole_patches(size: tuple[int, int], patch: int) -> tuple[int, ...]:
    return tuple(cells * patch for cells in count_cells(size, _octave_near(patch)))


def _pretrained_config(name: str) -> PretrainedCfg:
    # Only registered names: timm would also take `hf-hub:` and `local-dir:`, and a stored
    # config must not choose what is fetched.
    architecture = name.partition(".")[0]
    if not timm.is_model(architecture):
        raise SodlabError(
            f"timm has no model '{architecture}'. {suggest(architecture, timm.list_models())}"
        )
    try:
        return timm.get_pretrained_cfg(name) or PretrainedCfg()
    except RuntimeError:
        tagged = timm.list_models(f"{architecture}.*", include_tags=True)
        raise SodlabError(f"timm has no weights '{name}'. {suggest(name, tagged)}") from None
