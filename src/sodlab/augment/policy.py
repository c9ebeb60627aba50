"""A policy: composites, then augmentation steps in order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, count, pairwise

from sodlab.augment.composite.base import Composites, Entry
from sodlab.augment.schedules import Schedule, schedules_in
from sodlab.augment.steps import BatchStep, Step, name_of, refuse_bare_transform
from sodlab.errors import SodlabError


@dataclass(frozen=True)
class Policy:
    """How training samples are augmented.

    Attributes:
        name: What run folders and the logger call it.
        steps: What it applies, in order. Those that work on the batch come last.
        composites: Such as `FixedComposites` or `CopyPaste`. They get the steps as originals do.

    Example:
        >>> from sodlab.augment import GridMask, HorizontalFlip, LinearSchedule
        >>> ramp = LinearSchedule(start=0.0, end=0.7)
        >>> policy = Policy("ramp", [HorizontalFlip(), GridMask(probability=ramp)])
        >>> list(policy.schedules())
        ['gridmask_probability']
    """

    name: str
    steps: Sequence[Step | BatchStep]
    composites: Composites | None = None

    def __post_init__(self) -> None:
        for step in self.steps:
            refuse_bare_transform(type(step).__module__.partition(".")[0], name_of(step))
        for first, second in pairwise(self.steps):
            if isinstance(first, BatchStep) and not isinstance(second, BatchStep):
                raise SodlabError(
                    f"{name_of(first)} works on the finished batch, so {name_of(second)} cannot "
                    "follow it. Swap them."
                )

    def training_list(self, count: int, sources: Collection[int]) -> list[Entry]:
        """List the training samples for `count` images, of which `sources` give a composite."""
        if self.composites:
            return self.composites.entries(count, sorted(sources))
        return [Entry(source) for source in range(count)]

    def schedules(self) -> dict[str, Schedule]:
        """Return every schedule under a name of its own, such as `gridmask_probability`."""
        parts: list[tuple[str, object]] = [(name_of(step), step) for step in self.steps]
        if self.composites:
            parts += [("composites", part) for part in self.composites.parts()]
        named: dict[str, Schedule] = {}
        for part_name, part in parts:
            for path, schedule in schedules_in(getattr(part, "__dict__", {}), part_name):
                stem = path.replace(".arguments.", ".").replace(".", "_").lower()
                names = chain([stem], (f"{stem}_{number}" for number in count(2)))
                named[next(name for name in names if name not in named)] = schedule
        return named
