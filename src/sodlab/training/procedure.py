"""How an image is resized for a network, and how the network's output becomes its 8-bit map."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from sodlab.data.resizing import InputResize, Size
from sodlab.errors import SodlabError
from sodlab.metrics.inputs import quantise


class PredictionProcedure:
    """The steps around a network in validation, testing and prediction, which papers differ in.

    Args:
        input_resize: `antialiased` is Pillow's bilinear filter, which training uses too. The
            others are bilinear without antialiasing: `bilinear` keeps the fractions of a level,
            `truncated` drops them, and `opencv` is OpenCV's 8-bit arithmetic.
        resized: What is brought to the image's size: the `saliency`, the `logits`, whose sigmoid
            is taken afterwards, or the saliency's 8-bit `levels`.
        map_resize: `antialiased` filters where it shrinks, and `bilinear` never. `corners` is
            `bilinear` with the corner pixels aligned.
        min_max: When each map is stretched to fill [0, 1], if at all.
        rounding: To the `nearest` of the 256 levels, or `down`, as a cast to uint8 does.

    Example:
        >>> procedure = PredictionProcedure(min_max="after_resize", rounding="down")
        >>> procedure.as_map(torch.tensor([[[0.25, 0.5]]]), (1, 3))
        tensor([[  0, 127, 255]], dtype=torch.uint8)
    """

    def __init__(
        self,
        input_resize: InputResize = "antialiased",
        resized: Literal["saliency", "logits", "levels"] = "saliency",
        map_resize: Literal["antialiased", "bilinear", "corners"] = "antialiased",
        min_max: Literal["before_resize", "after_resize"] | None = None,
        rounding: Literal["nearest", "down"] = "nearest",
    ) -> None:
        if resized == "logits" and min_max == "before_resize":
            raise SodlabError(
                "min_max stretches saliency, which resized=logits gives only after the resize. "
                "Set min_max=after_resize."
            )
        self.input_resize, self.resized, self.map_resize = input_resize, resized, map_resize
        self.min_max, self.rounding = min_max, rounding

    def before_resize(self, outputs: Tensor) -> Tensor:
        """Return (N, 1, h, w) outputs, stretched if that comes before the resize."""
        return min_max_normalise(outputs) if self.min_max == "before_resize" else outputs

    def as_map(self, output: Tensor, size: Size) -> Tensor:
        """Turn one (1, h, w) output of `SaliencyModule.infer` into a uint8 map of that size."""
        values = self.before_resize(output[None])
        if self.resized == "levels":
            return quantise(self._resize(self._levels(values) / 255, size))[0, 0]
        return self._levels(self._resize(values, size))[0, 0]

    def _resize(self, values: Tensor, size: Size) -> Tensor:
        """Return saliency of that size."""
        shrinks = size[0] < values.shape[2] or size[1] < values.shape[3]
        values = F.interpolate(
            values,
            size,
            mode="bilinear",
            align_corners=self.map_resize == "corners",
            antialias=shrinks and self.map_resize == "antialiased",
        )
        values = values.sigmoid() if self.resized == "logits" else values
        return min_max_normalise(values) if self.min_max == "after_resize" else values

    def _levels(self, saliency: Tensor) -> Tensor:
        if self.rounding == "nearest":
            return quantise(saliency)
        return saliency.float().mul(255).clamp_(0, 255).byte()


def min_max_normalise(saliency: Tensor) -> Tensor:
    """Min-max normalise each of the (N, 1, H, W) maps. A constant one stays as it is."""
    low, high = saliency.amin((1, 2, 3), keepdim=True), saliency.amax((1, 2, 3), keepdim=True)
    return torch.where(high > low, (saliency - low) / (high - low), saliency)
