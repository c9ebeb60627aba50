"""Learning rate schedules. They follow the share of the run that is done, to fit any length."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from sodlab.errors import SodlabError


class Rate(ABC):
    """A factor on the optimizer's learning rate."""

    @abstractmethod
    def factor_at(self, update: int, total: int) -> float:
        """Return the factor for an update, counted from 0, in a run of `total` updates."""


@dataclass(frozen=True)
class ConstantRate(Rate):
    """The optimizer's rate throughout."""

    def factor_at(self, update: int, total: int) -> float:
        return 1.0


@dataclass(frozen=True)
class CosineRate(Rate):
    """A linear rise over the share `warmup` of the run, then half a cosine down towards 0."""

    warmup: float

    def __post_init__(self) -> None:
        _check_share("warmup", self.warmup)

    def factor_at(self, update: int, total: int) -> float:
        rising = round(self.warmup * total)
        if update < rising:
            return (update + 1) / rising
        return (1 + math.cos(math.pi * (update - rising) / max(total - rising, 1))) / 2


@dataclass(frozen=True)
class StepRate(Rate):
    """The optimizer's rate for the share `drop_at` of the run, then `factor` times that."""

    drop_at: float
    factor: float

    def __post_init__(self) -> None:
        _check_share("drop_at", self.drop_at)
        _check_share("factor", self.factor)

    def factor_at(self, update: int, total: int) -> float:
        return 1.0 if update < round(self.drop_at * total) else self.factor


def _check_share(name: str, share: float) -> None:
    if not 0 <= share <= 1:
        raise SodlabError(f"{name} must lie in [0, 1], but is {share}.")
