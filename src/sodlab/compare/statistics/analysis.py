"""What a study shows: its scores, their differences from the baseline, verdicts and ranks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sodlab.compare.caveats import how_to_add
from sodlab.compare.design import Contrast, Design
from sodlab.compare.display import Display
from sodlab.compare.statistics.intervals import Difference
from sodlab.compare.statistics.ranking import Pooling, Rank, measures_of, rank
from sodlab.compare.statistics.verdicts import Verdict, differences, judge
from sodlab.compare.study import CURVE_SCORES, SeedScores, Study
from sodlab.errors import SodlabError, some_of
from sodlab.metrics.names import EXTRA_SCORES, MASKS, higher_is_better

POOLED = "pooled sets"


class _Column(NamedTuple):
    """One score on one set, without the values per image, which would fill the memory."""

    scores: dict[str, SeedScores]
    differences: dict[Contrast, Difference]


@dataclass(frozen=True)
class Analysis:
    """A study with its baselines and scores, from which every table and figure is computed.

    Attributes:
        study: The results.
        display: The blocks and baselines, with their names and order.
        primary: The score that gives the verdict.
        scores: Those that tables show.
        pooling: How the ranking adds up its thresholded measures.

    Raises:
        SodlabError: If no test set gives the primary score.
    """

    study: Study
    display: Display
    primary: str
    scores: Sequence[str]
    pooling: Pooling
    _columns: dict[tuple[str, str], _Column] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        primary = self.primary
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
        lacking = [label for label in self.baselines if label not in self.pooled]
        if lacking or not self.pooled:
            remedy = how_to_add(primary) if primary in EXTRA_SCORES else "without --scores"
            raise SodlabError(
                f"The results of {(lacking or self.labels)[0]} hold no {primary}. Choose a score "
                f"that they have with --primary, or score again {remedy}."
            )

    @property
    def design(self) -> Design:
        return self.display.design

    @property
    def baselines(self) -> list[str]:
        return list(self.design.baselines.values())

    @cached_property
    def blocks(self) -> dict[str, list[str]]:
        """The labels by block, in the order of the tables."""
        return self.display.blocks()

    @cached_property
    def labels(self) -> list[str]:
        """Every variant, in the order of the tables."""
        return [label for labels in self.blocks.values() for label in labels]

    @cached_property
    def rivals(self) -> list[str]:
        """The variants that are judged and ranked."""
        return [label for label in self.labels if label in self.design.rivals]

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """Those within each block in the order of the tables, and then those across blocks."""
        return sorted(
            self.design.contrasts,
            key=lambda contrast: (
                contrast.is_across_blocks,
                min(map(self.labels.index, contrast.variants)),
            ),
        )

    @cached_property
    def shared_sets(self) -> list[str]:
        """The sets that the baseline and every run have. Other results do not narrow them."""
        study = self.study

        def is_run(label: str) -> bool:
            first = study.stored(label)[0]
            return first.seed is not None and first.postprocess == self.design.view.postprocess

        needed = [label for label in self.rivals if label in self.baselines or is_run(label)]
        needed = needed or [max(self.rivals, key=lambda label: len(study.results[label]))]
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

    def image_scores(self, score: str, column: str) -> dict[str, SeedScores]:
        """Return a score in one of the `columns`, for each variant that has it there."""
        found = self.study.seed_scores(score, self.study.sets_showing(score, self.sets_in(column)))
        return {label: found[label] for label in self.labels if label in found}

    def seed_scores(self, score: str, column: str) -> dict[str, SeedScores]:
        """Return `image_scores` without the values per image."""
        return self._column(score, column).scores

    def rival_scores(self, score: str, column: str) -> dict[str, SeedScores]:
        """Return `seed_scores` for the `rivals` alone."""
        variants = self.seed_scores(score, column)
        return {label: variants[label] for label in self.rivals if label in variants}

    def differences(self, score: str, column: str) -> dict[Contrast, Difference]:
        """Return the differences from the baselines in one of the `columns`."""
        return self._column(score, column).differences

    def _column(self, score: str, column: str) -> _Column:
        if (score, column) not in self._columns:
            variants = self.image_scores(score, column)
            self._columns[score, column] = _Column(
                {label: variant._replace(images=None) for label, variant in variants.items()},
                differences(variants, self.contrasts),
            )
        return self._columns[score, column]

    @cached_property
    def pooled(self) -> dict[str, SeedScores]:
        """The primary score over the pooled sets."""
        return self.rival_scores(self.primary, POOLED)

    @cached_property
    def verdicts(self) -> dict[Contrast, Verdict]:
        variants = self.image_scores(self.primary, POOLED)
        return judge(variants, self.contrasts, higher_is_better=higher_is_better(self.primary))

    @cached_property
    def ranked_sets(self) -> list[str]:
        """The sets of the average ranking, whose measures are all taken against masks."""
        sets = self.shared_sets if self.study.family == MASKS else []
        return [name for name in sets if not self.study.sets[name].hide_f]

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
        return self.study.family.primary if self.primary in CURVE_SCORES else self.primary

    def image_count(self, sets: Sequence[str]) -> int:
        """Count the distinct images of some sets."""
        return self.study.pool(sets).size if sets else 0
