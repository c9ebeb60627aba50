"""The papers' inpainters: bringing pictures to DeepFill v2 and PConv, in batches, and back."""

import math
import threading
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sodlab.augment.composite.inpainting import DeviceInpainter, Hole, Scene
from sodlab.augment.inpainting_networks import deepfill, pconv
from sodlab.augment.inpainting_networks.released import load_deepfill, load_pconv
from sodlab.augment.schedules import check_range
from sodlab.data.io.fingerprints import file_fingerprint
from sodlab.data.reducing import shrunk
from sodlab.data.resizing import Size, resize_input, size_of
from sodlab.errors import SodlabError
from sodlab.precision import in_float32

_LARGEST_BATCH = 8
_BATCH_PIXELS = _LARGEST_BATCH * 512**2
_LONGEST_SIDE = 1024  # at which DeepFill's attention scores take 1 GB
# Torch uses every core by itself, and each pass at the same time would add its memory.
_ONE_PASS_AT_A_TIME = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class NetworkInpainter(DeviceInpainter):
    """An inpainting network with released weights.

    Attributes:
        weights: The released file.
        max_side: A picture with a longer side is reduced to this, and its fill is enlarged again.
    """

    weights: Path
    max_side: int

    def __post_init__(self) -> None:
        check_range("max_side", self.max_side, 32, _LONGEST_SIDE)
        self._load()  # so that a wrong file stops a sweep at its start

    def fingerprint(self) -> str:
        return f"{type(self).__name__} {file_fingerprint(self.weights)} {self.max_side}"

    def batch_size(self, size: Size) -> int:
        if self._device.type == "cpu":
            return 1
        return min(max(_BATCH_PIXELS // math.prod(size), 1), _LARGEST_BATCH)

    def background(self, name: str, image: np.ndarray, hole: Hole) -> np.ndarray:
        return self.backgrounds([Scene(name, image, hole)])[0]

    def backgrounds(self, scenes: Sequence[Scene]) -> list[np.ndarray]:
        own = size_of(scenes[0].image)
        size = shrunk(own, self.max_side / max(own))
        # A GPU rounds differently for another number of images, so a batch is always full.
        planes = np.zeros((max(self.batch_size(own), len(scenes)), 4, *size), np.uint8)
        for index, (_, image, hole) in enumerate(scenes):
            planes[index, :3] = resize_input(image, size).transpose(2, 0, 1)
            planes[index, 3] = 255 * hole.resized_mask(size)

        with _ONE_PASS_AT_A_TIME, torch.inference_mode(), in_float32(device := self._device):
            images, holes = (torch.from_numpy(planes).to(device) / 255).split([3, 1], dim=1)
            fills = self._fill(images, holes)[: len(scenes)].permute(0, 2, 3, 1).cpu().numpy()

        backgrounds = []
        for (name, image, hole), fill in zip(scenes, fills, strict=True):
            if not np.isfinite(fill).all():
                raise SodlabError(f"{self.weights} gives NaN on {name}. Check inpainter.weights.")
            filled = resize_input(np.rint(255 * fill).astype(np.uint8), own)
            backgrounds.append(hole.merge(image, filled))
        return backgrounds

    def _network_on(self, device: torch.device) -> nn.Module:
        return self._load().to(device)

    @abstractmethod
    def _load(self) -> nn.Module: ...

    @abstractmethod
    def _fill(self, images: Tensor, holes: Tensor) -> Tensor:
        """Fill (N, 3, H, W) RGB in [0, 1] where the (N, 1, H, W) holes are 1, at any size."""


@dataclass(frozen=True, kw_only=True)
class DeepFillInpainter(NetworkInpainter):
    """DeepFill v2 (Yu et al., 2019), which made IDA's backgrounds.

    Attributes:
        weights: `states_tf_places2.pth`, the authors' weights as deepfillv2-pytorch converted them.
        max_side: A picture with a longer side is reduced to this, and its fill is enlarged again.
        bgr: Whether the weights take and give channels in OpenCV's order.

    Example:
        >>> DeepFillInpainter(weights=Path("absent/states_tf_places2.pth"))  # checked at once
        Traceback (most recent call last):
        sodlab.errors.SodlabError: There is no file ...
    """

    max_side: int = 512
    bgr: bool = False

    def fingerprint(self) -> str:
        return f"{super().fingerprint()} {self.bgr}"

    def _load(self) -> nn.Module:
        return load_deepfill(self.weights)

    def _fill(self, images: Tensor, holes: Tensor) -> Tensor:
        order, (height, width) = [2, 1, 0] if self.bgr else [0, 1, 2], images.shape[2:]
        padding = (0, -width % deepfill.SIDE_MULTIPLE, 0, -height % deepfill.SIDE_MULTIPLE)
        inputs = (F.pad(part, padding, "replicate") for part in (2 * images[:, order] - 1, holes))
        refined = (self._network(*inputs)[:, order, :height, :width] + 1) / 2
        return torch.where(holes > 0, refined, images)


@dataclass(frozen=True, kw_only=True)
class PConvInpainter(NetworkInpainter):
    """The partial-convolution U-Net (Liu et al., 2018), which made ANDA's backgrounds.

    As in ANDA's code, it gets each picture at half its size, on a white square.

    Attributes:
        weights: `pconv_imagenet.h5`, the ImageNet weights of PConv-Keras.
        max_side: A picture with a longer side is first reduced to this. The square's side is 512,
            or 256 if this is 512 at most.

    Example:
        >>> PConvInpainter(weights=Path("absent/pconv_imagenet.h5"))  # checked at once
        Traceback (most recent call last):
        sodlab.errors.SodlabError: There is no file ...
    """

    max_side: int = _LONGEST_SIDE

    def _load(self) -> nn.Module:
        return load_pconv(self.weights)

    def _fill(self, images: Tensor, holes: Tensor) -> Tensor:
        size = images.shape[2:]
        height, width = shrunk((size[0], size[1]), 0.5)
        side = math.ceil(self.max_side / 2 / pconv.SIDE_MULTIPLE) * pconv.SIDE_MULTIPLE
        halves = F.interpolate(torch.cat([images, 1 - holes], 1), (height, width), mode="bilinear")
        squares = F.pad(halves, (0, side - width, 0, side - height), value=1)
        filled = self._network(*squares.split([3, 1], dim=1))[..., :height, :width]
        return F.interpolate(filled, size, mode="bilinear")
