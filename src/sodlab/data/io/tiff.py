"""What a TIFF file's tags say, also where Pillow cannot decode its pixels."""

import re
from pathlib import Path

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


class TiffHeader:
    """The tags of a TIFF file's first page, and what follows from them.

    Attributes:
        pages: How many the file has, previews aside.
        bits: Of each channel.
        zero_is_white: Whether viewers show the values inverted.
        is_lossy: Whether compression may have changed the values.
        is_swapped_by_pillow: Whether Pillow reverses each value's bytes, though libtiff has too.
        is_beyond_pillow: Whether Pillow would drop some of the bits, or mistake their order.
    """

    def __init__(self, path: Path) -> None:
        tags, self.pages = _read_tags(path)
        self._path, self.tags = path, tags
        kind, compression = tags.get(Tag.PhotometricInterpretation), tags.get(Tag.Compression, 1)
        self.bits: int = tags.get(Tag.BitsPerSample, (1,))[0]
        self.zero_is_white = kind == _WHITE_IS_ZERO
        self.is_lossy = TiffImagePlugin.COMPRESSION_INFO.get(compression) in ("jpeg", "tiff_jpeg")
        is_deep_signed = tags.get(Tag.SampleFormat, (1,))[0] != 1 and self.bits > 8
        self.is_swapped_by_pillow = tags.prefix == b"MM" and is_deep_signed and compression != 1
        self.is_beyond_pillow = (kind == _RGB and self.bits > 8) or self.is_swapped_by_pillow

    def resolution(self) -> tuple[float, float] | None:
        """Return the upright page's dots per inch, across and down, if it states them."""
        tags = self.tags
        per_inch = {2: 1, 3: 2.54}.get(tags.get(Tag.ResolutionUnit, 2))
        if not (per_inch and Tag.XResolution in tags and Tag.YResolution in tags):
            return None
        across, down = (per_inch * float(tags[tag]) for tag in (Tag.XResolution, Tag.YResolution))
        return (down, across) if tags.get(Tag.Orientation) in range(5, 9) else (across, down)

    def check_layout(self) -> None:
        """Refuse the pages of which Pillow and OpenCV would give a part, or other values."""
        tags, bits, path = self.tags, self.bits, self._path
        channels = tags.get(Tag.SamplesPerPixel, 1)
        kind = tags.get(Tag.PhotometricInterpretation)
        has_alpha = tags.get(Tag.ExtraSamples, (0,))[0] != 0 and bits <= 8
        if kind in (_WHITE_IS_ZERO, _BLACK_IS_ZERO) and channels > 1 + has_alpha:
            raise SodlabError(f"{path} has {channels} grey channels. Save one of them, or RGB.")
        if kind == _RGB and bits > 8 and tags.get(Tag.PlanarConfiguration) == 2:
            raise SodlabError(
                f"{path} holds {channels} planes of {bits} bits, one after the other. "
                "Save one of them, or RGB with the channels last."
            )


def _read_tags(path: Path) -> tuple[Tags, int]:
    """Return the first page's tags, and the number of pages that are no previews of another."""
    with path.open("rb") as file:
        header = file.read(16)
        header = header if b"+" in header[2:4] else header[:8]  # BigTIFF's is longer

        def tags_at(offset: int | None) -> Tags:
            tags = Tags(header)
            file.seek(offset or 0)
            tags.load(file)
            return tags

        first = page = tags_at(Tags(header).next)
        pages, seen = 1, {first.offset}
        while page.next and page.next not in seen and len(seen) < _MOST_PAGES_COUNTED:
            seen.add(page.next)
            page = tags_at(page.next)
            is_preview = page.get(Tag.NewSubfileType, 0) & _PREVIEW_OR_TRANSPARENCY
            pages += Tag.ImageWidth in page and not is_preview
    # ImageJ writes a large stack as one page, and other programs a volume.
    description = str(first.get(Tag.ImageDescription, ""))
    stacked = re.match(r"ImageJ=.*\nimages=(\d{1,9})", description)
    return first, max(pages, int(stacked[1]) if stacked else 1, first.get(_IMAGE_DEPTH, 1))
