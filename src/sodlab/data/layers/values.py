"""The values of several layers, which are moved together."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from sodlab.data.layers.base import Layer
from sodlab.data.layers.transforms import Resize, Transform
from sodlab.data.resizing import Size


class LayerValues:
    """A sample's or a batch's layers, as (N, C, H, W) float32 `tensors` by name.

    It is false without any that follows the image, so that plain samples can skip all work.
    """

    def __init__(self, layers: Mapping[str, Layer], tensors: Mapping[str, Tensor]) -> None:
        self._layers, self.tensors = layers, dict(tensors)

    @classmethod
    def of(cls, layers: Mapping[str, Layer], arrays: Mapping[str, np.ndarray]) -> "LayerValues":
        """Take one sample's (H, W, C) arrays."""
        planes = {name: np.ascontiguousarray(arrays[name].transpose(2, 0, 1)) for name in layers}
        return cls(layers, {name: torch.from_numpy(part)[None] for name, part in planes.items()})

    def __bool__(self) -> bool:
        return not all(self._layers[name].is_independent for name in self.tensors)

    def move(self, transforms: Transform | Sequence[Transform]) -> None:
        """Move each layer as its kind is moved."""
        for transform in [transforms] if isinstance(transforms, Transform) else transforms:
            for name, values in self.tensors.items():
                self.tensors[name] = self._layers[name].moved(values, transform)

    def resize(self, size: Size) -> None:
        """Bring the layers to their image's new size."""
        self.move(Resize(size))

    def misfits(self, size: Sequence[int]) -> list[str]:
        """Name the layers that should lie on an image of this size, and do not."""
        aligned = (name for name, layer in self._layers.items() if layer.is_aligned)
        return [name for name in aligned if self.tensors[name].shape[2:] != tuple(size)]

    def arrays(self, index: int = 0) -> dict[str, np.ndarray]:
        """Return one sample's (H, W, C) arrays."""
        planes = self.tensors.items()
        return {name: part[index].permute(1, 2, 0).contiguous().numpy() for name, part in planes}

    def as_levels(self) -> list[Tensor]:
        """Return each layer as a network takes it, but from 0 to 255, as the image's levels are."""
        return [255 * layer.as_input(self.tensors[name]) for name, layer in self._layers.items()]
