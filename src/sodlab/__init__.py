"""Train, score and compare salient object detection models."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pandas as pd

    from sodlab.inference import PostProcessor
    from sodlab.inference.predictor import Predictor
    from sodlab.runs.finished import FinishedRun

__all__ = ["load", "results", "train"]


def train(*overrides: str) -> "FinishedRun":
    """Train, resume or skip one run in this process, as `sodlab train` would with the overrides.

    Returns:
        The run, with its `path`, test `scores[set][score]`, `history` and `val_score`.

    Raises:
        SodlabError: For a bad setting or file.
        KeyboardInterrupt: After Ctrl-C, once the run is saved. The same call resumes it.
    """
    from sodlab.launch.in_process import train_in_process

    return train_in_process(overrides)


def load(
    model: str | os.PathLike[str],
    *,
    accelerator: Literal["auto", "cpu", "gpu", "mps"] = "auto",
    stale: Literal["retrain", "keep"] = "retrain",
    postprocess: "str | PostProcessor | Iterable[str | PostProcessor] | None" = None,
) -> "Predictor[Any]":
    """Load a model, which is then called on a path, a PIL image or an array.

    Args:
        model: A run folder, a checkpoint, a baseline's name or a fitted baseline's folder.
        accelerator: Where a network runs. Baselines run on the CPU.
        stale: `keep` loads a network although you have changed its code since it was trained.
        postprocess: Steps in their order, each as for `--postprocess` or a `PostProcessor`:
            `["flip", "crf"]`, `"flip,crf.iterations=5"`.

    Example:
        >>> import numpy as np
        >>> saliency = load("hc")(np.zeros((30, 40, 3), np.uint8))  # or a path
        >>> saliency.shape, saliency.dtype
        ((30, 40), dtype('uint8'))
    """
    from sodlab.engine.loading import load_predictor

    predictor = load_predictor(model, accelerator=accelerator, stale=stale)
    if not postprocess:
        return predictor
    from sodlab.inference.postprocess.wrapper import PostProcessedPredictor
    from sodlab.launch.postprocess import build_steps

    return PostProcessedPredictor(predictor, build_steps(postprocess))


def results(
    path: str | os.PathLike[str],
    *,
    where: str | Iterable[str] = (),
    per_image: bool = False,
    checkpoint: Literal["best", "last"] | None = None,
    postprocess: str | None = None,
) -> "pd.DataFrame":
    """Return the test scores of the finished runs below a path, with a row per run and test set.

    The columns are `path`, `label`, `seed`, `set`, each swept key and each score. What is left out,
    or cannot be compared, is printed as a warning. No torch is imported.

    Args:
        path: A study, a run, or any folder above.
        where: Conditions such as `"augment=hflip,none"`, as for `--where`.
        per_image: Gives a row per run, test set and `image` instead.
        checkpoint: Whose results; by default, those of the one that each run is tested with.
        postprocess: Gives the results under that post-processing, such as `"flip+crf"`, in place
            of the plain ones. `"all"` gives every result. Both add the column `postprocess`.
    """
    from sodlab.studies.frames import results_frame

    return results_frame(path, where, per_image, checkpoint, postprocess)
