"""Simple copy-paste (Ghiasi et al., 2021): an image gets the object of another beside its own."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from sodlab.augment.composite.base import Composite, TrainingSplit
from sodlab.augment.composite.from_split import SplitComposites, draw_partners
from sodlab.augment.composite.placement import uniform_box
from sodlab.augment.schedules import Epoch, Scheduled, check_order, check_range, draw_between
from sodlab.data.boxes import bounding_box, foreground_of
from sodlab.data.resizing import size_of
from sodlab.data.stacking import resize_stacked, unstack


@dataclass(frozen=True, kw_only=True)
class CopyPaste(SplitComposites):
    """Pastes the foreground of another training image anywhere, unblended. The masks are united.

    Attributes:
        share: The probability with which a sample gets an object.
        min_scale: The lower end of the range from which the object's scale is drawn uniformly. At
            1, it covers the same share of the image as in its own. It is reduced if it cannot fit.
        max_scale: The upper end.

    Example:
        >>> len(CopyPaste(share=0.5).entries(10, range(10)))
        10
    """

    share: Scheduled = 0.5
    min_scale: Scheduled = 0.3
    max_scale: Scheduled = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("min_scale", self.min_scale, 0.01, 10)
        check_range("max_scale", self.max_scale, 0.01, 10)
        check_order("min_scale", self.min_scale, "max_scale", self.max_scale)

    def make(
        self, split: TrainingSplit, source: int, random: np.random.Generator, epoch: Epoch
    ) -> Composite | None:
        donor = split.stacked(*draw_partners(split, source, 1, random))
        if not (cut := bounding_box(cv2.extractChannel(donor, 3))):
            return None
        pair = split.stacked(source)
        frame = size_of(pair)
        scale = draw_between(self.min_scale, self.max_scale, random, epoch)
        scale *= math.sqrt(math.prod(frame) / math.prod(size_of(donor)))
        scale = min(scale, frame[0] / cut.height, frame[1] / cut.width)
        size = max(round(scale * cut.height), 1), max(round(scale * cut.width), 1)
        box = uniform_box(size, frame, random)

        pasted, levels = unstack(resize_stacked(np.ascontiguousarray(donor[cut.window]), size))
        covered = foreground_of(levels).view(np.uint8)
        image, mask = unstack(pair)
        cv2.copyTo(pasted, covered, image[box.window])
        cv2.copyTo(np.maximum(levels, mask[box.window]), covered, mask[box.window])
        return Composite(image, mask, pair[..., :3], box)
