"""Losses on logits, as plain torch modules that are safe in mixed precision."""

from sodlab.losses.bce import BCE
from sodlab.losses.boundaries import BoundaryBCE, Structure
from sodlab.losses.densities import KL
from sodlab.losses.edges import BalancedBCE
from sodlab.losses.iou import IoU, PixelIoU, SummedIoU
from sodlab.losses.ssim import SSIM
from sodlab.losses.term import Term
from sodlab.losses.weighted_sum import Loss, WeightedSum

__all__ = [
    "BCE",
    "KL",
    "SSIM",
    "BalancedBCE",
    "BoundaryBCE",
    "IoU",
    "Loss",
    "PixelIoU",
    "Structure",
    "SummedIoU",
    "Term",
    "WeightedSum",
]
