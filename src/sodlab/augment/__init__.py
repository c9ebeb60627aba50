"""Augmentation: policies, and the steps that they are made of."""

from sodlab.augment.flip import HorizontalFlip
from sodlab.augment.policy import Policy

__all__ = ["HorizontalFlip", "Policy"]
