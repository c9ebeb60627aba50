"""Where the runs below a folder stand."""

from collections import Counter
from pathlib import Path

from sodlab.console import print_table, show
from sodlab.errors import SodlabError, describe, some_of
from sodlab.runs.folder import RunFolder, runs_below

_LONGEST_CAUSE = 1000


def print_status(path: Path) -> None:
    """Print a row per run, then the cause of each failure, then a count per state."""
    if not path.is_dir():
        raise SodlabError(f"There is no folder {path}. Name a study, such as outputs/quickstart.")
    if not (runs := runs_below(path)):
        raise SodlabError(f"There is no run below {path}.")
    rows, causes = [], []
    for run in runs:
        name = str(run.path if run.path == path else run.path.relative_to(path))
        try:
            state, record = _state(run), run.record()
        except (SodlabError, OSError) as error:
            rows.append([name, "unreadable", "-", "-"])
            causes.append(describe(error))
            continue
        best = some_of([f"{score:.40} {value:.4f}" for score, value in record.best.items()])
        rows.append([name, state, f"{record.updates}/{record.total_updates}", best or "-"])
        if record.error:
            causes.append(f"{name}: {record.error[:_LONGEST_CAUSE]}")
    print_table(["run", "state", "updates saved", "best on validation"], rows, labels=2)
    counts = Counter(state for _, state, *_ in rows)
    show(*causes, ", ".join(f"{count} {state}" for state, count in counts.items()))


def _state(run: RunFolder) -> str:
    """Return the recorded status, or `dead` for a running run that no process holds."""
    try:
        is_dead = run.record().status == "running" and not run.is_locked()
    except OSError:  # another user's folder, where the lock cannot be tried
        is_dead = False
    # Read again: the run may have ended since.
    status = run.record().status
    return "dead" if is_dead and status == "running" else status
