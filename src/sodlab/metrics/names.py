"""The name and direction of every score."""

from collections.abc import Collection, Iterable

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

KNOWN_SCORES = (*SCORES, *EXTRA_SCORES)


def higher_is_better(score: str) -> bool:
    """Say in which direction a score improves."""
    return score.removeprefix("si_") not in ("mae", "fpr", "fnr", "pwc", "ber", "hce")


def select_scores(scores: Iterable[str] | None) -> tuple[str, ...]:
    """Return the chosen names, checked and without repeats. `None` chooses `SCORES`."""
    if scores is None:
        return SCORES
    chosen = (scores,) if isinstance(scores, str) else tuple(dict.fromkeys(scores))
    if not chosen:
        raise SodlabError("No score is chosen. Name at least one, such as 'mae'.")
    for name in chosen:
        if name not in KNOWN_SCORES:
            raise SodlabError(f"There is no score '{name}'. {suggest(name, KNOWN_SCORES, 50)}")
    return chosen


def split_scores(text: str) -> list[str]:
    """Return the names in a command's list, such as `all,hce`. `all` stands for `SCORES`."""
    words = text.replace(",", " ").split()
    return [name for word in words for name in (SCORES if word == "all" else [word])]


def extras_among(scores: Collection[str]) -> tuple[str, ...]:
    """Return those of the scores that are not taken by default, in their usual order."""
    return tuple(name for name in EXTRA_SCORES if name in scores)


def check_monitored(score: str) -> None:
    """Refuse to monitor a score that validation does not take."""
    if extras_among(select_scores([score])):
        raise SodlabError(
            f"{score} cannot be monitored, as validation does not take it. Monitor another score, "
            f"such as s_measure, and add 'extra_scores=[{score}]' to have it on the test sets."
        )
