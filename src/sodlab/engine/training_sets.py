"""Finding the sets that stored runs were trained on, to count their images in a test set."""

from contextlib import suppress
from pathlib import Path

from sodlab.config.settings import Settings
from sodlab.console import warn
from sodlab.data.sets import Inventory
from sodlab.engine.data import check_cache_of, recorded_sets
from sodlab.engine.overlap import Overlap
from sodlab.errors import SodlabError
from sodlab.nested import with_paths_moved
from sodlab.runs.record import Holdout, RunRecord


class TrainingSets:
    """Inspects each training set once, and takes it only if it has the run's fingerprint.

    Args:
        data_root: Where the sets may have moved since.
    """

    def __init__(self, data_root: Path | None) -> None:
        self._data_root = data_root
        self._found: dict[tuple[str, str | None], Overlap | None] = {}

    def count_in(
        self, settings: Settings, record: RunRecord | None, test_set: Inventory
    ) -> int | None:
        """Count the test images that a run was trained on; `None` without its training set."""
        if not (record and record.data_fingerprint):
            return None
        if (key := (record.data_fingerprint, record.val_fingerprint)) not in self._found:
            self._found[key] = self._find(settings, record)
        if not (overlap := self._found[key]):
            return None
        holdout = record.holdout or Holdout()
        if settings.train_fraction < 1 and not (holdout.repeated or holdout.regrouped):
            # The share depends on these, which a published model does not carry.
            lenient = settings.model_copy(update={"overlap": "keep"})
            holdout = overlap.with_clean_validation(holdout, lenient)
        return len(overlap.trained_on(test_set, settings, holdout))

    def _find(self, settings: Settings, record: RunRecord) -> Overlap | None:
        memory, places = check_cache_of(settings, read_only=True), [settings]
        if self._data_root:
            nodes = settings.model_dump(include={"dataset", "val_set"})
            moved = with_paths_moved(nodes, settings.data_root, self._data_root)
            places.insert(0, settings.model_copy(update=moved))
        for place in places:
            with suppress(SodlabError, OSError):
                if sets := recorded_sets(place, record, memory):
                    return Overlap(*sets, memory)
        missing = "The training set" + " or the val_set" * (settings.val_set is not None)
        warn(
            f"{missing} is not here as it was, so test images cannot be checked against it. "
            "The results record that, and evaluating them beside that set adds the count."
        )
        return None
