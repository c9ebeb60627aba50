"""LightningModules, learning rate schedules and loggers."""

from typing import TYPE_CHECKING

from sodlab.training.architectures import (
    BASNetModule,
    DSSModule,
    F3NetModule,
    PoolNetModule,
    UNetModule,
)
from sodlab.training.birefnet import BiRefNetModule
from sodlab.training.fixations import FixationModule
from sodlab.training.inspyrenet import InSPyReNetModule
from sodlab.training.isnet import ISNetModule, MaskEncoderModule
from sodlab.training.joint_poolnet import JointPoolNetModule
from sodlab.training.loggers.base import NoLogger
from sodlab.training.loggers.mlflow import MLFlowLogger
from sodlab.training.loggers.tensorboard import TensorBoardLogger
from sodlab.training.loggers.wandb import WandbLogger
from sodlab.training.module import SaliencyModule
from sodlab.training.procedure import PredictionProcedure
from sodlab.training.schedules import (
    CappedPolyRate,
    ConstantRate,
    CosineRate,
    PolyRate,
    Rate,
    StepRate,
    TriangularRate,
)
from sodlab.training.wss import WSSModule

__all__ = [
    "BASNetModule",
    "BiRefNetModule",
    "CappedPolyRate",
    "ConstantRate",
    "CosineRate",
    "DSSModule",
    "F3NetModule",
    "FixationModule",
    "ISNetModule",
    "InSPyReNetModule",
    "JointPoolNetModule",
    "MLFlowLogger",
    "MaskEncoderModule",
    "NoLogger",
    "PolyRate",
    "PoolNetModule",
    "PredictionProcedure",
    "Rate",
    "SaliencyModule",
    "StepRate",
    "TensorBoardLogger",
    "TriangularRate",
    "UNetModule",
    "WSSModule",
    "WandbLogger",
]

# No `_target_` names it, and it imports the augmentations, which predicting need not wait for.
if TYPE_CHECKING:
    from sodlab.training.datamodule import SaliencyDataModule as SaliencyDataModule
else:

    def __getattr__(name: str) -> object:
        if name != "SaliencyDataModule":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from sodlab.training.datamodule import SaliencyDataModule

        return SaliencyDataModule
