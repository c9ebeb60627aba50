"""The results that are compared, as arrays whose images line up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sodlab.compare.pooling import ImageSet, Pool
from sodlab.compare.statistics import Observed
from sodlab.runs.folder import RunFolder
from sodlab.runs.record import Which
from sodlab.runs.results import Result
from sodlab.runs.score_table import F_FAMILY

COUNTS = ("tp", "fp", "fn", "tn")
CURVE_SCORES = ("max_f", "max_e", "f_star", "precision_star", "recall_star", "auc", "ap")
"""The scores that are no mean over images."""


class Stored(NamedTuple):
    """A result on the disk.

    Attributes:
        label: Its variant's.
        seed: `None` for saved maps, training-free methods and imported weights.
        set_name: What its writer called the test set.
        file: Its JSON file.
        result: That file's content.
        folder: The folder of the run or baseline. Saved maps have none.
        other_checkpoint: Which one was scored, if not the one that the run is tested with.
    """

    label: str
    seed: int | None
    set_name: str
    file: Path
    result: Result
    folder: RunFolder | None = None
    other_checkpoint: Which | None = None


class Measured(NamedTuple):
    """One stored result with its tables: `images` by column, and `curves` by name."""

    stored: Stored
    images: dict[str, np.ndarray]
    curves: dict[str, np.ndarray]


@dataclass(frozen=True)
class Study:
    """Every variant's results.

    Attributes:
        protocol: The one that all follow.
        sets: The test sets by name.
        results: By label, then by set, a result per seed in order. A variant may lack a set.
    """

    protocol: str
    sets: dict[str, ImageSet]
    results: dict[str, dict[str, list[Measured]]]
    _pools: dict[tuple[str, ...], Pool] = field(default_factory=dict, repr=False)

    def stored(self, label: str) -> list[Stored]:
        """Return all of a variant's results."""
        return [one.stored for seeds in self.results[label].values() for one in seeds]

    def on_set(self, name: str) -> list[Stored]:
        """Return every variant's results on a set."""
        return [one.stored for sets in self.results.values() for one in sets.get(name, [])]

    def seeds(self, label: str) -> list[int]:
        """Return a variant's seeds. A method without seeds has none."""
        return sorted({one.seed for one in self.stored(label) if one.seed is not None})

    def showing(self, score: str, sets: Sequence[str]) -> list[str]:
        """Return those of the sets on which a score means something."""
        return [name for name in sets if not (self.sets[name].hide_f and score in F_FAMILY)]

    def rows(self, label: str, sets: Sequence[str]) -> list[list[Measured]]:
        """Return, for each seed that has all of the sets, its result on each."""
        by_set = [{one.stored.seed: one for one in self.results[label].get(s, [])} for s in sets]
        seeds = [seed for seed in by_set[0] if all(seed in s for s in by_set)] if sets else []
        return [[results[seed] for results in by_set] for seed in seeds]

    def pool(self, sets: Sequence[str]) -> Pool:
        """Return the images of some sets, each once."""
        if (key := tuple(sets)) not in self._pools:
            self._pools[key] = Pool.of([self.sets[name] for name in sets])
        return self._pools[key]

    def observed(self, score: str, sets: Sequence[str]) -> dict[str, Observed]:
        """Return a score over the sets, weighted by their images, for each variant that has it."""
        found = {}
        for label in self.results:
            rows = self.rows(label, sets)
            results = [measured for row in rows for measured in row]
            if not results or any(score not in each.stored.result.scores for each in results):
                continue
            pool, first = self.pool(sets), results[0].stored
            by_set = np.array([[part.stored.result.scores[score] for part in row] for row in rows])
            images, scores = None, by_set @ pool.set_weights
            if all(score in measured.images for measured in results):
                images = np.array(
                    [pool.merged([part.images[score] for part in row]) for row in rows]
                )
            if images is not None and pool.repeats:
                scores = images.mean(axis=1)
            found[label] = Observed(scores, images, first.seed is not None)
        return found
