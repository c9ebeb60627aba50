"""The name and direction of every score."""

from collections.abc import Iterable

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
"""Every score's name.

Scores lie in [0, 1], but `pwc` is a percentage, and the E-measures of N pixels reach N / (N - 1).
"""


def higher_is_better(score: str) -> bool:
    """Say in which direction a score improves."""
    return score not in ("mae", "fpr", "fnr", "pwc", "ber")


def select_scores(scores: Iterable[str] | None) -> tuple[str, ...]:
    """Return the chosen names, checked and without repeats. `None` chooses every score."""
    if scores is None:
        return SCORES
    chosen = (scores,) if isinstance(scores, str) else tuple(dict.fromkeys(scores))
    if not chosen:
        raise SodlabError("No score is chosen. Name at least one, such as 'mae'.")
    for name in chosen:
        if name not in SCORES:
            raise SodlabError(f"There is no score '{name}'. {suggest(name, SCORES)}")
    return chosen
