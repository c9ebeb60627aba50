"""Finding the model that a user names: a baseline, run folder, checkpoint or published model."""

import os
from pathlib import Path
from typing import Any, Literal

from sodlab.baselines import BASELINES
from sodlab.baselines.fitted import FITTED_BASELINES
from sodlab.baselines.predictor import BaselinePredictor
from sodlab.console import warn
from sodlab.engine.matplotlib_backend import import_matplotlib
from sodlab.errors import SodlabError, suggest
from sodlab.inference.predictor import Predictor
from sodlab.runs.fitted import FittedFolder
from sodlab.runs.folder import RunFolder
from sodlab.runs.pruning import refuse_deleted
from sodlab.runs.published import PublishedFolder


def baseline_or_path(model: str | os.PathLike[str]) -> str | Path:
    """Return a baseline's name as it is, and anything else as a path that exists."""
    path = Path(os.path.expanduser(model))  # noqa: PTH111 (pathlib's fails on `~name`)
    if isinstance(model, str) and model in BASELINES:
        is_folder = (
            RunFolder(path).has_record() or PublishedFolder.at(path) or FittedFolder.at(path)
        )
        if path.is_file() or is_folder:
            warn(f"'{model}' means the baseline. For the model of that name here, write ./{model}.")
        return model
    if not path.exists():
        refuse_deleted(path)
        if (name := str(path).lower()) in FITTED_BASELINES:
            raise SodlabError(
                f"{name} must learn first. Run `sodlab fit-baseline {name} --out DIR`, and then "
                "give that folder."
            )
        hint = suggest(path.name.lower(), BASELINES) if len(path.parts) == 1 else ""
        raise SodlabError(f"There is no run folder, checkpoint or baseline {path}. {hint}".strip())
    return path


def load_predictor(
    model: str | os.PathLike[str],
    *,
    accelerator: str,
    batch_size: int | None = None,
    stale: Literal["retrain", "keep"] = "retrain",
) -> Predictor[Any]:
    """Load a model. Without a `batch_size`, a network takes what one device took in training."""
    if accelerator not in ("auto", "cpu", "gpu", "cuda", "mps"):
        raise SodlabError(f"accelerator is '{accelerator}', but should be auto, cpu, gpu or mps.")
    found = baseline_or_path(model)
    if isinstance(found, str):
        return BaselinePredictor(found, BASELINES[found])
    if fitted := FittedFolder.at(found):
        from sodlab.engine.fitted import load_fitted  # late, as it checks settings

        return load_fitted(fitted)

    # Only now, because baselines need not wait for torch.
    import_matplotlib()
    from sodlab.engine.trained import load_trained
    from sodlab.inference.network import NetworkPredictor
    from sodlab.training.hardware import choose_device

    device = choose_device(accelerator)
    module, settings = load_trained(found, stale, imports_anew=True)
    batch_size = batch_size or settings.batch_size // settings.trainer.world_size
    return NetworkPredictor(module.to(device), settings.image_size, batch_size)
