"""What a study shows: differences from the baseline, verdicts, ranks and gains by object."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from sodlab.compare.statistics.intervals import Difference
from sodlab.compare.statistics.ranking import Pooling, Rank, measures_of, rank
from sodlab.compare.statistics.verdicts import Verdict, differences, judge
from sodlab.compare.study import CURVE_SCORES, SeedScores, Study
from sodlab.errors import SodlabError, some_of, suggest
from sodlab.metrics.names import higher_is_better

POOLED = "pooled sets"
_GAIN_GROUPS = 5
_FEWEST_IMAGES_PER_GROUP = 5

Trait = Literal["size", "position"]


class Gain(NamedTuple):
    """Each variant's difference on the `images` whose trait lies from `low` to `high`."""

    low: float
    high: float
    images: int
    differences: dict[str, Difference]


@dataclass(frozen=True)
class Analysis:
    """A study with its baseline and scores, from which every table and figure is computed.

    Attributes:
        study: The results.
        baseline: The label that differences are taken from. Without one there are none.
        primary: The score that gives the verdict.
        scores: Those that tables show.
        pooling: How the ranking adds up its thresholded measures.

    Raises:
        SodlabError: If the baseline is unknown, or no test set gives the primary score.
    """

    study: Study
    baseline: str | None
    primary: str
    scores: Sequence[str]
    pooling: Pooling

    def __post_init__(self) -> None:
        baseline, primary = self.baseline, self.primary
        labels = list(self.study.results)
        if baseline is not None and baseline not in labels:
            raise SodlabError(f"There is no variant '{baseline}'. {suggest(baseline, labels)}")
        if not self.shared_sets:
            raise SodlabError(
                "There is no test set that the baseline and every run were scored on. Add one "
                "with `sodlab evaluate RUN... 'test_sets=[NAME]'`, or compare fewer runs."
            )
        if not self.pooled_sets(primary):
            raise SodlabError(
                f"{primary} means nothing on the empty masks of {some_of(self.shared_sets)}. "
                "Choose another score with --primary."
            )
        if not self.pooled or (baseline is not None and baseline not in self.pooled):
            raise SodlabError(
                f"The results of {baseline or labels[0]} hold no {primary}. Choose a score that "
                "they have with --primary, or score again without --scores."
            )

    @cached_property
    def labels(self) -> list[str]:
        """Every variant, with the baseline first."""
        return sorted(self.study.results, key=lambda label: label != self.baseline)

    @cached_property
    def rivals(self) -> list[str]:
        """The variants that are judged and ranked: those scored at the baseline's checkpoint.

        A run's other checkpoint is no further run, so it must not move the verdicts on the first.
        """
        firsts = {label: self.study.stored(label)[0] for label in self.labels}
        kind = firsts[self.baseline].other_checkpoint if self.baseline else None
        return [
            label
            for label, first in firsts.items()
            if first.seed is None or first.other_checkpoint == kind
        ] or self.labels

    @cached_property
    def shared_sets(self) -> list[str]:
        """The sets that the baseline and every run have. Other results do not narrow them."""
        study = self.study
        needed = [
            label for label in self.rivals if label == self.baseline or study.seeds(label)
        ] or [max(self.rivals, key=lambda label: len(study.results[label]))]
        return [
            name
            for name in study.sets
            if all(len(study.rows(k, [name])) >= max(len(study.seeds(k)), 1) for k in needed)
        ]

    def pooled_sets(self, score: str) -> list[str]:
        """Return the sets over which a score is pooled."""
        return self.study.sets_showing(score, self.shared_sets)

    @cached_property
    def columns(self) -> list[str]:
        """`POOLED`, if several sets are pooled, and the name of each set."""
        return [POOLED, *self.study.sets] if len(self.shared_sets) > 1 else [*self.study.sets]

    def sets_in(self, column: str) -> list[str]:
        """Return the sets behind one of the `columns`."""
        return self.shared_sets if column == POOLED else [column]

    def seed_scores(self, score: str, column: str) -> dict[str, SeedScores]:
        """Return a score in one of the `columns`, for each variant that has it there."""
        found = self.study.seed_scores(score, self.study.sets_showing(score, self.sets_in(column)))
        return {label: found[label] for label in self.labels if label in found}

    def rival_scores(self, score: str, column: str) -> dict[str, SeedScores]:
        """Return `seed_scores` for the `rivals` alone."""
        variants = self.seed_scores(score, column)
        return {label: variants[label] for label in self.rivals if label in variants}

    def differences(self, score: str, column: str) -> dict[str, Difference]:
        """Return the differences from the baseline in one of the `columns`."""
        return differences(self.rival_scores(score, column), self.baseline)

    @cached_property
    def pooled(self) -> dict[str, SeedScores]:
        """The primary score over the pooled sets."""
        return self.rival_scores(self.primary, POOLED)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        if self.baseline is None:
            return {}
        return judge(self.pooled, self.baseline, higher_is_better=higher_is_better(self.primary))

    @cached_property
    def ranked_sets(self) -> list[str]:
        return [name for name in self.shared_sets if not self.study.sets[name].hide_f]

    @cached_property
    def ranks(self) -> dict[str, Rank]:
        return rank(self.measures) if len(self.measures) > 1 else {}

    @cached_property
    def measures(self) -> dict[str, dict[int | None, np.ndarray]]:
        """The ranking's nine measures by variant and seed, for variants that have all nine."""
        measures = measures_of(self.study, self.ranked_sets, self.pooling)
        return {label: own for label, own in measures.items() if label in self.rivals}

    @cached_property
    def image_score(self) -> str:
        """The score by which single images are judged: the primary one, if an image has it."""
        return "s_measure" if self.primary in CURVE_SCORES else self.primary

    @cached_property
    def by_image(self) -> dict[str, SeedScores]:
        """`image_score` over the pooled sets. Nothing, if the baseline lacks it."""
        variants = self.rival_scores(self.image_score, POOLED)
        return variants if self.baseline in variants else {}

    def gains(self, trait: Trait) -> list[Gain]:
        """Return the differences in about equally large groups of images that have an object.

        Size is the object's share of the image. Position is the distance of its centre from the
        image's, with each axis in shares of its side.
        """
        if self.baseline is None or len(self.by_image) < 2:
            return []
        sets = self.pooled_sets(self.image_score)
        masks = np.vstack([self.study.sets[name].masks for name in sets])
        pixels, foreground, y, x = masks[self.study.pool(sets).firsts].T
        values = foreground / pixels if trait == "size" else np.hypot(y - 0.5, x - 0.5)
        has_object = foreground > 0
        if (count := min(_GAIN_GROUPS, has_object.sum() // _FEWEST_IMAGES_PER_GROUP)) < 2:
            return []
        edges = np.unique(np.quantile(values[has_object], np.linspace(0, 1, count + 1)))
        groups = np.searchsorted(edges[1:-1], values, side="right")
        gains = []
        for group, (low, high) in enumerate(pairwise(edges)):
            if (chosen := has_object & (groups == group)).any():
                part = {
                    label: variant.of_images(chosen) for label, variant in self.by_image.items()
                }
                gains.append(Gain(low, high, int(chosen.sum()), differences(part, self.baseline)))
        return gains
