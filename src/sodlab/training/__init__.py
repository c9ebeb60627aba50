"""LightningModules, learning rate schedules and trackers."""

from sodlab.training.architectures import BASNetModule, DSSModule, PoolNetModule, UNetModule
from sodlab.training.loggers.tensorboard import TensorBoardTracker
from sodlab.training.loggers.tracker import TrackedRun, Tracker
from sodlab.training.loggers.wandb import WandbTracker
from sodlab.training.module import SaliencyModule
from sodlab.training.schedules import ConstantRate, CosineRate, PolyRate, Rate, StepRate

__all__ = [
    "BASNetModule",
    "ConstantRate",
    "CosineRate",
    "DSSModule",
    "PolyRate",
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
