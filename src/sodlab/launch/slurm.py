"""Submitting a sweep to Slurm: a job array for each size of job, and plain words for failures."""

import io
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from copy import deepcopy
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from omegaconf import DictConfig, OmegaConf, read_write

from sodlab.console import log
from sodlab.errors import SodlabError, first_line
from sodlab.launch.jobs import LaunchedJob

Outcome = TypeVar("Outcome")
_SIZE_KEYS = {"devices", "num_nodes"}


def is_slurm(hydra: DictConfig) -> bool:
    """Say whether the launcher in Hydra's part of a config submits to Slurm."""
    return hydra.launcher._target_.endswith(".SlurmLauncher")


def arrays_of(
    config: DictConfig, jobs: Sequence[LaunchedJob]
) -> list[tuple[DictConfig, list[int]]]:
    """Return the jobs' positions by size, each with a config whose launcher asks for that size.

    Hydra resolves a launcher's keys once, without the values that are swept.
    """
    sizes: dict[tuple[tuple[str, int], ...], list[int]] = {}
    for position, job in enumerate(jobs):
        size = job.settings.trainer.model_dump(include=_SIZE_KEYS) if job.settings else {}
        sizes.setdefault(tuple(size.items()), []).append(position)
    arrays = []
    for keys, positions in sizes.items():
        sized = deepcopy(config)
        for key, value in keys:
            OmegaConf.update(sized, f"trainer.{key}", value, force_add=True)
        # Not sbatch's `--export`, with which Slurm also loads a login shell's variables, and holds
        # the job if that fails.
        with read_write(launcher := sized.hydra.launcher):
            launcher.setup = launcher.setup or []
            for name, text in srun_variables(launcher).items():
                launcher.setup.insert(0, f"export {name}={text}")
        arrays.append((sized, positions))
    return arrays


def srun_variables(launcher: DictConfig) -> dict[str, str]:
    """Return what gives srun a job's cores, which Slurm 22.05 to 23.02 does not pass on to it."""
    return {"SRUN_CPUS_PER_TASK": str(launcher.cpus_per_task)} if launcher.cpus_per_task else {}


def submit_together(launches: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
    """Call launches side by side, since each waits for its jobs. Outcomes come as they end."""
    # submitit prints sbatch's refusal, and then raises it too.
    printed, refusal = io.StringIO(), ""
    try:
        # This pool's threads are daemons, so Ctrl-C does not wait for the cluster.
        with redirect_stderr(printed), ThreadPool(len(launches)) as pool:
            return list(pool.imap_unordered(lambda launch: launch(), launches))
    except RuntimeError as error:
        refusal = str(error)
        raise
    finally:
        if rest := printed.getvalue().replace(refusal, "").strip():
            log(*rest.splitlines())


@contextmanager
def plain_slurm_errors(hydra: DictConfig) -> Iterator[None]:
    """Turn submitit's errors into a short `SodlabError`."""
    try:
        yield
    except RuntimeError as error:
        if not is_slurm(hydra):
            raise
        from submitit.core.utils import FailedSubmissionError, UncompletedJobError

        if isinstance(error.__cause__, subprocess.CalledProcessError):
            said = " ".join(str(error).split()).rstrip(".") or "sbatch gave no reason"
            raise SodlabError(
                f"Slurm refused the submission ({said}). Mend the keys below hydra.launcher."
            ) from None
        if isinstance(error, FailedSubmissionError):
            raise SodlabError(f"{first_line(error)}. See `squeue` for the jobs.") from None
        if isinstance(error, UncompletedJobError):
            raise SodlabError(
                "A Slurm job ended without a result, as one does that is cancelled or runs out of "
                f"memory or requeues. Its log is in {hydra.sweep.dir}. Other jobs may still run: "
                "once `squeue` lists none, the same command does what is left."
            ) from None
        if "srun" in str(error):
            raise SodlabError(
                "Slurm's srun is not on the PATH. Launch from a cluster's login node, or choose "
                "hydra/launcher=local_gpus."
            ) from None
        raise
