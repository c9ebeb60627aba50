"""`sodlab prune`: freeing the checkpoints, or the parts of them, that finished runs do not need."""

import glob
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, get_args

from sodlab.atomic import SUPERSEDED, remove
from sodlab.console import print_table, show, warn
from sodlab.engine.attempts import own_checkpoint
from sodlab.errors import SodlabError, describe
from sodlab.runs.pruning import note_deletion
from sodlab.runs.record import Which
from sodlab.studies.entries import Entry
from sodlab.studies.listing import list_study
from sodlab.studies.needs import needed_checkpoints, with_neighbours
from sodlab.studies.runs import StoredRun
from sodlab.studies.where import Where
from sodlab.training.checkpoints import drop_resume_state, resume_state_bytes


class _Saving(NamedTuple):
    """The `size` in bytes that a checkpoint frees: whole, or by losing its optimizer state."""

    which: Which
    is_whole: bool
    size: int

    def __str__(self) -> str:
        return f"{self.which}.ckpt" if self.is_whole else f"optimizer state of {self.which}.ckpt"


def prune(path: Path, where: Where, *, weights: bool, delete: bool) -> None:
    """Show what the finished runs below a path can free. One that fails holds up no other.

    Args:
        path: A study, a run, or any folder above.
        where: Chooses the runs.
        weights: Whether the tested weights go too, unless another run needs them.
        delete: Whether to free it.
    """
    listing = list_study(path)
    chosen = list(_finished(where.choose(listing).entries, path))
    users = with_neighbours(listing.entries)
    for user in users:
        if user.state == "unreadable":
            warn(f"{user.path} cannot be read, so it is not pruned, and what it needs is unknown.")
    needed = needed_checkpoints([run for _, run in chosen], users)

    rows, notes, faults, total = [], [], [], 0
    for entry, run in chosen:
        try:
            reasons = _reasons_to_keep(entry, run, needed)
            savings = list(_savings(run, reasons, weights))
            if savings and delete:
                _free(run, savings)
        except (SodlabError, OSError) as error:
            faults.append(f"{run.folder.path} is not pruned: {describe(error)}")
            continue
        notes += [
            f"{file} stays, as {reason}."
            for which, reason in reasons.items()
            if (file := run.folder.checkpoint_file(which)).exists()
            and (weights or not _is_tested(run, which))
        ]
        if savings:
            total += (size := sum(saving.size for saving in savings))
            parts = ", ".join(map(str, savings))
            rows.append([entry.label, str(run.seed), str(run.folder.path), parts, _size(size)])

    if size := _superseded_size(run for _, run in chosen):
        notes.append(
            f"Earlier attempts hold {_size(size)} of checkpoints, which are left alone. Delete "
            f"the {SUPERSEDED}/ folders beside the runs if you no longer need them."
        )
    if rows:
        header = ["variant", "seed", "folder", "freed" if delete else "to free", "size"]
        print_table(header, rows, labels=4)
    amount = f"{_size(total)} in {len(rows)} run{'s' * (len(rows) > 1)}"
    outcome = f"Freed {amount}." if delete else f"Add --yes to free {amount}. Nothing was deleted."
    show(*notes, outcome if rows else "There is nothing to free.")
    if faults:
        raise SodlabError(*faults)


def _finished(entries: list[Entry], path: Path) -> Iterator[tuple[Entry, StoredRun]]:
    for entry in entries:
        if not (entry.run and entry.state in ("finished", "stale")):
            continue
        if entry.path.resolve().is_relative_to(path.resolve()):
            yield entry, entry.run
        else:
            warn(f"{entry.path} is left alone, as a link leads out of {path} to it.")


def _is_tested(run: StoredRun, which: Which) -> bool:
    is_scored = any(own.other_checkpoint == which for own in run.results)
    return which == run.config.checkpoint or is_scored


def _reasons_to_keep(
    entry: Entry, run: StoredRun, needed: Mapping[Path, Entry]
) -> dict[Which, str]:
    """Say for each checkpoint whose weights must stay, whatever is asked, why that is."""
    reasons: dict[Which, str] = {}
    if run.record.imported_sha256:
        reasons[run.config.checkpoint] = "it was imported, and cannot be trained again"
    if entry.is_launched:
        asked = (entry.jobs[-1].record.config or {}).get("test_sets") or ()
        if set(asked) - {own.set_name for own in run.results if own.is_plain}:
            reasons[run.config.checkpoint] = "a launch has yet to test it"
    for which in get_args(Which):
        if user := needed.get(run.folder.checkpoint_file(which)):
            name = user.path if user.run else f"the {user.state} job {user.label}".strip()
            reasons[which] = f"{name} needs it"
    return reasons


def _savings(run: StoredRun, reasons: Mapping[Which, str], weights: bool) -> Iterator[_Saving]:
    tested = run.folder.checkpoint_file(run.config.checkpoint)
    for which in get_args(Which):
        file = run.folder.checkpoint_file(which)
        if not file.is_file():
            continue
        if file.is_symlink() or file.parent.is_symlink():
            warn(f"{file} is left alone, as it is a link or lies behind one.")
        # Without the tested checkpoint, the other holds the only weights that are left.
        elif which in reasons or (not weights and (_is_tested(run, which) or not tested.exists())):
            if size := resume_state_bytes(file):
                yield _Saving(which, False, size)
        else:
            yield _Saving(which, True, file.stat().st_size)


def _free(run: StoredRun, savings: list[_Saving]) -> None:
    """Delete or shrink a run's checkpoints. Each step leaves a whole run, in case of a kill."""
    folder, tested = run.folder, run.config.checkpoint
    with folder.locked():
        record = folder.record()
        if (record.status, record.tracker_id) != ("finished", run.record.tracker_id):
            raise SodlabError("It has been started over meanwhile.")
        deleted = {saving.which for saving in savings if saving.is_whole}
        if deleted and tested not in deleted and folder.checkpoint_file(tested).exists():
            own_checkpoint(folder, tested)  # the one that stays must be sound
        for saving in savings:
            if not (file := folder.checkpoint_file(saving.which)).exists():
                continue  # another `prune` came first
            if saving.is_whole:
                note_deletion(file)
                remove(file)
            else:
                drop_resume_state(file, own_checkpoint(folder, saving.which))


def _superseded_size(runs: Iterable[StoredRun]) -> int:
    """Count the bytes of the checkpoints of these runs' archived attempts."""
    total = 0
    for path in (run.folder.path for run in runs):
        with suppress(OSError):
            files = path.parent.glob(f"{SUPERSEDED}/*/{glob.escape(path.name)}/checkpoints/*.ckpt")
            total += sum(file.lstat().st_size for file in files)
    return total


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
