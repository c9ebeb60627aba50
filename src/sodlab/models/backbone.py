"""Any timm model as a feature pyramid."""

from pathlib import Path
from typing import Any, Self

import timm
import torch
import torch.nn.functional as F
from timm.models import PretrainedCfg, is_model_in_modules
from torch import Tensor, nn

from sodlab.errors import SodlabError, suggest
from sodlab.models.padded_pools import correct_padded_pools
from sodlab.models.pretrained import create_with_weights

# These take any multiple of their patch size, once they are told to.
_SWIN_FAMILIES = ["swin_transformer", "swin_transformer_v2", "swin_transformer_v2_cr"]


class Backbone(nn.Module):
    """A timm model as an encoder: it normalises images, and returns features from fine to coarse.

    Args:
        name: A timm model, with or without the tag of its weights: `resnet18.a1_in1k`.
        pretrained: Whether to start from timm's weights, which are downloaded once.
        weights: A file to use instead of the download, in timm's layout or one that timm converts.
        image_size: The input's side or (H, W), which models with position embeddings are built for.

    Attributes:
        architecture: `name` without its tag.
        channels: The channels of each level.
        strides: How many input pixels one pixel of each level spans.
        frozen_norms: The names of the batch norms that keep their statistics in training.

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
    frozen_norms: tuple[str, ...] = ()

    def __init__(
        self,
        name: str,
        pretrained: bool = True,
        weights: Path | None = None,
        *,
        image_size: int | tuple[int, int] | None = None,
    ) -> None:
        super().__init__()
        self.name, self.architecture = name, name.partition(".")[0]
        config = _pretrained_config(name)
        options: dict[str, Any] = {"features_only": True, **self._trunk_options()}
        if config.fixed_input_size and image_size:
            options["img_size"] = image_size
        self._needs_whole_patches = is_model_in_modules(self.architecture, _SWIN_FAMILIES)
        if self._needs_whole_patches:
            options["strict_img_size"] = False
        self.trunk = create_with_weights(name, options, pretrained=pretrained, file=weights)
        self.channels: list[int] = self.trunk.feature_info.channels()
        self.strides: list[int] = self.trunk.feature_info.reduction()
        self._channels_come_last = getattr(self.trunk, "output_fmt", None) == "NHWC"
        self.register_buffer("mean", torch.tensor(config.mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(config.std).view(1, 3, 1, 1))
        self._adapt_trunk()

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
        if images.ndim != 4 or images.shape[1] != 3 or not images.is_floating_point():
            advice = "" if images.is_floating_point() else " Divide 8-bit images by 255."
            raise SodlabError(
                "Expected (N, 3, H, W) floating-point images in [0, 1], but got "
                f"{tuple(images.shape)} {images.dtype}.{advice}"
            )
        height, width = images.shape[2:]
        inputs, patch = self.normalise(images), self.strides[0]
        if self._needs_whole_patches and (height % patch or width % patch):
            size = [side + -side % patch for side in (height, width)]
            inputs = F.interpolate(inputs, size, mode="bilinear")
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
        return [
            level.permute(0, 3, 1, 2) if self._channels_come_last else level for level in levels
        ]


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
