"""Losses on logits, as plain torch modules that are safe in mixed precision."""

from sodlab.losses.terms import BCE, IoU, Term
from sodlab.losses.weighted_sum import WeightedSum

__all__ = ["BCE", "IoU", "Term", "WeightedSum"]
