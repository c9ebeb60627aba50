"""Mirroring."""

from dataclasses import dataclass

import cv2
import numpy as np

from sodlab.augment.schedules import Epoch, Scheduled, check_range, value_at
from sodlab.data.layers.transforms import Mirror


@dataclass(frozen=True)
class HorizontalFlip:
    """Mirrors an (H, W, 3) image and its (H, W) mask left to right.

    Attributes:
        probability: That a sample is mirrored.

    Example:
        >>> image, mask = np.zeros((1, 2, 3), np.uint8), np.array([[255, 0]], np.uint8)
        >>> HorizontalFlip(1.0)(image, mask, np.random.default_rng(0), Epoch(0, 1))[1].tolist()
        [[0, 255]]
    """

    probability: Scheduled = 0.5

    def __post_init__(self) -> None:
        check_range("probability", self.probability, 0, 1)

    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.draw(random, epoch):
            return cv2.flip(image, 1), cv2.flip(mask, 1)
        return image, mask

    def draw_transform(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> Mirror | None:
        return Mirror() if self.draw(random, epoch) else None

    def draw(self, random: np.random.Generator, epoch: Epoch) -> bool:
        """Choose whether one sample is mirrored."""
        return random.random() < value_at(self.probability, epoch)
