"""Mirroring."""

from dataclasses import dataclass

import cv2
import numpy as np

from sodlab.errors import SodlabError


@dataclass(frozen=True)
class HorizontalFlip:
    """Mirrors image and mask left to right, with the given probability."""

    probability: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.probability <= 1:
            raise SodlabError(f"probability must lie in [0, 1], but is {self.probability}.")

    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: int
    ) -> tuple[np.ndarray, np.ndarray]:
        if random.random() < self.probability:
            return cv2.flip(image, 1), cv2.flip(mask, 1)
        return image, mask
