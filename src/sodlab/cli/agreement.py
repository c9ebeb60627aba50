"""`sodlab agreement`."""

from pathlib import Path
from typing import Annotated

import typer

from sodlab.cli import scoring_options as options
from sodlab.console import print_table, show
from sodlab.errors import SodlabError

# HKU-IS keeps the images that reach this (Li and Yu, 2015).
_CONSISTENT = 0.9


def agreement(
    folders: Annotated[
        list[Path], typer.Argument(metavar="MASKS...", help="A folder of masks per annotator.")
    ],
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file, for a row per image.")
    ] = None,
    mask_pattern: options.MaskPattern = "*",
    mask_encoding: options.MaskEncoding = "auto",
    mask_foreground: options.MaskForeground = None,
    mask_ones: options.MaskOnes = None,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Leave out images that some folder lacks.")
    ] = False,
) -> None:
    """Measure how far several sets of masks of the same images agree.

    \b
    Examples:
      sodlab agreement masks/first masks/second masks/third --csv agreement.csv
    """
    import numpy as np

    from sodlab.data.io.masks.reading import MaskReading
    from sodlab.runs.tables import write_table
    from sodlab.scoring.agreement import measure_agreement

    if csv and (csv.exists() or csv.is_symlink()):
        raise SodlabError(f"{csv} exists, and is not replaced. Move it away, or change --csv.")
    reading = MaskReading.of(mask_encoding, mask_foreground, mask_ones)
    images = measure_agreement(folders, reading, mask_pattern, allow_missing)
    of_all, split_half, against_others = map(np.array, zip(*images.values(), strict=True))

    rows = zip(folders, against_others.mean(axis=0), strict=True)
    print_table(
        ["Against the others", "precision", "recall", "fixed_f", "iou"],
        ([str(folder), *(f"{score:.4f}" for score in scores)] for folder, scores in rows),
    )
    show(
        f"F of one half against the other: {split_half.mean():.4f}.",
        f"Intersection over union of all: {of_all.mean():.4f}. It is at least {_CONSISTENT} on "
        f"{(of_all >= _CONSISTENT).sum()} of {len(images)} images.",
    )
    if csv:
        cells = ((name, found.iou_of_all, found.split_half_f) for name, found in images.items())
        write_table(csv, ["name", "iou_of_all", "split_half_f"], cells)
