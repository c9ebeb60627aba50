"""A finished run as Python sees it: what `sodlab.train` returns, and the score of a search."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from sodlab.metrics.names import higher_is_better
from sodlab.runs.folder import RunFolder
from sodlab.runs.record import Which
from sodlab.runs.results import read_result
from sodlab.runs.tables import read_table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class FinishedRun:
    """A run that is trained and tested.

    Attributes:
        path: Its folder, which `sodlab.load` takes.
        monitor: The name of the score that it monitors, such as `s_measure`.
        val_score: That score of the tested checkpoint on the validation split; `None` without one.
        scores: The test scores, by set and then by name.
        history: `history.csv`, with a row per epoch.
    """

    path: Path
    monitor: str
    val_score: float | None
    scores: dict[str, dict[str, float]] = field(repr=False)
    history: "pd.DataFrame" = field(repr=False, compare=False)

    @classmethod
    def read(
        cls, folder: RunFolder, monitor: str, checkpoint: Which, test_sets: Iterable[str]
    ) -> "FinishedRun":
        """Read a run that is tested with this `checkpoint` on these sets."""
        import pandas as pd  # which a job of a sweep need not wait for

        scores = {name: read_result(folder.result_file(name)).scores for name in test_sets}
        history = pd.DataFrame()
        if folder.history_file.exists():  # as text first, since pandas' own parser rounds
            cells = pd.read_csv(folder.history_file, dtype=object)
            history = cells.astype(float).astype({"epoch": int, "updates": int})
        score = validation_score(folder, monitor, checkpoint)
        return cls(folder.path, monitor, score, scores, history)


def validation_score(folder: RunFolder, monitor: str, checkpoint: Which) -> float | None:
    """Return the monitored score of a run's best or last checkpoint, if that was validated."""
    if checkpoint == "best" and monitor in (best := folder.record().best):
        return best[monitor]
    file, column = folder.history_file, f"val/{monitor}"
    cells = read_table(file, [column, "epoch"]).get(column, []) if file.exists() else []
    scores = [float(cell) for cell in cells if cell]
    if checkpoint == "best" and scores:
        return max(scores) if higher_is_better(monitor) else min(scores)
    return scores[-1] if cells and cells[-1] else None  # the last epoch may have had no validation
