"""`sodlab score`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sodlab.console import show


def score(
    maps: Annotated[
        Path, typer.Argument(metavar="MAPS", help="A folder of maps, or of <method>/<set> folders.")
    ],
    masks: Annotated[
        Path, typer.Argument(metavar="MASKS", help="A folder of masks, or of <set> folders.")
    ],
    protocol: Annotated[
        str, typer.Option(metavar="NAME", help="Whose rules apply: pysodmetrics, ida or basnet.")
    ] = "pysodmetrics",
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
    suffix: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="What maps' names add to their masks', if unclear."),
    ] = None,
    mask_pattern: Annotated[
        str,
        typer.Option(
            metavar="PATTERN",
            help="Which files are masks, such as '*.png' where photographs lie among them.",
            show_default=False,
        ),
    ] = "*",
    merge_masks: Annotated[
        bool, typer.Option("--merge-masks", help="Score a map on the union of all its masks.")
    ] = False,
    mask_encoding: Annotated[
        Literal["auto", "graded", "ids", "alpha"],
        typer.Option(help="How to read masks whose values are ambiguous."),
    ] = "auto",
    mask_foreground: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="The objects' values or colours, such as [1,3-5] or [red]; or dark or light.",
        ),
    ] = None,
    mask_ones: Annotated[
        Literal["objects", "empty"] | None,
        typer.Option(help="What masks of 0 and 1 among brighter ones are."),
    ] = None,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Leave out, and count, masks without a map.")
    ] = False,
) -> None:
    """Score anyone's saliency maps against masks of the same names."""
    from sodlab.data.io.masks.reading import MaskReading
    from sodlab.metrics.names import SCORES, select_scores, split_scores
    from sodlab.metrics.protocols import protocol_named
    from sodlab.runs.score_table import HEADLINE_SCORES, print_scores
    from sodlab.scoring.layout import find_layout
    from sodlab.scoring.result_writer import ResultWriter

    rules = protocol_named(protocol)
    reading = MaskReading.of(mask_encoding, mask_foreground, mask_ones)
    if scores is None:
        shown = select_scores(HEADLINE_SCORES)
        measured = SCORES if json else shown
    else:
        shown = measured = select_scores(split_scores(scores))
    layout = find_layout(
        maps,
        masks,
        suffix=suffix,
        mask_pattern=mask_pattern,
        merge_masks=merge_masks,
        allow_missing=allow_missing,
    )
    writer = ResultWriter(json, layout) if json else None
    if writer:
        writer.check()

    # Only now, so that a mistake above is reported without the wait for torch.
    from sodlab.scoring.folders import score_set

    results = {}
    for mask_set in layout.sets:
        detailed = score_set(mask_set, measured, rules, reading)
        if mask_set is not layout.sets[0]:
            show()
        summaries = {method: details.result for method, details in detailed.items()}
        print_scores(summaries, mask_set.name, shown)
        if writer:
            results[mask_set.name] = detailed
    if writer:
        writer.write(results)
