"""Augmentation: policies, and what they are made of. `docs/augmentation.md` explains each."""

from sodlab.augment.composite.inpainting import FolderInpainter, OnnxInpainter, OpenCVInpainter
from sodlab.augment.composite.methods import ANDA, IDA
from sodlab.augment.composites import FixedComposites, OnlineComposites
from sodlab.augment.flip import HorizontalFlip
from sodlab.augment.gridmask import GridMask
from sodlab.augment.libraries import Albumentations, Kornia
from sodlab.augment.policy import Policy
from sodlab.augment.schedules import (
    CosineSchedule,
    Epoch,
    LinearSchedule,
    Schedule,
    StepSchedule,
    value_at,
)
from sodlab.augment.steps import BatchStep, Step

__all__ = [
    "ANDA",
    "IDA",
    "Albumentations",
    "BatchStep",
    "CosineSchedule",
    "Epoch",
    "FixedComposites",
    "FolderInpainter",
    "GridMask",
    "HorizontalFlip",
    "Kornia",
    "LinearSchedule",
    "OnlineComposites",
    "OnnxInpainter",
    "OpenCVInpainter",
    "Policy",
    "Schedule",
    "Step",
    "StepSchedule",
    "value_at",
]
