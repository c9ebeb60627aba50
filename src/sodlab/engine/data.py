"""The data sets that a run's settings name, checked."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING

import cv2

from sodlab.config.assembly import build_datamodule, data_sets
from sodlab.config.settings import Settings
from sodlab.data.checks.cache import CheckCache
from sodlab.data.checks.inventories import inspect_and_report, inspect_sets
from sodlab.data.sets import Inventory
from sodlab.engine.overlap import Overlap
from sodlab.runs.provenance import code_fingerprint
from sodlab.runs.record import RunRecord

if TYPE_CHECKING:
    from sodlab.training.datamodule import SaliencyDataModule

_DECIDING_KEYS = {"dataset", "train_fraction", "val_set", "val_fraction", "test_sets", "overlap"}
# All that a check's result depends on. An edit to a network or a loss decodes no set again.
_CHECKING_CODE = ("sodlab.data", "sodlab.engine.overlap", "sodlab.metrics.conventions")


class RunData:
    """The checked sets of a run.

    Attributes:
        training_set: Before it is split.
        val_set: The user's own validation set, if any.
        test_sets: By name.
        overlap: Finds the photographs that they share.
        holdout: How a run that begins now departs from the plain split.
    """

    def __init__(
        self, settings: Settings, *, with_test_sets: bool = True, read_only: bool = False
    ) -> None:
        if not with_test_sets:
            settings = settings.model_copy(update={"test_sets": {}})
        self._settings, self._memory = settings, check_cache_of(settings, read_only=read_only)
        found = inspect_and_report(data_sets(settings), self._memory)
        self.training_set, self.val_set = found["dataset"], found.get("val_set")
        self.test_sets = _test_sets_among(found)
        self.overlap = Overlap(self.training_set, self.val_set, self._memory)
        self.holdout = self.overlap.settle(settings, self.test_sets)
        self._memory.save()

    @property
    def val_fingerprint(self) -> str | None:
        return self.val_set.fingerprint if self.val_set else None

    def inspect_test_sets_again(self) -> None:
        """Bring `test_sets` up to date with the disk."""
        sets = data_sets(self._settings, training=False)
        self.test_sets = _test_sets_among(inspect_sets(sets, self._memory))


def data_key(settings: Settings) -> str:
    """Return a text that is equal for settings which can share one `RunData`."""
    return repr(settings.model_dump(include=_DECIDING_KEYS))


def planned_datamodule(settings: Settings, data: RunData | None = None) -> "SaliencyDataModule":
    """Return the DataModule of a run that would begin now, from `data` if that is at hand."""
    # Only test sets whose photographs are dropped have a say in it.
    data = data or RunData(settings, with_test_sets=settings.overlap == "drop")
    return build_datamodule(settings, data.training_set, data.holdout, val_set=data.val_set)


def recorded_sets(
    settings: Settings, record: RunRecord, memory: CheckCache
) -> tuple[Inventory, Inventory | None] | None:
    """Inspect a run's training set and `val_set`; `None` unless they are as it recorded them."""
    found = inspect_sets(data_sets(settings.model_copy(update={"test_sets": {}})), memory)
    training_set, val_set = found["dataset"], found.get("val_set")
    fingerprints = training_set.fingerprint, val_set.fingerprint if val_set else None
    is_same = fingerprints == (record.data_fingerprint, record.val_fingerprint)
    return (training_set, val_set) if is_same else None


def inspect_test_sets(settings: Settings, memory: CheckCache) -> dict[str, Inventory]:
    """Inspect the test sets alone, and return them by name."""
    return _test_sets_among(inspect_and_report(data_sets(settings, training=False), memory))


def _test_sets_among(inventories: Mapping[str, Inventory]) -> dict[str, Inventory]:
    found = inventories.items()
    return {
        key.removeprefix("test_sets."): inventory
        for key, inventory in found
        if key.startswith("test_sets.")
    }


def check_cache_of(settings: Settings, *, read_only: bool = False) -> CheckCache:
    """Return what earlier commands have found out about the files, with this reader."""
    reader = " ".join([*map(code_fingerprint, _CHECKING_CODE), version("pillow"), cv2.__version__])
    return CheckCache(settings.cache_folder, reader, read_only=read_only)
