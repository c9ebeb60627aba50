"""Starting and ending a run on Weights & Biases, without prompts and without long waits."""

import os
import secrets
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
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
_MOST_SECONDS_TO_FINISH = 60  # Slurm warns 120 s ahead, and the requeue comes after this
_MOST_SECONDS_TO_FLUSH = 10
_FLUSH_INTERVAL = 0.05
_AGENT_VARIABLES = ("WANDB_RUN_ID", "WANDB_SWEEP_ID", "WANDB_SWEEP_PARAM_PATH")


def start_run(
    folder: Path,
    mode: Literal["auto", "offline"],
    timeout: float,
    *,
    log_environment: bool = False,
    defaults: Mapping[str, Any] = {},
    **details: Any,
) -> "wandb.Run":
    """Start a run online when logged in and connected, and otherwise in files below `folder`.

    Args:
        folder: Gets a subfolder `wandb`.
        mode: `auto` also follows `WANDB_MODE` and `wandb offline`.
        timeout: The seconds to wait for the server at the start.
        log_environment: Whether W&B may record the machine, the command, git's state and the code.
        defaults: For those of W&B's settings that neither `details` nor its variables set.
        **details: For `wandb.init`.
    """
    _refuse_links(folder / "wandb")
    # Or W&B would stage files in the home folder.
    os.environ.setdefault("WANDB_DATA_DIR", str(folder / "wandb" / "data"))
    # Its error reports quote messages, and so paths.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb  # takes a second, which `predict` should not pay

    given = wandb.setup().settings

    def init(mode: Any) -> "wandb.Run":
        settings = wandb.Settings(
            silent=True,
            console="off",
            init_timeout=timeout,
            finish_timeout=min(10 * timeout, _MOST_SECONDS_TO_FINISH),
            finish_timeout_raises=True,
            x_transaction_log_flush_interval=_FLUSH_INTERVAL,
            **{name: getattr(given, name) or value for name, value in defaults.items()},
            **({} if log_environment else _WITHOUT_ENVIRONMENT),
        )
        return wandb.init(dir=folder, mode=mode, settings=settings, **details)

    chosen = given.mode if mode == "auto" else mode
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


def flush_run(run: "wandb.Run") -> None:
    """Return once all that has been logged is in the run's file.

    The client has no call for that, but writes in order, so a mark is sent and awaited.
    """
    file, mark = Path(run.settings.sync_file), secrets.token_hex(8)
    deadline = time.monotonic() + _MOST_SECONDS_TO_FLUSH
    with file.open("rb") as stream:
        stream.seek(0, os.SEEK_END)
        run.summary["_flushed"] = 2 * mark  # the header of a block may split one of them
        written = b""
        while mark.encode() not in (written := written + stream.read()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"W&B does not write {file}")
            time.sleep(_FLUSH_INTERVAL / 5)


def finish_run(run: "wandb.Run", status: str = "success") -> bool:
    """End a run, and say how to upload what is not uploaded. Return whether W&B has all of it.

    Args:
        run: From `start_run`.
        status: `success`, `failed` or `interrupted`.
    """
    is_offline, files, run_id = run.offline, Path(run.settings.sync_dir), run.id
    client_log = Path(run.settings.log_internal)
    remedy = f"To complete it: wandb sync {shlex.quote(str(files))}"
    try:
        if status == "interrupted":
            run.mark_preempting()
        run.finish(exit_code=int(status != "success"))
    except TimeoutError:
        warn(f"W&B's upload has stalled. {remedy}")
        return False
    except OSError:
        # Slurm's SIGTERM ends W&B's own process too, which first writes out what it has.
        import wandb

        with suppress(OSError):
            wandb.teardown()  # or that would fail at exit, with a traceback
        if status == "success":
            raise
        return False
    # After a refusal the client streams no more, and yet finishes as if all were well.
    if client_log.is_file() and b"filestream: fatal error" in client_log.read_bytes():
        warn(f"W&B's server has refused the upload. {remedy}")
        return False
    if is_offline and status == "success":
        # A resumed run has a folder for each of its parts.
        parts = sorted(map(str, files.parent.glob(f"offline-run-*-{run_id}")))
        log(f"To upload the run to W&B: wandb sync {shlex.join(parts)}")
    return True


@contextmanager
def without_agent() -> Iterator[None]:
    """Hide the variables that name one W&B run, such as an agent's, from a run that is another."""
    hidden = {name: os.environ.pop(name) for name in _AGENT_VARIABLES if name in os.environ}
    if not hidden:
        yield
        return
    import wandb

    wandb.teardown()  # it reads the variables once
    try:
        yield
    finally:
        os.environ.update(hidden)
        wandb.teardown()


def _refuse_links(folder: Path) -> None:
    """Check what the client may write to: all but its earlier runs, and its links to those."""
    for place, folders, files in os.walk(confined(folder)):
        for path in (Path(place, name) for name in (*folders, *files)):
            if not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
                confined(path)
        folders[:] = [name for name in folders if not name.startswith(("run-", "offline-run-"))]
