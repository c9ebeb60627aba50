"""Train, score and compare salient object detection models."""

import os
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from sodlab.inference.predictor import Predictor

__all__ = ["load"]


def load(
    model: str | os.PathLike[str],
    *,
    accelerator: Literal["auto", "cpu", "gpu"] = "auto",
    stale: Literal["retrain", "keep"] = "retrain",
) -> "Predictor[Any]":
    """Load a model, which is then called on a path, a PIL image or an array.

    Args:
        model: A run folder, a checkpoint or a baseline's name.
        accelerator: Where a network runs. Baselines run on the CPU.
        stale: `keep` loads a network although you have changed its code since it was trained.

    Example:
        >>> import numpy as np
        >>> saliency = load("hc")(np.zeros((30, 40, 3), np.uint8))  # or a path
        >>> saliency.shape, saliency.dtype
        ((30, 40), dtype('uint8'))
    """
    from sodlab.engine.loading import load_predictor

    return load_predictor(model, accelerator=accelerator, stale=stale)
