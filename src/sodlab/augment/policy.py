"""A policy: composites, then augmentation steps in order."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sodlab.augment.composite.mix import Mix
from sodlab.augment.schedules import Schedule
from sodlab.augment.steps import BatchStep, Step, name_of
from sodlab.errors import SodlabError


@dataclass(frozen=True)
class Policy:
    """How training samples are augmented.

    Attributes:
        name: What run folders and the tracker call it.
        steps: What it applies, in order. Those that work on the batch come last.
        composites: `FixedComposites` or `OnlineComposites`. They get the steps as originals do.
    """

    name: str
    steps: Sequence[Step | BatchStep]
    composites: Mix | None = None

    def __post_init__(self) -> None:
        for first, second in pairwise(self.steps):
            if isinstance(first, BatchStep) and not isinstance(second, BatchStep):
                raise SodlabError(
                    f"{name_of(first)} works on the finished batch, so {name_of(second)} cannot "
                    "follow it. Swap them."
                )

    def schedules(self) -> dict[str, Schedule]:
        """Return every schedule under a name of its own, such as `gridmask_probability`."""
        parts = [(name_of(step), step) for step in self.steps]
        if mix := self.composites:
            parts += [("composites", mix), ("composites", mix.method)]  # type: ignore[list-item]
        named: dict[str, Schedule] = {}
        for part_name, part in parts:
            for path, schedule in _schedules_in(_public(part), part_name):
                name = stem = re.sub(r"\W+", "_", path.replace(".arguments.", ".")).lower()
                repeats = 1
                while name in named:
                    name = f"{stem}_{(repeats := repeats + 1)}"
                named[name] = schedule
        return named


def _public(part: object) -> dict[str, object]:
    attributes = getattr(part, "__dict__", {})
    return {name: value for name, value in attributes.items() if not name.startswith("_")}


def _schedules_in(value: object, path: str) -> Iterator[tuple[str, Schedule]]:
    if isinstance(value, Schedule):
        yield path, value
    elif isinstance(value, dict | list | tuple):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _schedules_in(inner, f"{path}.{key}")
    elif isinstance(value, Step | BatchStep):
        yield from _schedules_in(_public(value), path)
