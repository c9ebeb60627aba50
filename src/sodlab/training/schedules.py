"""Learning rate schedules. They follow the share of the run that is done, to fit any length."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from sodlab.errors import SodlabError, check_within


class Rate(ABC):
    """A learning rate schedule, as a factor on the optimizer's rate. It implements `factor_at`.

    Example:
        >>> class Polynomial(Rate):
        ...     def factor_at(self, update, total):
        ...         return (1 - update / total) ** 0.9
    """

    @abstractmethod
    def factor_at(self, update: int, total: int) -> float:
        """Return the factor for an update, counted from 0, in a run of `total` updates."""


@dataclass(frozen=True)
class ConstantRate(Rate):
    """The optimizer's rate throughout.

    Example:
        >>> ConstantRate().factor_at(7, total=10)
        1.0
    """

    def factor_at(self, update: int, total: int) -> float:
        return 1.0


@dataclass(frozen=True)
class CosineRate(Rate):
    """A linear rise over the share `warmup` of the run, then half a cosine down towards 0.

    Example:
        >>> [round(CosineRate(warmup=0.4).factor_at(update, total=5), 2) for update in range(5)]
        [0.5, 1.0, 1.0, 0.75, 0.25]
    """

    warmup: float

    def __post_init__(self) -> None:
        check_within("warmup", self.warmup, 0, 1)

    def factor_at(self, update: int, total: int) -> float:
        rising = round(self.warmup * total)
        if update < rising:
            return (update + 1) / rising
        return (1 + math.cos(math.pi * (update - rising) / max(total - rising, 1))) / 2


@dataclass(frozen=True)
class StepRate(Rate):
    """The optimizer's rate for the share `drop_at` of the run, then `factor` times that.

    Example:
        >>> [StepRate(drop_at=0.5, factor=0.1).factor_at(update, total=4) for update in range(4)]
        [1.0, 1.0, 0.1, 0.1]
    """

    drop_at: float
    factor: float

    def __post_init__(self) -> None:
        check_within("drop_at", self.drop_at, 0, 1)
        check_within("factor", self.factor, 0, 1)

    def factor_at(self, update: int, total: int) -> float:
        return 1.0 if update < round(self.drop_at * total) else self.factor


@dataclass(frozen=True)
class PolyRate(Rate):
    """A linear rise over the share `warmup` of the run, then (1 − progress) to the `power`.

    Example:
        >>> [PolyRate(power=2).factor_at(update, total=4) for update in range(4)]
        [1.0, 0.5625, 0.25, 0.0625]
    """

    power: float = 0.9
    warmup: float = 0.0

    def __post_init__(self) -> None:
        check_within("warmup", self.warmup, 0, 1)
        if self.power < 0:
            raise SodlabError(f"power must be at least 0, but is {self.power}.")

    def factor_at(self, update: int, total: int) -> float:
        rising = round(self.warmup * total)
        if update < rising:
            return (update + 1) / rising
        return float(max(1 - (update - rising) / max(total - rising, 1), 0) ** self.power)


@dataclass(frozen=True)
class TriangularRate(Rate):
    """A linear rise to the run's middle and a linear fall, in equally long `steps`, as in F3Net.

    Example:
        >>> [TriangularRate(steps=3).factor_at(update, total=6) for update in range(6)]
        [0.5, 0.5, 1.0, 1.0, 0.5, 0.5]
    """

    steps: int = 32

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise SodlabError(f"steps must be at least 1, but is {self.steps}.")

    def factor_at(self, update: int, total: int) -> float:
        step = update * self.steps // max(total, 1) + 1
        return max(1 - abs(2 * step / (self.steps + 1) - 1), 0.0)


@dataclass(frozen=True)
class CappedPolyRate(PolyRate):
    """InSPyReNet's schedule: a polynomial decay over the whole run, which a rising line caps.

    Attributes:
        power: The exponent of 1 − progress.
        warmup: The share of the run after which the line reaches 1.
        start: The factor at which the line starts.
        floor: The factor at which the decay ends.

    Example:
        >>> rate = CappedPolyRate(power=1, warmup=0.5, start=0.5, floor=0)
        >>> [rate.factor_at(update, total=4) for update in range(4)]
        [0.5, 0.75, 0.5, 0.25]
    """

    start: float = 0.1
    floor: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_within("start", self.start, 0, 1)
        check_within("floor", self.floor, 0, 1)

    def factor_at(self, update: int, total: int) -> float:
        decay = self.floor + (1 - self.floor) * PolyRate(self.power).factor_at(update, total)
        rising = round(self.warmup * total)
        return min(decay, self.start + (1 - self.start) * update / rising) if rising else decay


@dataclass(frozen=True)
class TorchScheduler:
    """A module's `rate` that leaves the learning rate to one of torch's schedulers.

    Attributes:
        build: Makes the scheduler for an optimizer.
        interval: Whether it steps by `epoch` or by update (`step`), as in Lightning.
        frequency: It steps once in so many intervals.
        monitor: The logged value that `ReduceLROnPlateau` follows.
    """

    build: Callable[[Optimizer], LRScheduler]
    interval: str = "epoch"
    frequency: int = 1
    monitor: str | None = None

    def __call__(self, update: int) -> float:
        """Return 1: sodlab adds no factor of its own."""
        return 1.0
