"""Augmentation: policies, and what they are made of. `docs/augmentation.md` explains each."""

from sodlab.augment.composite.copy_paste import CopyPaste
from sodlab.augment.composite.inpainting import FolderInpainter, OnnxInpainter, OpenCVInpainter
from sodlab.augment.composite.methods import ANDA, IDA
from sodlab.augment.composite.mosaic import Mosaic
from sodlab.augment.composite.network_inpainters import DeepFillInpainter, PConvInpainter
from sodlab.augment.composites import FixedComposites, OnlineComposites
from sodlab.augment.flip import HorizontalFlip
from sodlab.augment.gridmask import GridMask
from sodlab.augment.hide_and_seek import HideAndSeek
from sodlab.augment.libraries.albumentations import Albumentations
from sodlab.augment.libraries.kornia import Kornia
from sodlab.augment.mixing import CutMix, Mixup
from sodlab.augment.multi_scale import MultiScale
from sodlab.augment.policy import Policy
from sodlab.augment.scale_jitter import ScaleJitter
from sodlab.augment.schedules import (
    CosineSchedule,
    Epoch,
    LinearSchedule,
    Schedule,
    StepSchedule,
    value_at,
)
from sodlab.augment.steps import BatchStep, Step
from sodlab.augment.trim import RandomTrim
from sodlab.augment.warp import Warp
from sodlab.data.layers.transforms import Transform

__all__ = [
    "ANDA",
    "IDA",
    "Albumentations",
    "BatchStep",
    "CopyPaste",
    "CosineSchedule",
    "CutMix",
    "DeepFillInpainter",
    "Epoch",
    "FixedComposites",
    "FolderInpainter",
    "GridMask",
    "HideAndSeek",
    "HorizontalFlip",
    "Kornia",
    "LinearSchedule",
    "Mixup",
    "Mosaic",
    "MultiScale",
    "OnlineComposites",
    "OnnxInpainter",
    "OpenCVInpainter",
    "PConvInpainter",
    "Policy",
    "RandomTrim",
    "ScaleJitter",
    "Schedule",
    "Step",
    "StepSchedule",
    "Transform",
    "Warp",
    "value_at",
]
