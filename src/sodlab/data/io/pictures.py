"""Reading picture files. Pillow decodes, and OpenCV where Pillow would lose bits."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, PngImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from sodlab.data.io.pixels import Picture
from sodlab.data.io.scales import IN_BYTES, Scale, to_8_bits
from sodlab.data.io.tiff import TiffHeader, is_tiff
from sodlab.errors import SodlabError, first_line

MAX_PIXELS = 80_000_000
# So many pixels fit in it as uncompressed 32-bit RGB.
MAX_BYTES = 10**9

# By Pillow's names. None of them starts another program, as EPS would.
_FORMATS = (
    "JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "GIF", "JPEG2000", "PPM", "PCX", "QOI", "TGA",
)  # fmt: skip
FORMAT_NAMES = f"{', '.join(_FORMATS[:-1])} or {_FORMATS[-1]}"
_REGISTRY = Image.registered_extensions()
EXTENSIONS = tuple(extension for extension, name in _REGISTRY.items() if name in _FORMATS)
JPEG_EXTENSIONS = tuple(extension for extension, name in _REGISTRY.items() if name == "JPEG")
# Pictures of these types are passed over with a note, and any other file without one.
UNREAD_EXTENSIONS = (
    *(extension for extension, name in _REGISTRY.items() if name in {*Image.OPEN} - {*_FORMATS}),
    *(".dcm", ".dng", ".exr", ".heic", ".heif", ".jxl"),
)

# Editors embed histories and colour profiles beyond Pillow's 1 MB. Its limit on their sum stays.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY

# The EXIF orientations that turn or mirror a picture.
_TURNS = range(2, 9)


def read_image(path: Path, scale: Scale | None = None) -> np.ndarray:
    """Return a photograph as (H, W, 3) uint8 RGB, on its set's `scale` or else on its own."""
    return read_picture(path).as_image(scale or Scale())


def read_map(path: Path) -> np.ndarray:
    """Return a saliency map as (H, W) uint8."""
    return read_picture(path).as_map()


def read_scale(path: Path) -> Scale:
    """Return the smallest scale that holds a file's values. One of 8 bits is not decoded."""
    with _translate_errors(path):
        if is_tiff(path):
            is_deep = TiffHeader(path).bits > 8
        else:
            with open_header(path) as opened:
                is_deep = _is_deep_grey(opened) or _has_deep_colours(opened, path)
    return read_picture(path).scale if is_deep else Scale()


def read_picture(path: Path) -> Picture:
    """Decode a file that holds one picture."""
    with _translate_errors(path):
        if is_tiff(path):
            return _read_tiff(path)
        with open_header(path) as opened:
            # A phone's further frames are previews, and maps of depth or gain.
            pages = 1 if opened.format == "MPO" else getattr(opened, "n_frames", 1)
            _check_extent(path, *opened.size, pages)
            is_deep = _has_deep_colours(opened, path)
            picture = replace(from_pillow(opened, path), is_lossy=_is_lossy(opened, path))
            if not is_deep:
                return picture
            pixels = _orient(_decode_with_opencv(path), _orientation(opened))
            return _with_pixels(picture, pixels)


def from_pillow(image: Image.Image, source: object) -> Picture:
    """Return the picture that a PIL image holds. Messages call it `source`."""
    image.load()  # which turns a TIFF file, and takes away its tag
    orientation, info = _orientation(image), dict(image.info)
    if orientation > 4 and "dpi" in info:
        info["dpi"] = info["dpi"][::-1]

    alpha = indices = palette = None
    if _is_deep_grey(image):
        values = np.asarray(image)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if "transparency" in info:
            alpha = (values != info["transparency"]) * np.uint8(255)
    else:
        shown = image
        if image.has_transparency_data:
            shown = image.convert("RGBA")
            alpha = np.asarray(shown.getchannel("A"))
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        values = np.asarray(shown if shown.mode == mode else shown.convert(mode))
    if image.mode == "P":
        indices, palette = np.asarray(image), np.zeros((256, 3), np.uint8)
        stored = np.array(image.getpalette() or [], np.uint8).reshape(-1, 3)
        palette[: len(stored)] = stored
    return Picture(
        source,
        _orient(values, orientation),
        alpha=None if alpha is None else _orient(alpha, orientation),
        indices=None if indices is None else _orient(indices, orientation),
        palette=palette,
        inks=_orient(np.asarray(image), orientation) if image.mode == "CMYK" else None,
        is_bilevel=image.mode == "1",
        was_turned=orientation in _TURNS,
        info=info,
    )


@contextmanager
def open_header(path: Path) -> Iterator[Image.Image]:
    """Open a picture without decoding it. Any failure in the block becomes a `SodlabError`."""
    with _translate_errors(path), Image.open(path, formats=_FORMATS) as opened:
        _check_extent(path, *opened.size)
        yield opened


def _read_tiff(path: Path) -> Picture:
    header = TiffHeader(path)
    tags = header.tags
    _check_extent(path, tags.get(Tag.ImageWidth, 0), tags.get(Tag.ImageLength, 0), header.pages)
    header.check_layout()

    picture = None
    if not header.is_beyond_pillow:
        with suppress(UnidentifiedImageError), Image.open(path, formats=["TIFF"]) as opened:
            picture = from_pillow(opened, path)
    if picture is None:
        info = {"icc_profile": tags.get(Tag.InterColorProfile)}
        picture = _with_pixels(Picture(path, np.empty(0), info=info), _decode_with_opencv(path))
    if header.zero_is_white and picture.values.dtype == np.uint8:
        picture = replace(picture, values=255 - picture.values)  # as they were before decoding
    return replace(
        picture,
        zero_is_white=header.zero_is_white,
        is_lossy=header.is_lossy,
        is_revised=header.is_swapped_by_pillow,
        was_turned=tags.get(Tag.Orientation) in _TURNS,
        info={**picture.info, "dpi": header.resolution()},
    )


def _decode_with_opencv(path: Path) -> np.ndarray:
    """Return grey, BGR or BGRA pixels of the stored type. Only a TIFF file's come upright."""
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise SodlabError(
            f"{path} is damaged, or has a type of pixel or a compression that cannot be read. "
            "Save it as PNG."
        )
    return pixels


def _with_pixels(picture: Picture, pixels: np.ndarray) -> Picture:
    if pixels.ndim == 2:
        return replace(picture, values=pixels, alpha=None)
    alpha = None
    if pixels.shape[2] == 4:
        opacity = pixels[..., 3]
        alpha = to_8_bits(opacity, IN_BYTES.white_of(opacity, picture.source))
    return replace(picture, values=np.ascontiguousarray(pixels[..., 2::-1]), alpha=alpha)


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _has_deep_colours(opened: Image.Image, path: Path) -> bool:
    """Say whether a file has colours of more than 8 bits, which Pillow would cut to 8."""
    if opened.mode not in ("RGB", "RGBA"):
        return False
    if opened.format == "JPEG2000":
        return _after(path, b"\xff\x4f\xff\x51", 42) & 127 >= 8  # the first channel's bits, less 1
    layout = opened.tile[0].args if opened.tile else None  # type: ignore[attr-defined]
    if opened.format == "PPM":
        return isinstance(layout, tuple) and layout[-1] > 255
    return opened.format == "PNG" and str(layout).endswith(";16B")


def _is_lossy(opened: Image.Image, path: Path) -> bool:
    """Say whether compression may have changed a file's values. Pillow does not tell."""
    if opened.format == "WEBP":
        return b"VP8L" not in path.read_bytes()
    if opened.format == "JPEG2000":
        return _after(path, b"\xff\x52\x00", 13) == 0  # the wavelet that cannot be undone
    return opened.format in ("JPEG", "MPO", "AVIF")


def _after(path: Path, marker: bytes, distance: int) -> int:
    """Return the byte at a distance from the start of a marker."""
    content = path.read_bytes()
    return content[content.index(marker) + distance]


def _orientation(image: Image.Image) -> int:
    with suppress(Exception):  # viewers show a picture whose EXIF block is damaged, unturned
        if (orientation := image.getexif().get(Tag.Orientation, 1)) in _TURNS:
            return int(orientation)
    return 1


def _orient(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn pixels upright. `ImageOps.exif_transpose` takes no colours of more than 8 bits."""
    if orientation not in _TURNS:
        return pixels
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    down, across = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(pixels[::down, ::across])


def check_file_size(path: Path) -> None:
    """Refuse a file that is too large to be a picture, before any of it is read."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise SodlabError(
            f"{path} has {size:,} bytes, and a picture may have {MAX_BYTES:,}. "
            "Replace it with a sound or a compressed copy."
        )


def _check_extent(path: Path, width: int, height: int, pages: int = 1) -> None:
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if pages > 1:
        raise SodlabError(
            f"{path} has {pages} pages or frames. Save each that you need as a file of its own."
        )


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        check_file_size(path)
        yield
    except SodlabError:
        raise
    except Image.DecompressionBombError:
        raise SodlabError(f"{path} has more than {MAX_PIXELS:,} pixels. Scale it down.") from None
    except UnidentifiedImageError:
        raise SodlabError(
            f"{path} is not a readable {FORMAT_NAMES} file. Replace it with a sound copy."
        ) from None
    except MemoryError:
        raise SodlabError(f"{path} does not fit in memory. Scale it down.") from None
    except Exception as error:  # a damaged file makes Pillow's parsers raise almost anything
        reason = getattr(error, "strerror", None) or first_line(error)
        raise SodlabError(
            f"{path} cannot be read ({reason}). Replace it with a sound copy."
        ) from error
