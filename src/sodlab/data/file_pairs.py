"""Samples on disk, and the look at each of their files that comes before any run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from sodlab.console import Progress
from sodlab.data.findings import Findings, named
from sodlab.data.fingerprints import file_fingerprint
from sodlab.data.mask_census import MaskCensus
from sodlab.data.masks import MaskEncoding, UnclearMaskError, read_mask
from sodlab.data.pictures import Outline, check_image, read_image
from sodlab.data.resizing import Size, size_of
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError

UnequalSizes = Literal["error", "skip", "resize"]


@dataclass(frozen=True, slots=True)
class FilePair:
    """A sample on disk."""

    name: str
    image_path: Path
    mask_path: Path
    mask_encoding: MaskEncoding

    def image(self) -> np.ndarray:
        return read_image(self.image_path)

    def mask(self) -> np.ndarray:
        return read_mask(self.mask_path, self.mask_encoding).levels


def check_pairs(
    pairs: Sequence[FilePair], census: MaskCensus, unequal_sizes: UnequalSizes, findings: Findings
) -> dict[FilePair, str]:
    """Decode every file once, and return the usable pairs with the digests of their files."""
    digests = {}
    unclear: dict[str, str] = {}
    unequal: list[str] = []
    sideways: list[str] = []
    turned = []
    with Progress(f"Checking {findings.key}", len(pairs)) as progress:
        readings = map_in_threads(lambda pair: _read(pair, census), pairs)
        for pair, reading in zip(pairs, readings, strict=True):
            progress.advance()
            findings.faults.extend(reading.faults)
            if reading.doubt:
                unclear[pair.name] = reading.doubt
            if not (reading.image and reading.mask):
                continue
            if reading.image.was_turned:
                turned.append(pair.name)
            if reading.image.size != reading.mask:
                sizes = (
                    f"{pair.name} (image {_text(reading.image.size)}, mask {_text(reading.mask)})"
                )
                is_sideways = reading.image.was_turned and reading.image.size == reading.mask[::-1]
                # Stretching would hide that such a mask lies across its image.
                (sideways if is_sideways and unequal_sizes != "skip" else unequal).append(sizes)
                if unequal_sizes == "skip":
                    continue
            digests[pair] = reading.digest

    if unclear:
        first, *others = unclear
        also = f" Other unclear masks {named(others)}." if others else ""
        findings.fault(f"{unclear[first]}{also}")
    if sideways:
        findings.fault(
            f"Masks that fit their image as it is stored, not as its EXIF tag turns it "
            f"{named(sideways)}. Turn the masks upright, remove the images' tags, or leave the "
            f"pairs out with {findings.setting('unequal_sizes')}skip."
        )
    elif turned:
        findings.note(
            f"Images turned upright by their EXIF tag {named(turned)}. "
            "Their masks must be upright too."
        )
    if unequal:
        _report_unequal(unequal, unequal_sizes, findings)
    return digests


def _report_unequal(pairs: list[str], choice: UnequalSizes, findings: Findings) -> None:
    finding, setting = (
        f"Pairs that differ in size {named(pairs)}.",
        findings.setting("unequal_sizes"),
    )
    if choice == "error":
        findings.fault(f"{finding} Set {setting}skip or {setting}resize.")
    elif choice == "skip":
        findings.note(f"{finding} They are left out.")
    else:
        findings.note(f"{finding} Each image is stretched to its mask.")


@dataclass
class _Reading:
    """What is kept of a pair. Errors become text, since a traceback would keep the pixels alive."""

    image: Outline | None = None
    mask: Size | None = None
    digest: str = ""
    doubt: str = ""
    faults: list[str] = field(default_factory=list)


def _read(pair: FilePair, census: MaskCensus) -> _Reading:
    reading = _Reading()
    try:
        reading.image = check_image(pair.image_path)
    except SodlabError as error:
        reading.faults.append(str(error))
    try:
        reading.mask = size_of(census.read(pair.mask_path))
    except UnclearMaskError as error:
        reading.doubt = str(error)
    except SodlabError as error:
        reading.faults.append(str(error))
    if reading.image and reading.mask:
        reading.digest = file_fingerprint(pair.image_path) + file_fingerprint(pair.mask_path)
    return reading


def _text(size: Size) -> str:
    return f"{size[1]}×{size[0]}"
