"""Losses on logits, as plain torch modules that are safe in mixed precision."""

from sodlab.losses.densities import KL
from sodlab.losses.edges import BalancedBCE
from sodlab.losses.terms import BCE, SSIM, BoundaryBCE, IoU, PixelIoU, Structure, SummedIoU, Term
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
