"""Hide-and-seek (Singh and Lee, 2017): the patches of a grid, each hidden by chance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sodlab.augment.schedules import Epoch, Schedule, Scheduled, check_range, value_at
from sodlab.augment.steps import MEAN_COLOUR, BatchStep, Colour, check_colour, erase
from sodlab.errors import SodlabError

_MOST_DIVISIONS = 256


@dataclass(frozen=True, kw_only=True)
class HideAndSeek(BatchStep):
    """Divides each image into patches and erases some of them. It leaves the mask alone.

    Attributes:
        probability: That an image is divided.
        divisions: Patches along each side. A schedule's number is rounded.
        hide: The probability with which each patch is erased.
        fill: The erased patches' RGB colour; by default, ImageNet's mean.

    Example:
        >>> images, masks = torch.zeros(1, 3, 8, 8).byte(), torch.zeros(1, 1, 8, 8).byte()
        >>> step, randoms = HideAndSeek(probability=1), [np.random.default_rng(0)]
        >>> images, masks = step.on_batch(images, masks, randoms, Epoch(0, 1))
        >>> images[0, 0].unique().tolist(), bool(masks.any())
        ([0, 124], False)
    """

    probability: Scheduled = 0.5
    divisions: Scheduled = 4.0
    hide: Scheduled = 0.5
    fill: Colour = MEAN_COLOUR

    def __post_init__(self) -> None:
        check_range("probability", self.probability, 0, 1)
        check_range("divisions", self.divisions, 1, _MOST_DIVISIONS)
        if not isinstance(self.divisions, Schedule) and self.divisions % 1:
            raise SodlabError(f"divisions must be a whole number, but is {self.divisions}.")
        check_range("hide", self.hide, 0, 1)
        check_colour("fill", self.fill)

    def draw(self, random: np.random.Generator, epoch: Epoch) -> np.ndarray:
        """Choose the erased patches of one image, as (divisions, divisions) bool."""
        count = round(value_at(self.divisions, epoch))
        if random.random() >= value_at(self.probability, epoch):
            return np.zeros((count, count), bool)
        return random.random((count, count)) < value_at(self.hide, epoch)

    def on_batch(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> tuple[Tensor, Tensor]:
        patches = torch.from_numpy(np.stack([self.draw(random, epoch) for random in randoms]))
        rows, columns = (
            torch.arange(side, device=images.device) * patches.shape[1] // side
            for side in images.shape[2:]
        )
        erased = patches.to(images.device, non_blocking=True)[:, rows][:, :, columns]
        return erase(images, erased, self.fill, epoch), masks
