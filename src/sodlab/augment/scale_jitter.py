"""Scale jitter (Ghiasi et al., 2021): a random resize, then a crop or a pad to the old size."""

from dataclasses import dataclass

import cv2
import numpy as np

from sodlab.augment.composite.placement import uniform_box
from sodlab.augment.schedules import (
    Epoch,
    Scheduled,
    check_order,
    check_range,
    draw_between,
    value_at,
)
from sodlab.augment.steps import MEAN_COLOUR, Colour, check_colour, colour_at
from sodlab.data.boxes import Box
from sodlab.data.layers.transforms import Resize, Transform, Window
from sodlab.data.reducing import shrunk
from sodlab.data.resizing import Size, size_of
from sodlab.data.stacking import resize_stacked, stack, unstack


@dataclass(frozen=True, kw_only=True)
class ScaleJitter:
    """Zooms in on any part of a sample, or shrinks it to any place within its frame.

    Attributes:
        probability: That a sample is scaled.
        min_scale: The lower end of the range from which the factor is drawn uniformly.
        max_scale: Its upper end.
        fill: The padding's RGB colour, by default ImageNet's mean. It is background in the mask.

    Example:
        >>> image, mask = np.zeros((8, 8, 3), np.uint8), np.full((8, 8), 255, np.uint8)
        >>> step = ScaleJitter(min_scale=0.5, max_scale=0.5)
        >>> float(step(image, mask, np.random.default_rng(0), Epoch(0, 1))[1].mean() / 255)
        0.25
    """

    probability: Scheduled = 1.0
    min_scale: Scheduled = 0.5
    max_scale: Scheduled = 1.5
    fill: Colour = MEAN_COLOUR

    def __post_init__(self) -> None:
        check_range("probability", self.probability, 0, 1)
        check_range("min_scale", self.min_scale, 0.01, 10)
        check_range("max_scale", self.max_scale, 0.01, 10)
        check_order("min_scale", self.min_scale, "max_scale", self.max_scale)
        check_colour("fill", self.fill)

    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> tuple[np.ndarray, np.ndarray]:
        frame = size_of(mask)
        if not (drawn := self.draw(frame, random, epoch)):
            return image, mask
        scale, box = drawn
        if scale >= 1:  # cropping first spares the pixels that would be cut off
            return unstack(resize_stacked(stack(image[box.window], mask[box.window]), frame))
        small = resize_stacked(stack(image, mask), (box.height, box.width))
        bottom, right = frame[0] - box.top - box.height, frame[1] - box.left - box.width
        borders, fill = (box.top, bottom, box.left, right), (*colour_at(self.fill, epoch), 0)
        return unstack(cv2.copyMakeBorder(small, *borders, cv2.BORDER_CONSTANT, value=fill))

    def draw_transform(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> list[Transform]:
        frame = size_of(mask)
        if not (drawn := self.draw(frame, random, epoch)):
            return []
        scale, (top, left, height, width) = drawn
        if scale >= 1:
            return [Window(top, left, (height, width)), Resize(frame)]
        return [Resize((height, width)), Window(-top, -left, frame)]

    def draw(
        self, frame: Size, random: np.random.Generator, epoch: Epoch
    ) -> tuple[float, Box] | None:
        """Choose one sample's factor, and the box that is enlarged or that it is shrunk into."""
        if random.random() >= value_at(self.probability, epoch):
            return None
        scale = draw_between(self.min_scale, self.max_scale, random, epoch)
        return scale, uniform_box(shrunk(frame, min(scale, 1 / scale)), frame, random)
