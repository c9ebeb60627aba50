"""Checking a sweep's launcher before it starts a process or writes a batch file."""

import re
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf

from sodlab.config.settings import Settings
from sodlab.config.trees import checked_values
from sodlab.console import escape_controls
from sodlab.data.threads import usable_cores
from sodlab.errors import SodlabError
from sodlab.metrics.names import higher_is_better

# Slurm and submitit replace `%j` and its like in a log's path. A backslash stops Slurm's doing so.
_PLACEHOLDER = re.compile(r"%\d*[%A-Za-z]|\\")
_COMMANDS = ("setup", "teardown")
_MOST_PARALLEL_JOBS = 256
# How Optuna's, Nevergrad's and Ax's sweepers are told to seek the lowest and the highest score.
_DIRECTIONS = {
    "direction": ("minimize", "maximize"),
    "optim.maximize": ("false", "true"),
    "ax_config.experiment.minimize": ("true", "false"),
}


def is_cluster(hydra: DictConfig) -> bool:
    """Say whether the launcher in Hydra's part of a config may run jobs on other machines."""
    return not hydra.launcher._target_.endswith((".BasicLauncher", ".JoblibLauncher"))


def jobs_at_once(hydra: DictConfig) -> int:
    """Return how many jobs the launcher runs side by side; 1 where a cluster decides that."""
    count = hydra.launcher.get("n_jobs", 1)
    return count if count > 0 else usable_cores()


def check_launcher(hydra: DictConfig, *, is_sweep: bool) -> None:
    """Refuse what the launcher or the sweeper could not carry out safely."""
    if not is_sweep and not hydra.launcher._target_.endswith(".BasicLauncher"):
        raise SodlabError("Hydra uses a launcher only for a sweep. Add -m to the command.")
    if not is_sweep and not hydra.sweeper._target_.endswith(".BasicSweeper"):
        raise SodlabError("Hydra uses a sweeper only for a sweep. Add -m to the command.")
    if hydra.launcher._target_.endswith((".SlurmLauncher", ".LocalLauncher")):
        _check_batch_file(hydra)
    elif hydra.launcher.get("n_jobs", 1) > _MOST_PARALLEL_JOBS:
        raise SodlabError(
            f"hydra.launcher.n_jobs is {hydra.launcher.n_jobs}, "
            f"but should be at most {_MOST_PARALLEL_JOBS}."
        )


def check_nodes(hydra: Any, *, is_sweep: bool) -> None:
    """Refuse a job on several nodes in a sweep that each node would plan for itself."""
    if is_sweep and not is_cluster(hydra):
        raise SodlabError(
            "A sweep with trainer.num_nodes above 1 needs hydra/launcher=slurm. In a batch script "
            "of your own, give each run a command without -m."
        )


def check_search(sweeper: DictConfig, settings: Settings) -> None:
    """Refuse a sweeper plug-in's job if it has no score, or if the worst one would be sought."""
    if not settings.is_validated:
        raise SodlabError("A search follows the validation score, but has none. Set val_fraction.")
    maximises = higher_is_better(settings.monitor)
    for key, (for_lowest, for_highest) in _DIRECTIONS.items():
        given = OmegaConf.select(sweeper, key)
        wrong, right = (for_lowest, for_highest) if maximises else (for_highest, for_lowest)
        if str(getattr(given, "name", given)).lower() == wrong:
            raise SodlabError(
                f"The sweeper would seek the worst {settings.monitor}. "
                f"Set hydra.sweeper.{key}={right}."
            )


def _check_batch_file(hydra: DictConfig) -> None:
    """Refuse text that submitit would write down, and the shell or Slurm would act on."""
    folder = str(Path(hydra.sweep.dir).absolute())
    if folder != escape_controls(folder) or _PLACEHOLDER.search(folder):
        raise SodlabError(
            f"Slurm cannot keep its logs in {folder}: a batch file would misread the control "
            "character, backslash or % in that path. Choose another output_root."
        )
    launcher = cast(dict[str, Any], OmegaConf.to_container(hydra.launcher, resolve=True))
    for key, setting in launcher.items():
        values = checked_values(setting)
        names = [name for value in values if isinstance(value, dict) for name in value]
        texts = [text for text in [*values, *names] if isinstance(text, str)]
        if key not in _COMMANDS and any(text != escape_controls(text) for text in texts):
            raise SodlabError(
                f"hydra.launcher.{key} holds a line break or another control character, after "
                "which a batch file would run the rest as a command. Remove it."
            )
