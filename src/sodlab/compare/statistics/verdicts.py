"""Whether each variant is better than its baseline, in plain words."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from sodlab.compare.design import Contrast
from sodlab.compare.statistics.intervals import (
    MOST_SEEDS,
    Difference,
    Side,
    detectable,
    difference,
    seeds_needed,
)
from sodlab.compare.study import SeedScores

Word = Literal["better", "worse", "can't tell", "no verdict"]

# Scores that agree this far are tied: the rest is the order in which seeds were added up.
_TIE = 1e-12


class Verdict(NamedTuple):
    """What a difference shows.

    Attributes:
        word: The verdict.
        difference: What it rests on.
        remark: Why there is none, or what it would take.
        seeds_needed: For an open verdict, the seeds per variant that would tell.
        detectable: For an open verdict, the smallest difference that the study could have shown.
        won: On how many images or clips the variant is better, if the score is a mean over them.
        lost: On how many it is worse.
    """

    word: Word
    difference: Difference
    remark: str = ""
    seeds_needed: int | None = None
    detectable: float | None = None
    won: int | None = None
    lost: int | None = None

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.word, self.remark]))


def differences(
    variants: Mapping[str, SeedScores], contrasts: Sequence[Contrast]
) -> dict[Contrast, Difference]:
    """Return the difference for each contrast whose variants are all there.

    All that can end in a verdict share one error rate, within blocks and across them.
    """

    @cache
    def side(labels: tuple[str, ...]) -> Side:
        return _side(variants, labels)

    present = [contrast for contrast in contrasts if all(k in variants for k in contrast.labels)]
    judged = sum(all(len(variants[k].seeds) > 1 for k in contrast.labels) for contrast in present)
    return {
        contrast: difference(
            side(contrast.variants), side(contrast.baselines), judged or len(present)
        )
        for contrast in present
    }


def judge(
    variants: Mapping[str, SeedScores], contrasts: Sequence[Contrast], *, higher_is_better: bool
) -> dict[Contrast, Verdict]:
    """Return a verdict on each contrast whose variants are all there."""
    verdicts = {}
    for contrast, found in differences(variants, contrasts).items():
        ours, theirs = _side(variants, contrast.variants), _side(variants, contrast.baselines)
        noise = sum(_image_noise(variants[label]) for label in contrast.labels)
        noise /= len(contrast.variants) ** 2
        verdict = _verdict(ours, theirs, found, noise, higher_is_better)
        if ours.images is not None and theirs.images is not None:
            gains = (ours.images - theirs.images) * (1 if higher_is_better else -1)
            won, lost = int((gains > _TIE).sum()), int((gains < -_TIE).sum())
            verdict = verdict._replace(won=won, lost=lost)
        verdicts[contrast] = verdict
    return verdicts


def _side(variants: Mapping[str, SeedScores], labels: Sequence[str]) -> Side:
    return Side.of([variants[label] for label in labels])


def _verdict(
    variant: Side, baseline: Side, found: Difference, noise: float, higher_is_better: bool
) -> Verdict:
    for side, whose in ((variant, "it"), (baseline, "the baseline")):
        if not side.seed_counts:
            return Verdict("no verdict", found, f"{whose} has no seeds")
        if 1 in side.seed_counts:
            return Verdict("no verdict", found, f"{whose} has one seed; train five")
    if found.half_width is None:
        return Verdict("can't tell", found, "no score varies at all")
    if found.excludes_zero:
        return Verdict("better" if (found.estimate > 0) == higher_is_better else "worse", found)
    needed = seeds_needed(variant, baseline, found, noise)
    remark = f"even {MOST_SEEDS} seeds each would not do"
    if needed:
        remark = f"it would take about {needed} seeds each"
    return Verdict("can't tell", found, remark, needed, detectable(variant, baseline, found))


def _image_noise(variant: SeedScores) -> float:
    """Return what the seeds' noise on single images adds to the variance of the mean."""
    if (units := variant.units) is None or len(units) < 2:
        return 0
    return float(units.var(axis=0, ddof=1).mean()) / units.size
