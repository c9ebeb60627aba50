"""Finding the sets that stored runs were trained on, to count their images in a test set."""

from contextlib import suppress
from pathlib import Path

from sodlab.config.assembly import data_sets
from sodlab.config.settings import Node, Settings
from sodlab.console import warn
from sodlab.data.checks.inventories import inspect_sets
from sodlab.data.sets import Inventory
from sodlab.engine.data import check_cache_of
from sodlab.engine.overlap import Overlap
from sodlab.errors import SodlabError
from sodlab.runs.record import Holdout, RunRecord


class TrainingSets:
    """Inspects each training set once, and takes it only if it has the run's fingerprint.

    Args:
        data_root: Where the sets may have moved since.
    """

    def __init__(self, data_root: Path | None) -> None:
        self._data_root = data_root
        self._found: dict[str, Overlap | None] = {}

    def count_in(
        self, settings: Settings, record: RunRecord | None, test_set: Inventory
    ) -> int | None:
        """Count the test images that a run was trained on; `None` without its training set."""
        if not (record and (fingerprint := record.data_fingerprint)):
            return None
        if fingerprint not in self._found:
            self._found[fingerprint] = self._find(settings, fingerprint)
        if not (overlap := self._found[fingerprint]):
            return None
        return len(overlap.trained_on(test_set, record.holdout or Holdout()))

    def _find(self, settings: Settings, fingerprint: str) -> Overlap | None:
        memory, nodes = check_cache_of(settings, read_only=True), [settings.dataset]
        if self._data_root:
            nodes.insert(0, _moved(settings.dataset, settings.data_root, self._data_root))
        for node in nodes:
            with suppress(SodlabError, OSError):
                sets = data_sets(settings.model_copy(update={"dataset": node, "test_sets": {}}))
                training_set = inspect_sets(sets, memory)["dataset"]
                if training_set.fingerprint == fingerprint:
                    return Overlap(training_set, memory)
        warn(
            "The training set is not here as it was, so test images cannot be checked against it. "
            "The results record that, and evaluating them beside that set adds the count."
        )
        return None


def _moved(node: Node, old: Path, new: Path) -> Node:
    return {
        key: str(new / Path(value).relative_to(old))
        if isinstance(value, str) and Path(value).is_relative_to(old)
        else value
        for key, value in node.items()
    }
