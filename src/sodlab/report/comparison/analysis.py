"""What a study shows: differences from the baseline, verdicts, ranks and gains by object."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from sodlab.errors import SodlabError, some_of, suggest
from sodlab.metrics.names import higher_is_better
from sodlab.report.comparison.matching import set_key
from sodlab.report.comparison.ranking import Pooling, Rank, measures_of, rank
from sodlab.report.comparison.statistics import Difference, Observed, unequal_variances
from sodlab.report.comparison.study import Study
from sodlab.report.comparison.verdicts import Verdict, differences, judge

POOLED = "pooled sets"
_NATURAL_BASELINE = "none"
_GAIN_GROUPS = 5
_FEWEST_IMAGES_PER_GROUP = 5
# PASCAL-S has a stray empty mask or two, where half of SOC's are empty.
_FEW_EMPTY_MASKS = 0.1

Trait = Literal["size", "position"]


class Gain(NamedTuple):
    """Each variant's difference on the `images` whose trait lies from `low` to `high`."""

    low: float
    high: float
    images: int
    differences: dict[str, Difference]


@dataclass(frozen=True)
class Analysis:
    """A study, and the questions put to it.

    Attributes:
        study: The results.
        baseline: The label that differences are taken from.
        primary: The score that gives the verdict.
        scores: Those that tables show.
        pooling: How the ranking adds up its thresholded measures.
    """

    study: Study
    baseline: str
    primary: str
    scores: Sequence[str]
    pooling: Pooling

    @classmethod
    def of(
        cls,
        study: Study,
        baseline: str | None,
        primary: str,
        scores: Sequence[str],
        pooling: Pooling,
    ) -> "Analysis":
        """Check the choices. No score has a say in the default baseline."""
        labels = list(study.results)
        if baseline is None:
            baseline = _NATURAL_BASELINE if _NATURAL_BASELINE in labels else labels[0]
        elif baseline not in labels:
            raise SodlabError(f"There is no variant '{baseline}'. {suggest(baseline, labels)}")
        analysis = cls(study, baseline, primary, scores, pooling)
        if not analysis.shared_sets:
            raise SodlabError(
                "There is no test set that the baseline and every run were scored on. Add one "
                "with `sodlab evaluate RUN... 'test_sets=[NAME]'`, or compare fewer runs."
            )
        if not analysis.pooled_sets(primary):
            raise SodlabError(
                f"{primary} means nothing on the empty masks of {some_of(analysis.shared_sets)}. "
                "Choose another score with --primary."
            )
        if baseline not in analysis.pooled:
            raise SodlabError(
                f"The results of {baseline} hold no {primary}. Choose a score that they have with "
                "--primary, or score again without --scores."
            )
        return analysis

    @cached_property
    def labels(self) -> list[str]:
        """Every variant, with the baseline first."""
        return sorted(self.study.results, key=lambda label: label != self.baseline)

    @cached_property
    def shared_sets(self) -> list[str]:
        """The sets that the baseline and every run have. Other methods do not narrow them."""
        study = self.study
        needed = [label for label in self.labels if label == self.baseline or study.seeds(label)]
        return [
            name
            for name in study.sets
            if all(len(study.rows(one, [name])) >= max(len(study.seeds(one)), 1) for one in needed)
        ]

    def pooled_sets(self, score: str) -> list[str]:
        """Return the sets over which a score is pooled."""
        return self.study.showing(score, self.shared_sets)

    @cached_property
    def columns(self) -> list[str]:
        """`POOLED`, if several sets are pooled, and the name of each set."""
        return [POOLED, *self.study.sets] if len(self.shared_sets) > 1 else [*self.study.sets]

    def observed(self, score: str, column: str) -> dict[str, Observed]:
        """Return a score in one of the `columns`, for each variant that has it there."""
        sets = self.shared_sets if column == POOLED else [column]
        found = self.study.observed(score, self.study.showing(score, sets))
        return {label: found[label] for label in self.labels if label in found}

    def differences(self, score: str, column: str) -> dict[str, Difference]:
        """Return the differences from the baseline in one of the `columns`."""
        return differences(self.observed(score, column), self.baseline)

    @cached_property
    def pooled(self) -> dict[str, Observed]:
        """The primary score over the pooled sets."""
        return self.observed(self.primary, POOLED)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return judge(self.pooled, self.baseline, higher_is_better=higher_is_better(self.primary))

    @cached_property
    def ranked_sets(self) -> list[str]:
        return [name for name in self.shared_sets if not self.study.sets[name].hide_f]

    @cached_property
    def ranks(self) -> dict[str, Rank]:
        return rank(self._measures) if len(self._measures) > 1 else {}

    @cached_property
    def _measures(self) -> dict[str, dict[int | None, np.ndarray]]:
        return measures_of(self.study, self.ranked_sets, self.pooling)

    @cached_property
    def image_score(self) -> str:
        """The score by which single images are judged: the primary one, if an image has it."""
        return "s_measure" if self.pooled[self.baseline].images is None else self.primary

    @cached_property
    def by_image(self) -> dict[str, Observed]:
        """`image_score` over the pooled sets. Nothing, if the baseline lacks it."""
        observed = self.observed(self.image_score, POOLED)
        return observed if self.baseline in observed else {}

    def gains(self, trait: Trait) -> list[Gain]:
        """Return the differences in about equally large groups of images that have an object.

        Size is the object's share of the image. Position is the distance of its centre from the
        image's, with each axis in shares of its side.
        """
        if len(self.by_image) < 2:
            return []
        sets = self.pooled_sets(self.image_score)
        pixels, foreground, y, x = np.vstack([self.study.sets[name].masks for name in sets]).T
        values = foreground / pixels if trait == "size" else np.hypot(y - 0.5, x - 0.5)
        has_object = foreground > 0
        if (count := min(_GAIN_GROUPS, has_object.sum() // _FEWEST_IMAGES_PER_GROUP)) < 2:
            return []
        edges = np.unique(np.quantile(values[has_object], np.linspace(0, 1, count + 1)))
        groups = np.searchsorted(edges[1:-1], values, side="right")
        gains = []
        for group, (low, high) in enumerate(pairwise(edges)):
            if (chosen := has_object & (groups == group)).any():
                part = {label: one.of_images(chosen) for label, one in self.by_image.items()}
                gains.append(Gain(low, high, int(chosen.sum()), differences(part, self.baseline)))
        return gains

    def doubts(self) -> Iterator[str]:
        """Yield what a reader should know before trusting the tables."""
        if apart := [name for name in self.study.sets if name not in self.shared_sets]:
            yield (
                f"The verdict and the ranking leave out {some_of(apart, 20)}, which the baseline "
                "or some runs lack. `sodlab evaluate` scores a run on further sets."
            )
        if unjudged := [label for label in self.labels if label not in self.pooled]:
            yield (
                f"Without {self.primary} on all of {', '.join(self.pooled_sets(self.primary))}, "
                f"there is no verdict on {some_of(unjudged, 20)}."
            )
        if self.ranked_sets and (unranked := [k for k in self.labels if k not in self._measures]):
            yield f"For lack of a set or a score, the ranking leaves out {some_of(unranked, 20)}."
        for name in self.study.sets:
            yield from _doubts_about_set(self.study, name)
        yield from _repeated_sets(self.study, self.pooled_sets(self.primary))
        if unequal := unequal_variances(self.pooled):
            names = some_of(unequal.labels, 20)
            yield (
                f"{self.primary} varies far more between the seeds of {names} (deviation "
                f"{unequal.deviation:.2g}) than between the others' ({unequal.rest:.2g}). The "
                f"intervals assume equal variances, so those that involve {names} are too narrow, "
                "and the rest too wide. Look for a run that diverged."
            )


def _repeated_sets(study: Study, names: Sequence[str]) -> Iterator[str]:
    by_masks = defaultdict(list)
    for name in names:
        by_masks[study.on_set(name)[0].result.mask_fingerprint].append(name)
    for same in by_masks.values():
        if len(same) > 1:
            yield (
                f"The sets {some_of(same, 20)} have the same masks. Pooling counts their images as "
                "independent, which makes the intervals too narrow. Choose one with --sets."
            )


def _doubts_about_set(study: Study, name: str) -> Iterator[str]:
    stored = study.on_set(name)
    scored, whole = stored[0].result.n, max(one.result.expected_n or 0 for one in stored)
    if whole not in (0, scored):
        yield f"{name} was scored on {scored} images, where the whole set has {whole}."
    empty = stored[0].result.empty_masks
    if empty > _FEW_EMPTY_MASKS * scored and not study.sets[name].hide_f:
        yield (
            f"{empty} of the {scored} masks of {name} are empty. F means nothing on them, yet they "
            "count in the F scores and the ranking. Leave the set out with --sets, or call it soc."
        )
    for one in stored:
        if one.result.maps and (resized := one.result.resized_maps):
            yield f"{resized} of {one.label}'s {scored} maps of {name} were resized to their mask."
        if set_key(one.set_name) != set_key(name):
            yield f"{one.label}'s set '{one.set_name}' has the masks of {name}, and counts as it."
