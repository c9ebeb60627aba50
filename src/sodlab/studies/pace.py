"""Estimating how long runs will take, from those of their study that have trained."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from sodlab.config.settings import Settings
from sodlab.runs.record import RunRecord

_WORKER_START_SECONDS = 6  # importing torch, which comes before a run's own clock


class Pace:
    """The seconds per update of a study's runs, by network and input size.

    Args:
        runs: Each run's settings and record. Those without a recorded time are passed over.
    """

    def __init__(self, runs: Iterable[tuple[Settings, RunRecord]]) -> None:
        self._per_update: dict[str, list[float]] = defaultdict(list)
        self._other: list[float] = []
        for settings, record in runs:
            if record.training_seconds and record.updates > 0:
                for kind in _kinds(settings):
                    self._per_update[kind].append(record.training_seconds / record.updates)
            if record.other_seconds:
                self._other.append(record.other_seconds)

    def seconds(self, settings: Settings, updates: int) -> float | None:
        """Estimate a job with so many updates left, from the runs most like it, if any."""
        for kind in _kinds(settings):
            if known := self._per_update.get(kind):
                return updates * median(known) + median(self._other or [0]) + _WORKER_START_SECONDS
        return None


def describe_duration(seconds: float) -> str:
    """Round a duration for the reader, as in `about 9 minutes`."""
    for unit, length, most in (("second", 1, 90), ("minute", 60, 120), ("hour", 3600, 72)):
        if (count := max(round(seconds / length), 1)) < most:
            return f"about {count} {unit}{'s' * (count > 1)}"
    return f"about {seconds / 86_400:.0f} days"


def _kinds(settings: Settings) -> list[str]:
    """Return ever wider descriptions of what decides a run's speed."""
    batch = settings.batch_size * settings.trainer.accumulate_grad_batches
    size = (settings.crop_size or settings.image_size, batch, settings.trainer.world_size)
    network = (settings.model, settings.backbone)
    return [repr((size, network, settings.augment)), repr((size, network)), repr(size)]
