"""What a TIFF file's tags say, also where Pillow cannot decode its pixels."""

import re
from pathlib import Path
from typing import IO

from PIL import TiffImagePlugin
from PIL.ExifTags import Base as Tag

from sodlab.errors import SodlabError

Tags = TiffImagePlugin.ImageFileDirectory_v2

# Far more than a message needs, and the end of a file whose pages form a loop.
_MOST_PAGES_COUNTED = 10_000
_PREVIEW_OR_TRANSPARENCY = 0b101
_IMAGE_DEPTH = 32997
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = range(3)


def is_tiff(path: Path) -> bool:
    """Say whether a file begins as TIFF files do."""
    with path.open("rb") as file:
        return file.read(4) in TiffImagePlugin.PREFIXES


def read_tags(path: Path) -> tuple[Tags, int]:
    """Return the first page's tags, and the number of pages that are no previews of another."""
    with path.open("rb") as file:
        header = file.read(16)
        header = header if b"+" in header[2:4] else header[:8]  # BigTIFF's is longer
        first = page = _tags_at(file, header, Tags(header).next)
        pages, seen = 1, {first.offset}
        while page.next and page.next not in seen and len(seen) < _MOST_PAGES_COUNTED:
            seen.add(page.next)
            page = _tags_at(file, header, page.next)
            is_preview = page.get(Tag.NewSubfileType, 0) & _PREVIEW_OR_TRANSPARENCY
            pages += Tag.ImageWidth in page and not is_preview
    # ImageJ writes a large stack as one page, and other programs a volume.
    description = str(first.get(Tag.ImageDescription, ""))
    stacked = re.match(r"ImageJ=.*\nimages=(\d{1,9})", description)
    return first, max(pages, int(stacked[1]) if stacked else 1, first.get(_IMAGE_DEPTH, 1))


def stores_white_as_zero(tags: Tags) -> bool:
    """Say whether viewers show a page's values inverted."""
    return tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO


def is_lossy(tags: Tags) -> bool:
    """Say whether a page's compression may have changed its values."""
    name = TiffImagePlugin.COMPRESSION_INFO.get(tags.get(Tag.Compression, 1))
    return name in ("jpeg", "tiff_jpeg")


def resolution(tags: Tags) -> tuple[float, float] | None:
    """Return the upright page's dots per inch, across and down, if it states them."""
    per_inch = {2: 1, 3: 2.54}.get(tags.get(Tag.ResolutionUnit, 2))
    if not (per_inch and Tag.XResolution in tags and Tag.YResolution in tags):
        return None
    across, down = (per_inch * float(tags[tag]) for tag in (Tag.XResolution, Tag.YResolution))
    return (down, across) if tags.get(Tag.Orientation) in range(5, 9) else (across, down)


def is_beyond_pillow(tags: Tags) -> bool:
    """Say whether Pillow would drop some of a page's bits, or mistake their order."""
    is_rgb = tags.get(Tag.PhotometricInterpretation) == _RGB
    return (is_rgb and bits(tags) > 8) or is_swapped_by_pillow(tags)


def is_swapped_by_pillow(tags: Tags) -> bool:
    """Say whether Pillow reverses the bytes of a page's values, though libtiff has done so."""
    is_signed = tags.get(Tag.SampleFormat, (1,))[0] != 1
    is_compressed = tags.get(Tag.Compression, 1) != 1
    return tags.prefix == b"MM" and is_signed and is_compressed and bits(tags) > 8


def check_layout(tags: Tags, path: Path) -> None:
    """Refuse the pages of which Pillow and OpenCV would give a part, or other values."""
    channels = tags.get(Tag.SamplesPerPixel, 1)
    kind = tags.get(Tag.PhotometricInterpretation)
    has_alpha = tags.get(Tag.ExtraSamples, (0,))[0] != 0 and bits(tags) <= 8
    if kind in (_WHITE_IS_ZERO, _BLACK_IS_ZERO) and channels > 1 + has_alpha:
        raise SodlabError(f"{path} has {channels} grey channels. Save one of them, or RGB.")
    if kind == _RGB and bits(tags) > 8 and tags.get(Tag.PlanarConfiguration) == 2:
        raise SodlabError(
            f"{path} holds {channels} planes of {bits(tags)} bits, one after the other. "
            "Save one of them, or RGB with the channels last."
        )


def bits(tags: Tags) -> int:
    """Return the bits of each of a page's channels."""
    return tags.get(Tag.BitsPerSample, (1,))[0]


def _tags_at(file: IO[bytes], header: bytes, offset: int | None) -> Tags:
    tags = Tags(header)
    file.seek(offset or 0)
    tags.load(file)
    return tags
