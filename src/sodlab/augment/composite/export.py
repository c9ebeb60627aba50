"""Writing composites out as a set of images and masks, for other frameworks."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from sodlab.atomic import confined, given_folder
from sodlab.augment.composite.compositor import FixedSample
from sodlab.console import Progress
from sodlab.data.threads import map_in_threads

FOLDERS = ("images", "masks")


def write_composites(samples: Sequence[FixedSample], out: Path, suffix: str) -> None:
    """Fill the `FOLDERS` below `out`, with the `suffix` after each sample's name."""
    out.mkdir(parents=True, exist_ok=True)
    # Hidden until it is whole: another framework would train on half a set without a word.
    with given_folder(out), tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as scratch:

        def write(sample: FixedSample) -> None:
            for kind, pixels in zip(FOLDERS, sample.composite()[:2], strict=True):
                file = confined(Path(scratch, kind, sample.name + suffix))
                file.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(file, compress_level=3)

        with Progress("Writing composites", len(samples)) as progress:
            for _ in map_in_threads(write, samples):
                progress.advance()
        for kind in FOLDERS:
            Path(scratch, kind).rename(out / kind)
