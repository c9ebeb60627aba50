"""`sodlab score`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sodlab.cli import scoring_options as options
from sodlab.console import show
from sodlab.errors import SodlabError


def score(
    maps: options.Maps,
    masks: options.Masks,
    protocol: options.Protocol = "pysodmetrics",
    json: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Store the scores, the curves and a row per image."),
    ] = None,
    scores: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES",
            help="Take only these scores, such as mae,hce. 'all' is every default one.",
        ),
    ] = None,
    threshold: Annotated[
        str | None,
        typer.Option(
            metavar="RULE",
            help="Make the maps binary first: a number below 1, adaptive, or by GrabCut with "
            "oracle_cut, benchmark_cut or saliency_cut.",
        ),
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The photographs, or their <set> folders, for GrabCut."),
    ] = None,
    suffix: options.Suffix = None,
    mask_pattern: options.MaskPattern = "*",
    merge_masks: options.MergeMasks = False,
    mask_encoding: options.MaskEncoding = "auto",
    mask_foreground: options.MaskForeground = None,
    mask_ones: options.MaskOnes = None,
    allow_missing: options.AllowMissing = False,
    clips: Annotated[
        Literal["all", "davsod"] | None,
        typer.Option(
            help="Average video by clip, a folder each: all frames, or all but the first and last."
        ),
    ] = None,
) -> None:
    """Score anyone's saliency maps against masks of the same names.

    \b
    Examples:
      sodlab score maps/DSS/SOD masks/SOD
      sodlab score maps masks --json results/all.json
      sodlab score maps masks --threshold benchmark_cut --images images
    """
    from sodlab.data.io.masks.reading import MaskReading
    from sodlab.inference.thresholds import CUTS, parse_threshold
    from sodlab.metrics.names import MASKS, SCORES, select_scores, split_scores
    from sodlab.metrics.protocols import protocol_named
    from sodlab.runs.score_table import BINARY_SCORES, print_scores
    from sodlab.scoring.layout import find_layout
    from sodlab.scoring.photographs import find_photographs
    from sodlab.scoring.result_writer import ResultWriter

    rules = protocol_named(protocol)
    reading = MaskReading.of(mask_encoding, mask_foreground, mask_ones)
    rule = None if threshold is None else parse_threshold(threshold, has_masks=True)
    if rule in CUTS and not images:
        raise SodlabError(f"{rule} cuts along the photographs' edges. Add --images DIR.")
    if images and rule not in CUTS:
        raise SodlabError(f"--images serves only a --threshold that cuts: {', '.join(CUTS)}.")
    if scores is None:
        shown = select_scores(MASKS.headline if rule is None else BINARY_SCORES)
        measured = select_scores([*SCORES, *shown]) if json else shown
    else:
        shown = measured = select_scores(split_scores(scores))
    layout = find_layout(
        maps,
        masks,
        suffix=suffix,
        mask_pattern=mask_pattern,
        merge_masks=merge_masks,
        allow_missing=allow_missing,
        clips=clips,
    )
    photographs = {
        own.name: find_photographs(images / own.name if layout.is_tree else images, own)
        for own in layout.sets
        if images
    }
    writer = ResultWriter(json, layout) if json else None
    if writer:
        writer.check()

    # Only now, so that a mistake above is reported without the wait for torch.
    from sodlab.scoring.binarised import score_binarised
    from sodlab.scoring.folders import SavedMapScorer

    results = {}
    for mask_set in layout.sets:
        scorer = SavedMapScorer(mask_set, reading)
        if rule is None:
            detailed = scorer.score(measured, rules)
        else:
            own_images = photographs.get(mask_set.name, {})
            detailed = score_binarised(scorer, measured, rules, rule, own_images)
        if mask_set is not layout.sets[0]:
            show()
        summaries = {method: details.result for method, details in detailed.items()}
        print_scores(summaries, mask_set.name, shown)
        if rule is not None:
            show(f"Threshold: {rule}.")
        if writer:
            results[mask_set.name] = detailed
    if writer:
        writer.write(results)
