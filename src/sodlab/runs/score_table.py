"""The table of scores that commands print."""

from collections.abc import Iterator, Mapping, Sequence

from sodlab.console import print_table, show
from sodlab.metrics.names import FAMILIES, MASKS, ScoreFamily
from sodlab.runs.results import Result

BINARY_SCORES = ("precision", "recall", "f_of_means", "iou", "mae")
"""The headline for maps that are masks, whose curves are flat."""

F_FAMILY = (
    *("weighted_f", "adaptive_f", "mean_f", "max_f", "fixed_f", "boundary_f"),
    *("f_star", "precision_star", "recall_star", "f_of_means"),
    *("si_adaptive_f", "si_mean_f", "si_max_f", "si_fixed_f"),
)


def by_family(results: Mapping[str, Result]) -> dict[ScoreFamily, dict[str, Result]]:
    """Group results into those that can share a table's columns."""
    groups = {f: {k: own for k, own in results.items() if own.family == f} for f in FAMILIES}
    return {family: group for family, group in groups.items() if group}


def print_scores(results: Mapping[str, Result], heading: str, scores: Sequence[str]) -> None:
    """Print a row per result under its label, and below them what qualifies the scores."""
    rows = (
        [label, count_text(result), *(score_text(result, score) for score in scores)]
        for label, result in results.items()
    )
    print_table([heading, "n", *scores], rows)
    protocols = dict.fromkeys(result.protocol for result in results.values())
    show(f"Protocol: {', '.join(protocols)}.")
    for label, result in results.items():
        if notes := "; ".join(result_notes(result)):
            show(f"{label}: {notes}.")


def count_text(result: Result) -> str:
    """Return how many images were scored, as in `200 of 1000` for a subset."""
    if result.expected_n in (None, result.n):
        return str(result.n)
    return f"{result.n} of {result.expected_n}"


def score_text(result: Result, score: str) -> str:
    """Return a score as tables show it."""
    return "-" if result.hide_f and score in F_FAMILY else f"{result.scores[score]:.4f}"


def result_notes(result: Result) -> Iterator[str]:
    """Yield what qualifies a result's scores."""
    if result.expected_n not in (None, result.n):
        yield f"scored on {result.n} images, where the whole set has {result.expected_n}"
    if result.clips:
        yield f"averaged by clip, of which there are {result.clips}"
    if result.trained_on:
        yield f"the model was trained on {result.trained_on} of these images"
    if oracle := result.oracle:
        yield (
            "GrabCut began at an oracle threshold, chosen on these masks: "
            f"{oracle.get('level')} of 255, with a recall of {oracle.get('recall')}"
        )
    if result.resized_maps:
        yield f"maps resized to their mask: {result.resized_maps}"
    if result.empty_masks and result.family == MASKS:
        yield f"empty masks: {result.empty_masks}"
    elif result.empty_masks:
        yield f"images without {result.family.target}, which are left out: {result.empty_masks}"
    if result.hide_f:
        yield "F scores are stored but not shown, as F means nothing on an empty mask"
