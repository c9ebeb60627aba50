"""Losses on logits, as plain torch modules that are safe in mixed precision."""

from sodlab.losses.terms import BCE, SSIM, IoU, Structure, Term
from sodlab.losses.weighted_sum import Loss, WeightedSum

__all__ = ["BCE", "SSIM", "IoU", "Loss", "Structure", "Term", "WeightedSum"]
