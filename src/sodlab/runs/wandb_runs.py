"""Starting and ending a run on Weights & Biases, without prompts and without long waits."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sodlab.atomic import confined
from sodlab.console import log, warn

if TYPE_CHECKING:
    import wandb

# What the client would otherwise send of its own accord.
_WITHOUT_ENVIRONMENT: dict[str, Any] = {
    "host": "",
    "disable_git": True,  # remote, commit and diff
    "save_code": False,  # also where the account has turned it on
    "disable_code": True,
    "x_disable_meta": True,  # command line, paths, user, e-mail address, Slurm's variables
    "x_save_requirements": False,
    "x_stats_typed": False,  # that form of the load figures names the host
    "sagemaker_disable": True,
}


def start_run(
    folder: Path,
    mode: Literal["auto", "offline"],
    timeout: float,
    *,
    log_environment: bool = False,
    **details: Any,
) -> "wandb.Run":
    """Start a run online when logged in and connected, and otherwise in files below `folder`.

    Args:
        folder: Gets a subfolder `wandb`.
        mode: `auto` also follows `WANDB_MODE` and `wandb offline`.
        timeout: The seconds to wait for the server at the start. The end waits ten times as long.
        log_environment: Whether W&B may record the machine, the command, git's state and the code.
        **details: For `wandb.init`.
    """
    _refuse_links(folder / "wandb")
    # Or W&B would stage files in the home folder.
    os.environ.setdefault("WANDB_DATA_DIR", str(folder / "wandb" / "data"))
    # Its error reports quote messages, and so paths.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb  # takes a second, which `predict` should not pay

    def init(mode: Any) -> "wandb.Run":
        settings = wandb.Settings(
            silent=True,
            console="off",
            init_timeout=timeout,
            finish_timeout=10 * timeout,
            **({} if log_environment else _WITHOUT_ENVIRONMENT),
        )
        return wandb.init(dir=folder, mode=mode, settings=settings, **details)

    chosen = wandb.setup().settings.mode if mode == "auto" else mode
    try:
        if chosen == "online" and not wandb.login(prompt=False, verify=False):
            log("Not logged in to W&B, so logging offline. `wandb login` changes that.")
            chosen = "offline"
        run = init(chosen)
    except wandb.Error as error:
        if chosen != "online":
            raise
        warn(f"W&B cannot be used online, so logging offline. It says: {error}")
        wandb.teardown()  # or the run's id would still be in use
        run = init("offline")
    if not run.offline:
        log(f"W&B: {run.url}")
    return run


def finish_run(run: "wandb.Run", *, failed: bool) -> None:
    """End a run, and say how to upload it if it is offline."""
    is_offline, files, run_id = run.offline, Path(run.settings.sync_dir), run.id
    try:
        run.finish(exit_code=int(failed))
    except OSError:
        # Slurm's SIGTERM ends W&B's own process too, which first writes out what it has.
        import wandb

        with suppress(OSError):
            wandb.teardown()  # or that would fail at exit, with a traceback
        if not failed:
            raise
    if is_offline and not failed:
        # A resumed run has a folder for each of its parts.
        parts = sorted(map(str, files.parent.glob(f"offline-run-*-{run_id}")))
        log(f"To upload the run to W&B: wandb sync {shlex.join(parts)}")


def _refuse_links(folder: Path) -> None:
    """Check what the client may write to: all but its earlier runs, and its links to those."""
    for place, folders, files in os.walk(confined(folder)):
        for path in (Path(place, name) for name in (*folders, *files)):
            if not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
                confined(path)
        folders[:] = [name for name in folders if not name.startswith(("run-", "offline-run-"))]
