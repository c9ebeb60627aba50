"""LightningModules, learning rate schedules and loggers."""

from sodlab.training.architectures import BASNetModule, DSSModule, PoolNetModule, UNetModule
from sodlab.training.loggers.base import NoLogger
from sodlab.training.loggers.mlflow import MLFlowLogger
from sodlab.training.loggers.tensorboard import TensorBoardLogger
from sodlab.training.loggers.wandb import WandbLogger
from sodlab.training.module import SaliencyModule
from sodlab.training.schedules import ConstantRate, CosineRate, PolyRate, Rate, StepRate

__all__ = [
    "BASNetModule",
    "ConstantRate",
    "CosineRate",
    "DSSModule",
    "MLFlowLogger",
    "NoLogger",
    "PolyRate",
    "PoolNetModule",
    "Rate",
    "SaliencyModule",
    "StepRate",
    "TensorBoardLogger",
    "UNetModule",
    "WandbLogger",
]
