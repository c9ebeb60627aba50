"""A random crop that keeps most of the picture."""

from dataclasses import dataclass

import numpy as np

from sodlab.augment.schedules import Epoch, Scheduled, check_range, value_at
from sodlab.data.layers.transforms import Window


@dataclass(frozen=True, kw_only=True)
class RandomTrim:
    """Cuts a random share off the height and the width, as F3Net does (Wei et al., 2020).

    Attributes:
        max_share: The most that each of them loses, at its two ends together.

    Example:
        >>> image, mask = np.zeros((80, 80, 3), np.uint8), np.zeros((80, 80), np.uint8)
        >>> 70 <= len(RandomTrim()(image, mask, np.random.default_rng(0), Epoch(0, 1))[1]) < 80
        True
    """

    max_share: Scheduled = 0.125

    def __post_init__(self) -> None:
        check_range("max_share", self.max_share, 0, 0.5)

    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> tuple[np.ndarray, np.ndarray]:
        window = self.draw_transform(image, mask, random, epoch)
        rows = slice(window.top, window.top + window.size[0])
        columns = slice(window.left, window.left + window.size[1])
        return image[rows, columns].copy(), mask[rows, columns].copy()

    def draw_transform(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> Window:
        spans = []
        for side in mask.shape:
            cut = int(random.random() * value_at(self.max_share, epoch) * side)
            spans.append((int(random.integers(cut, endpoint=True)), side - cut))
        (top, height), (left, width) = spans
        return Window(top, left, (height, width))
