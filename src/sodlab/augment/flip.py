"""Mirroring."""

from dataclasses import dataclass

import cv2
import numpy as np

from sodlab.augment.schedules import Epoch, Scheduled, check_range, value_at


@dataclass(frozen=True)
class HorizontalFlip:
    """Mirrors image and mask left to right, with the given probability."""

    probability: Scheduled = 0.5

    def __post_init__(self) -> None:
        check_range("probability", self.probability, 0, 1)

    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> tuple[np.ndarray, np.ndarray]:
        if random.random() < value_at(self.probability, epoch):
            return cv2.flip(image, 1), cv2.flip(mask, 1)
        return image, mask
