"""Numbers that change from epoch to epoch."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sodlab.errors import SodlabError, check_within

_LONG_RUN = 30


class Epoch(NamedTuple):
    """An epoch's `number`, from 0, and the run's `total`, which counts a partial last one.

    Example:
        >>> Epoch(number=1, total=5).progress
        0.25
    """

    number: int
    total: int

    @property
    def progress(self) -> float:
        """0 in the first epoch and 1 in the last. The only epoch of a run lies halfway."""
        return self.number / (self.total - 1) if self.total > 1 else 0.5


class Schedule(ABC):
    """A number that changes with the epoch. Subclasses implement `at`.

    Example:
        >>> class Halving(Schedule):
        ...     def at(self, epoch):
        ...         return 0.5**epoch.number
        >>> value_at(Halving(), Epoch(2, 10))
        0.25
    """

    @abstractmethod
    def at(self, epoch: Epoch) -> float:
        """Return the epoch's number."""

    def checked_epochs(self) -> list[Epoch]:
        """Return the epochs at which its numbers are checked before a run: all of a long one."""
        return [Epoch(number, _LONG_RUN) for number in range(_LONG_RUN)]


Scheduled = float | Schedule
"""A constant or a schedule."""


@dataclass(frozen=True)
class Ramp(Schedule):
    """A schedule that goes from a start to an end value over the run's epochs."""

    start: float
    end: float
    until: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.until <= 1:
            raise SodlabError(f"until is a share of the run, in (0, 1], but is {self.until}.")

    def at(self, epoch: Epoch) -> float:
        weight = self._ease(min(epoch.progress / self.until, 1))
        return self.end if weight == 1 else self.start + weight * (self.end - self.start)

    @abstractmethod
    def _ease(self, progress: float) -> float: ...


class LinearSchedule(Ramp):
    """Goes straight from `start` in the first epoch to `end` after the share `until` of the run.

    Example:
        >>> [LinearSchedule(0.0, 1.0, until=0.5).at(Epoch(number, 5)) for number in range(5)]
        [0.0, 0.5, 1.0, 1.0, 1.0]
    """

    def _ease(self, progress: float) -> float:
        return progress


class CosineSchedule(Ramp):
    """Goes from `start` to `end` as `LinearSchedule` does, but along half a cosine wave.

    Example:
        >>> [round(CosineSchedule(0.0, 1.0).at(Epoch(number, 5)), 2) for number in range(5)]
        [0.0, 0.15, 0.5, 0.85, 1.0]
    """

    def _ease(self, progress: float) -> float:
        return (1 - math.cos(math.pi * progress)) / 2


@dataclass(frozen=True)
class StepSchedule(Schedule):
    """Begins with the first of `values`, and takes the next at each of `epochs`, counted from 0.

    Example:
        >>> [StepSchedule(values=[0, 1], epochs=[2]).at(Epoch(number, 4)) for number in range(4)]
        [0, 0, 1, 1]
    """

    values: Sequence[float]
    epochs: Sequence[int]

    def __post_init__(self) -> None:
        rises = all(first < second for first, second in pairwise([0, *self.epochs]))
        if not rises or len(self.values) != len(self.epochs) + 1:
            raise SodlabError(
                "epochs must rise from 1 or more, and values must be one longer, as in "
                f"values=[0,1] epochs=[2]. They are {self.epochs} and {self.values}."
            )

    def at(self, epoch: Epoch) -> float:
        return self.values[bisect_right(self.epochs, epoch.number)]

    def checked_epochs(self) -> list[Epoch]:
        return [Epoch(number, number + 2) for number in (0, *self.epochs)]


def value_at(value: Scheduled, epoch: Epoch) -> float:
    """Return a constant, or a schedule's number for the epoch."""
    return value.at(epoch) if isinstance(value, Schedule) else value


def draw_between(
    low: Scheduled, high: Scheduled, random: np.random.Generator, epoch: Epoch
) -> float:
    """Draw uniformly between two ends, which schedules may have swapped in this epoch."""
    ends = value_at(low, epoch), value_at(high, epoch)
    return random.uniform(min(ends), max(ends))


def extremes(value: Scheduled) -> tuple[float, float]:
    """Return the lowest and the highest number of a constant or a schedule."""
    numbers = [*map(value.at, value.checked_epochs())] if isinstance(value, Schedule) else [value]
    return min(numbers), max(numbers)


def schedules_in(value: object, path: str = "") -> Iterator[tuple[str, Schedule]]:
    """Yield each schedule within a tree of arguments, with the dotted path to it."""
    if isinstance(value, Schedule):
        yield path, value
    elif isinstance(value, dict | list | tuple):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if not str(key).startswith("_"):
                yield from schedules_in(inner, f"{path}.{key}")
    elif arguments := getattr(value, "arguments", None):
        yield from schedules_in(arguments, path)


def check_range(name: str, value: Scheduled, lowest: float, highest: float) -> None:
    """Refuse a constant or a schedule that leaves a range."""
    for end in extremes(value):
        check_within(name, end, lowest, highest, "reaches" if isinstance(value, Schedule) else "is")


def check_order(low_name: str, low: Scheduled, high_name: str, high: Scheduled) -> None:
    """Refuse a range whose lower end always lies above its upper one."""
    if min(extremes(low)) > max(extremes(high)):
        raise SodlabError(f"{low_name}={low} is above {high_name}={high}.")
