"""Deciding whether a run folder's content can be resumed, or must be archived."""

import os
from contextlib import suppress
from pathlib import Path

from sodlab.config.settings import NETWORK_KEYS, Settings
from sodlab.config.staleness import changed_code, package_digests, staleness
from sodlab.config.user_code import user_code
from sodlab.console import log
from sodlab.errors import SodlabError, some_of
from sodlab.metrics.names import higher_is_better
from sodlab.runs.folder import RunFolder
from sodlab.runs.provenance import RESULTS_VERSION
from sodlab.runs.record import RunRecord, Which
from sodlab.training.checkpoints import Checkpoint, checkpoint_digest, read_checkpoint

START_OVER = "Restore it, or train the run anew by adding fresh=true to its command."


def reason_to_start_over(
    folder: RunFolder, settings: Settings, code: dict[str, str], launch: str | None
) -> str | None:
    """Say why a locked folder's content must be archived. `None` if it can go on, or is empty.

    Args:
        folder: Where the run is to be.
        settings: The run's settings.
        code: Today's digests of the user's code.
        launch: Names the command, by which a requeued job knows its own run.

    Raises:
        SodlabError: The run is stale, and only the user can say what is to become of it.
    """
    if not folder.has_work():
        return None
    if not folder.has_record():
        return "nothing says what made the files in its folder"
    record = folder.record()
    if settings.fresh and not _has_begun(record, launch):
        return "fresh is true"
    if record.seed not in (None, settings.seed):
        return f"its folder holds a run of seed {record.seed}"
    if record.status != "finished" and not folder.checkpoint_file("last").exists():
        return "there is no last.ckpt to resume from"
    if settings.stale == "keep" or not (reason := staleness(record, settings, code)):
        return None

    remedy = "Add stale=keep if that cannot change its weights"
    if record.user_code is None:
        raise SodlabError(
            f"{folder.path} may be stale, as {reason}. {remedy}, or fresh=true to train it anew."
        )
    if _is_requeued(record, launch):
        raise SodlabError(
            f"This job was requeued, and {reason} since it began. Repeat its command to start "
            f"over. {remedy}."
        )
    return reason


def adopt_code(folder: RunFolder, settings: Settings, code: dict[str, str]) -> None:
    """Record today's code as that of a run which goes on, so that `stale=keep` holds for good."""
    record = folder.record()
    if reason := staleness(record, settings, code):
        log(f"Keeping this run, although {reason}.")
    if reason or (code and record.user_code is None):
        packages = package_digests(code)
        folder.update_record(user_code=code, trusted_code=packages, results_version=RESULTS_VERSION)


def refuse_changed_network(path: Path, record: RunRecord | None, settings: Settings) -> None:
    """Stop before stored weights run in other code of the user's than they were trained in."""
    code = user_code(settings.model_dump(include={*NETWORK_KEYS}))
    if record and (changed := changed_code(record, code)):
        raise SodlabError(
            f"The code of {some_of(changed)} has changed since {path} was trained. Repeat its "
            "`sodlab train` command. If it still predicts the same, add stale=keep, which predict "
            "and export spell --stale keep."
        )


def own_checkpoint(folder: RunFolder, which: Which) -> Checkpoint:
    """Read one of a run's checkpoints, and refuse one that is not what this attempt saved."""
    file, record = folder.checkpoint_file(which), folder.record()
    checkpoint = read_checkpoint(file, START_OVER)
    if pinned := record.weights.get(which):
        is_own = pinned == checkpoint_digest(checkpoint)
    elif saved_by := record_in(checkpoint):
        is_own = saved_by.tracker_id == record.tracker_id
    else:
        is_own = not record.identity  # an attempt of format 1 did not mark its checkpoints
    if not is_own:
        raise SodlabError(f"{file} is not the one that this run saved. {START_OVER}")
    return checkpoint


def record_end_of_training(folder: RunFolder, settings: Settings) -> None:
    """Record how far a run has come, why no further, and the digests of its checkpoints."""
    last, record = own_checkpoint(folder, "last"), folder.record()
    weights = {"last": checkpoint_digest(last)}
    if folder.checkpoint_file("best").exists():
        weights["best"] = checkpoint_digest(own_checkpoint(folder, "best"))
    elif settings.checkpoint == "best" and not record.best:
        raise SodlabError(
            "The run has ended before its first validation, so it has no best checkpoint. "
            "Lower trainer.check_val_every_n_epoch, or set checkpoint=last."
        )
    updates = last["global_step"]
    stopped_by = last.get("stopped_by") if updates < record.total_updates else None
    if stopped_by:
        log(f"Stopped by {stopped_by}, after {updates} of {record.total_updates} updates.")
    folder.update_record(updates=updates, stopped_by=stopped_by, weights=weights)


def updates_done(folder: RunFolder, monitor: str) -> int:
    """Count the updates in `last.ckpt`, provided that the best epoch before it is still there."""
    if not (file := folder.checkpoint_file("last")).exists():
        return 0
    last = own_checkpoint(folder, "last")
    if "history" not in last:
        raise SodlabError(f"{file} holds only weights, and cannot be resumed. {START_OVER}")
    rows = [row for row in last["history"]["rows"] if f"val/{monitor}" in row]
    if rows:
        sign = 1 if higher_is_better(monitor) else -1
        best = own_checkpoint(folder, "best")
        reached = max(sign * row[f"val/{monitor}"] for row in rows)
        if "score" not in best or sign * best["score"] < reached:
            file = folder.checkpoint_file("best")
            raise SodlabError(f"{file} does not hold this run's best epoch. {START_OVER}")
    return int(last["global_step"])


def recover_record(folder: RunFolder) -> None:
    """Give a folder that has lost its `run.json` the record in its `last.ckpt`, if it can."""
    with suppress(SodlabError):
        last = read_checkpoint(folder.checkpoint_file("last"))
        if record := record_in(last):
            changes = {"status": "interrupted", "updates": last["global_step"]}
            folder.write_record(record.model_copy(update=changes))


def record_in(checkpoint: Checkpoint) -> RunRecord | None:
    """Return the record of the attempt that saved a checkpoint. One of format 1 has none."""
    with suppress(KeyError, ValueError):
        return RunRecord.model_validate(checkpoint["record"])
    return None


def _has_begun(record: RunRecord, launch: str | None) -> bool:
    """Say whether this very job began the run, before it was requeued."""
    is_same_allocation = _is_restarted() and record.slurm_job == os.environ.get("SLURM_JOB_ID", "")
    return is_same_allocation or (launch is not None and launch == record.launch)


def _is_requeued(record: RunRecord, launch: str | None) -> bool:
    is_own = launch is not None and launch in (record.launch, record.resumed_by)
    return _is_restarted() or (is_own and record.status != "finished")


def _is_restarted() -> bool:
    """A batch script of one's own runs the command anew, so its launch has another name."""
    return os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
