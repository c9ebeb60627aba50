"""What a step did to an image's geometry, so that the same can be done to its layers.

All take (N, C, H, W) float32 on any device.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from sodlab.data.resizing import Size


class Transform(ABC):
    """One draw of a geometric step, which can move any kind of layer as the image was moved.

    A subclass that only shifts pixels defines `planes`. For anything else there is `Warp`.

    Example:
        >>> class Roll(Transform):
        ...     def planes(self, values):
        ...         return values.roll(1, dims=-1)
        >>> Roll().counts(torch.tensor([[[[2.0, 0.0]]]])).tolist()
        [[[[0.0, 2.0]]]]
    """

    @abstractmethod
    def planes(self, values: Tensor) -> Tensor:
        """Move (N, C, H, W) values as pictures, with 0 where the image was filled."""

    def vectors(self, values: Tensor) -> Tensor:
        """Move (N, 2, H, W) displacements in x and y, and turn and scale each one too."""
        return self.planes(values)

    def counts(self, values: Tensor) -> Tensor:
        """Move (N, C, H, W) counts of points, each to the one pixel where it lands."""
        return self.planes(values)

    def constants(self, values: Tensor) -> Tensor:
        """Return what becomes of (N, C, 1, 1) values that hold for a whole image."""
        return values


@dataclass(frozen=True)
class Window(Transform):
    """A frame of this `size`, whose corner lies at `top` and `left`. It crops, pads or both."""

    top: int
    left: int
    size: Size

    def planes(self, values: Tensor) -> Tensor:
        below = self.top + self.size[0] - values.shape[2]
        beside = self.left + self.size[1] - values.shape[3]
        return F.pad(values, (-self.left, beside, -self.top, below))


@dataclass(frozen=True)
class Mirror(Transform):
    """A flip of the image's `axes`: 0 swaps top and bottom, and 1 left and right."""

    axes: Sequence[int] = (1,)

    def planes(self, values: Tensor) -> Tensor:
        return values.flip([2 + axis for axis in self.axes])

    def vectors(self, values: Tensor) -> Tensor:
        return _scaled(self.planes(values), *(-1 if axis in self.axes else 1 for axis in (1, 0)))


@dataclass(frozen=True)
class Resize(Transform):
    """A bilinear, antialiased resize to this `size`."""

    size: Size

    def planes(self, values: Tensor) -> Tensor:
        if values.shape[2:] == self.size:
            return values
        return F.interpolate(values, self.size, mode="bilinear", antialias=True)

    def vectors(self, values: Tensor) -> Tensor:
        height, width = values.shape[2:]
        return _scaled(self.planes(values), self.size[1] / width, self.size[0] / height)

    def counts(self, values: Tensor) -> Tensor:
        for axis, new in enumerate(self.size, start=2):
            old = values.shape[axis]
            landings = (2 * torch.arange(old, device=values.device) + 1) * new // (2 * old)
            empty = values.new_zeros((*values.shape[:axis], new, *values.shape[axis + 1 :]))
            values = empty.index_add_(axis, landings, values)
        return values


@dataclass(frozen=True)
class Mixture(Transform):
    """What `mix`es the samples of a batch, each pixel with those at its own place."""

    mix: Callable[[Tensor], Tensor]
    size: Size

    def planes(self, values: Tensor) -> Tensor:
        return self.mix(values)

    def constants(self, values: Tensor) -> Tensor:
        """Mix whole-image values by the share of the image that each sample has given."""
        count = len(values)
        sources = torch.eye(count, device=values.device)[..., None, None]
        shares = self.mix(sources.expand(count, count, *self.size)).mean((2, 3))
        return (shares @ values.flatten(1)).view_as(values)


def _scaled(vectors: Tensor, across: float, down: float) -> Tensor:
    return torch.stack([vectors[:, 0] * across, vectors[:, 1] * down], dim=1)
