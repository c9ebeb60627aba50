"""Whether each variant is better than the baseline, in plain words."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from sodlab.compare.statistics.intervals import (
    MOST_SEEDS,
    Difference,
    difference,
    seed_variance,
    seeds_needed,
)
from sodlab.compare.study import SeedScores

Word = Literal["better", "worse", "can't tell", "no verdict"]


class Verdict(NamedTuple):
    """A `word` on a `difference`, with a `remark` on why, and the seeds that would tell."""

    word: Word
    difference: Difference
    remark: str = ""
    seeds_needed: int | None = None

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.word, self.remark]))


def comparison_count(variants: Mapping[str, SeedScores], baseline: str) -> int:
    """Count the comparisons that share the error rate: those that can end in a verdict, if any."""
    others = [variant for label, variant in variants.items() if label != baseline]
    judged = [
        variant
        for variant in others
        if min(len(variant.scores), len(variants[baseline].scores)) > 1
    ]
    return len(judged or others)


def differences(variants: Mapping[str, SeedScores], baseline: str | None) -> dict[str, Difference]:
    """Return every other variant's difference from the baseline. Nothing, if that is absent."""
    if baseline is None or baseline not in variants:
        return {}
    base, count = variants[baseline], comparison_count(variants, baseline)
    return {
        label: difference(variant, base, seed_variance(variants.values()), count)
        for label, variant in variants.items()
        if label != baseline
    }


def judge(
    variants: Mapping[str, SeedScores], baseline: str, *, higher_is_better: bool
) -> dict[str, Verdict]:
    """Return a verdict on every variant but the baseline."""
    count = comparison_count(variants, baseline)

    def verdict(variant: SeedScores, found: Difference) -> Verdict:
        for side, whose in ((variant, "it"), (variants[baseline], "the baseline")):
            if not side.has_seeds:
                return Verdict("no verdict", found, f"{whose} has no seeds")
            if len(side.scores) == 1:
                return Verdict("no verdict", found, f"{whose} has one seed; train three")
        if found.half_width is None:
            return Verdict("can't tell", found, "no score varies at all")
        if found.excludes_zero:
            return Verdict("better" if (found.estimate > 0) == higher_is_better else "worse", found)
        seeds = seed_variance(variants.values())
        if needed := seeds_needed(variant, variants[baseline], seeds, count):
            return Verdict("can't tell", found, f"it would take about {needed} seeds each", needed)
        return Verdict("can't tell", found, f"even {MOST_SEEDS} seeds each would not do")

    return {
        label: verdict(variants[label], found)
        for label, found in differences(variants, baseline).items()
    }
