"""`sodlab meta-measures`."""

from typing import Annotated

import typer

from sodlab.cli import scoring_options as options
from sodlab.console import print_table, show


def meta_measures(
    maps: options.Maps,
    masks: options.Masks,
    protocol: options.Protocol = "pysodmetrics",
    scores: Annotated[
        str, typer.Option(metavar="NAMES", help="The scores to judge: any that each image has.")
    ] = "mae,s_measure,weighted_f,adaptive_f,mean_f,adaptive_e,mean_e,iou",
    suffix: options.Suffix = None,
    mask_pattern: options.MaskPattern = "*",
    merge_masks: options.MergeMasks = False,
    mask_encoding: options.MaskEncoding = "auto",
    mask_foreground: options.MaskForeground = None,
    mask_ones: options.MaskOnes = None,
    allow_missing: options.AllowMissing = False,
) -> None:
    """Judge the scores: count the images on which a blind map beats real methods.

    The blind maps are a centred Gaussian and Gaussian noise. Each is set against the mean score of
    the methods in MAPS, and a good score seldom prefers it.

    \b
    Examples:
      sodlab meta-measures maps masks
      sodlab meta-measures maps masks --scores s_measure,boundary_f,hce
    """
    from sodlab.data.io.masks.reading import MaskReading
    from sodlab.metrics.names import select_scores, split_scores
    from sodlab.metrics.protocols import protocol_named
    from sodlab.scoring.layout import find_layout

    rules, judged = protocol_named(protocol), select_scores(split_scores(scores))
    reading = MaskReading.of(mask_encoding, mask_foreground, mask_ones)
    layout = find_layout(
        maps,
        masks,
        suffix=suffix,
        mask_pattern=mask_pattern,
        merge_masks=merge_masks,
        allow_missing=allow_missing,
    )

    # Only now, so that a mistake above is reported without the wait for torch.
    from sodlab.scoring.folders import SavedMapScorer
    from sodlab.scoring.meta_measures import blind_wins, per_image_scores

    judged = per_image_scores(judged, named=scores.replace(",", " ").split())
    for mask_set in layout.sets:
        wins = blind_wins(SavedMapScorer(mask_set, reading), judged, rules)
        if mask_set is not layout.sets[0]:
            show()
        first = wins[judged[0]]
        rows = (
            [score, *(f"{won.sum()} ({won.mean():.1%})" for won in by_map.values())]
            for score, by_map in wins.items()
        )
        print_table([mask_set.name, *first], rows)
        methods = ", ".join(method.name for method in mask_set.methods)
        show(
            f"Of {len(first['centre'])} images, those on which the blind map beats the mean of: "
            f"{methods}. Fewer is better.",
            f"Protocol: {rules.name}.",
        )
