"""An augmentation step of one's own."""

from dataclasses import dataclass

import numpy as np

from sodlab.augment import Epoch, Schedule, value_at


@dataclass(frozen=True)
class ChannelShuffle:
    """Permutes red, green and blue, with a probability that may follow a schedule."""

    probability: float | Schedule = 1.0

    def __call__(
        self, image: np.ndarray, mask: np.ndarray, random: np.random.Generator, epoch: Epoch
    ) -> tuple[np.ndarray, np.ndarray]:
        if random.random() < value_at(self.probability, epoch):
            image = image.take(random.permutation(3), axis=2)
        return image, mask
