"""Mixup and CutMix: steps that mix each sample with another of its batch, masks as images."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sodlab.augment.schedules import Epoch, Scheduled, check_range, value_at
from sodlab.augment.steps import BatchStep
from sodlab.data.layers.transforms import Mixture

_LARGEST_ALPHA = 100


class _Mixing(BatchStep):
    """A step that gives a sample a share of another one, which is drawn from Beta(α, α)."""

    probability: Scheduled
    alpha: Scheduled

    def __post_init__(self) -> None:
        check_range("probability", self.probability, 0, 1)
        check_range("alpha", self.alpha, 0, _LARGEST_ALPHA)

    def on_batch(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> tuple[Tensor, Tensor]:
        mixture = self.draw_transform(images, masks, randoms, epoch)
        return mixture.mix(images), mixture.mix(masks)

    @abstractmethod
    def draw_transform(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> Mixture:
        """Choose how one batch is mixed."""

    def draw(
        self, index: int, count: int, random: np.random.Generator, epoch: Epoch
    ) -> tuple[int, float]:
        """Choose a partner for one of `count` samples, and its share. That of 0 mixes nothing."""
        alpha = value_at(self.alpha, epoch)
        if count == 1 or alpha == 0 or random.random() >= value_at(self.probability, epoch):
            return index, 0.0
        return (index + int(random.integers(1, count))) % count, random.beta(alpha, alpha)


@dataclass(frozen=True, kw_only=True)
class Mixup(_Mixing):
    """Blends each image with another of its batch, and their masks alike (Zhang et al., 2018).

    Of the two weights, a sample itself has the larger.

    Attributes:
        probability: That a sample is blended.
        alpha: The weights follow Beta(`alpha`, `alpha`). The larger it is, the more even they are.

    Example:
        >>> masks = torch.tensor([0, 255]).byte().view(2, 1, 1, 1)
        >>> step, randoms = Mixup(alpha=9), np.random.default_rng(0).spawn(2)
        >>> _, mixed = step.on_batch(masks.repeat(1, 3, 1, 1), masks, randoms, Epoch(0, 1))
        >>> 0 < mixed[0].item() < 128 <= mixed[1].item() < 255
        True
    """

    probability: Scheduled = 1.0
    alpha: Scheduled = 0.2

    def draw_transform(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> Mixture:
        draws = [self.draw(i, len(images), random, epoch) for i, random in enumerate(randoms)]
        table = torch.tensor([(partner, min(share, 1 - share)) for partner, share in draws])
        partners, weights = table.to(images.device, torch.float32, non_blocking=True).T

        def blend(pictures: Tensor) -> Tensor:
            others = pictures[partners.long()].float()
            blended = pictures.float().lerp(others, weights[:, None, None, None])
            return blended if pictures.is_floating_point() else blended.round_().byte()

        return Mixture(blend, (images.shape[2], images.shape[3]))


@dataclass(frozen=True, kw_only=True)
class CutMix(_Mixing):
    """Fills a box of each image and mask from another sample of the batch (Yun et al., 2019).

    The box has the image's proportions. Its centre lies anywhere, so the border may cut it.

    Attributes:
        probability: That a sample gets a box.
        alpha: The box's share of the area follows Beta(`alpha`, `alpha`), which is uniform at 1.

    Example:
        >>> masks = torch.tensor([0, 255]).byte().view(2, 1, 1, 1).repeat(1, 1, 32, 32)
        >>> step, randoms = CutMix(probability=1), np.random.default_rng(0).spawn(2)
        >>> step.on_batch(masks.repeat(1, 3, 1, 1), masks, randoms, Epoch(0, 1))[1][0].unique()
        tensor([  0, 255], dtype=torch.uint8)
    """

    probability: Scheduled = 0.5
    alpha: Scheduled = 1.0

    def draw_transform(
        self, images: Tensor, masks: Tensor, randoms: Sequence[np.random.Generator], epoch: Epoch
    ) -> Mixture:
        boxes = []
        for index, random in enumerate(randoms):
            partner, share = self.draw(index, len(images), random, epoch)
            if share:
                rows, columns = (_span(side, math.sqrt(share), random) for side in images.shape[2:])
                boxes.append((index, partner, rows, columns))

        def paste(pictures: Tensor) -> Tensor:
            pasted = pictures.clone()
            for index, partner, rows, columns in boxes:
                pasted[index, :, rows, columns] = pictures[partner, :, rows, columns]
            return pasted

        return Mixture(paste, (images.shape[2], images.shape[3]))


def _span(side: int, share: float, random: np.random.Generator) -> slice:
    centre, reach = random.uniform(0, side), share * side / 2
    return slice(max(round(centre - reach), 0), round(centre + reach))
