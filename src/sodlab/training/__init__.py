"""LightningModules, learning rate schedules and trackers."""

from sodlab.training.architectures import BASNetModule, DSSModule, PoolNetModule, UNetModule
from sodlab.training.module import SaliencyModule
from sodlab.training.rates import ConstantRate, CosineRate, Rate, StepRate
from sodlab.training.tensorboard_tracker import TensorBoardTracker
from sodlab.training.tracker import TrackedRun, Tracker
from sodlab.training.wandb_tracker import WandbTracker

__all__ = [
    "BASNetModule",
    "ConstantRate",
    "CosineRate",
    "DSSModule",
    "PoolNetModule",
    "Rate",
    "SaliencyModule",
    "StepRate",
    "TensorBoardTracker",
    "TrackedRun",
    "Tracker",
    "UNetModule",
    "WandbTracker",
]
