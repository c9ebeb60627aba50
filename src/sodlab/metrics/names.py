"""The name, direction and family of every score."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sodlab.errors import SodlabError, suggest

SCORES = (
    "mae",
    "s_measure",
    "s_measure_foreground",
    "weighted_f",
    "adaptive_f",
    "mean_f",
    "max_f",
    "f_star",
    "precision_star",
    "recall_star",
    "adaptive_e",
    "mean_e",
    "max_e",
    "boundary_f",
    "auc",
    "ap",
    "fixed_f",
    "precision",
    "recall",
    "specificity",
    "fpr",
    "fnr",
    "pwc",
    "iou",
    "dice",
    "ber",
)
"""The name of every score that is taken by default.

Scores lie in [0, 1], but `pwc` is a percentage, and the E-measures of N pixels reach N / (N - 1).
"""

EXTRA_SCORES = (
    *("hce", "msiou", "adaptive_msiou", "mean_msiou", "max_msiou"),
    *("si_mae", "si_adaptive_f", "si_mean_f", "si_max_f", "si_auc", "si_fixed_f"),
    *("si_precision", "si_recall", "si_specificity", "si_fpr", "si_fnr", "si_pwc"),
    *("si_iou", "si_dice", "si_ber"),
    "f_of_means",
)
"""The scores that are taken only where they are named, as they cost more or are seldom reported.

`hce` is a number of clicks, and `si_pwc` a percentage. The others lie in [0, 1].
"""

FIXATION_SCORES = ("auc_judd", "shuffled_auc", "nss", "cc", "sim", "kl")
"""The scores of a set that has fixations in place of masks.

`nss` is in deviations of the map, `kl` in nats, `cc` lies in [-1, 1] and the others in [0, 1].
"""


class ScoreFamily(NamedTuple):
    """The scores that are taken against one kind of target. A result has those of one family.

    Attributes:
        target: What maps are held against, in the plural.
        task: What a model does that learns them.
        scores: Those that are taken by default.
        extras: Those that are taken only where they are named.
        primary: The one that judges, unless another is chosen.
        error: One of which less is better, to follow training by.
        headline: Those that commands print.
        tables: Those of a comparison's full tables.
        paper: Those of its table for a paper.
        benchmark: The preset of a usual test set.
        protocol: The name of its rules, if there is no choice of them.
    """

    target: str
    task: str
    scores: tuple[str, ...]
    extras: tuple[str, ...]
    primary: str
    error: str
    headline: tuple[str, ...]
    tables: tuple[str, ...]
    paper: tuple[str, ...]
    benchmark: str
    protocol: str | None = None

    @property
    def known(self) -> tuple[str, ...]:
        return self.scores + self.extras


MASKS = ScoreFamily(
    "masks",
    "salient object detection",
    SCORES,
    EXTRA_SCORES,
    primary="s_measure",
    error="mae",
    headline=("mae", "s_measure", "weighted_f", "max_f", "f_star", "mean_e"),
    # Those of the IDA paper's Table I, and then what else a paper's table has.
    tables=("s_measure", "f_star", "precision_star", "recall_star", "mae", "max_f"),
    paper=("s_measure", "max_f", "mae"),
    benchmark="ecssd",
)
FIXATIONS = ScoreFamily(
    "fixations",
    "fixation prediction",
    FIXATION_SCORES,
    extras=(),
    primary="nss",
    error="kl",
    headline=FIXATION_SCORES,
    tables=FIXATION_SCORES,
    paper=FIXATION_SCORES,
    benchmark="mit1003",
    protocol="mit",
)
FAMILIES = (MASKS, FIXATIONS)

KNOWN_SCORES = tuple(score for family in FAMILIES for score in family.known)


def family_of(scores: Collection[str]) -> ScoreFamily:
    """Return the family of some scores' names, such as a result's."""
    return next((own for own in FAMILIES if any(name in scores for name in own.known)), MASKS)


def higher_is_better(score: str) -> bool:
    """Say in which direction a score improves."""
    return score.removeprefix("si_") not in ("mae", "fpr", "fnr", "pwc", "ber", "hce", "kl")


def select_scores(
    scores: Iterable[str] | None, among: Sequence[str] = MASKS.known
) -> tuple[str, ...]:
    """Return the chosen names, checked and without repeats. `None` chooses `SCORES`."""
    if scores is None:
        return SCORES
    chosen = (scores,) if isinstance(scores, str) else tuple(dict.fromkeys(scores))
    if not chosen:
        raise SodlabError(f"No score is chosen. Name at least one, such as '{among[0]}'.")
    for name in chosen:
        if name not in KNOWN_SCORES:
            raise SodlabError(f"There is no score '{name}'. {suggest(name, among, 60)}")
        if name not in among:
            raise SodlabError(
                f"{name} is taken against {family_of([name]).target}, but here maps are held "
                f"against {family_of(among).target}. Choose another score, such as {among[0]}."
            )
    return chosen


def split_scores(text: str, every: Sequence[str] = SCORES) -> list[str]:
    """Return the names in a command's list, such as `all,hce`. `all` stands for `every`."""
    words = text.replace(",", " ").split()
    return [name for word in words for name in (every if word == "all" else [word])]


def extras_among(scores: Collection[str]) -> tuple[str, ...]:
    """Return those of the scores that are not taken by default, in their usual order."""
    return tuple(name for name in EXTRA_SCORES if name in scores)


def check_monitored(score: str) -> None:
    """Refuse to monitor a score that validation does not take."""
    if extras_among(select_scores([score], KNOWN_SCORES)):
        raise SodlabError(
            f"{score} cannot be monitored, as validation does not take it. Monitor another score, "
            f"such as s_measure, and add 'extra_scores=[{score}]' to have it on the test sets."
        )
