"""Writing PNG files signed with their model and source, so that none overwrites another's."""

import hashlib
import io
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from sodlab.atomic import write_atomically
from sodlab.data.io.pictures import open_header
from sodlab.data.thumbnails import pixels_digest
from sodlab.errors import SodlabError
from sodlab.seals import add_seal, is_sealed

_SOFTWARE = "sodlab"
_KEY_PREFIX = "sodlab:"
# Also for `evaluate --save-maps`, since the signature says whose place a picture may take.
_COMMAND = "predict"
_DIGEST_LENGTH = 16
# PNG counts dots per metre in 32 bits.
_MOST_DPI = 10**8


@dataclass(frozen=True)
class Signature:
    """What made a picture. It holds no path, since pictures get shared.

    Attributes:
        model: A predictor's `identity`.
        kind: What is shown, such as `map` or `mask at 0.5`.
        source_pixels: A digest that identifies the photograph after it is moved.
        source_place: A digest that identifies it after it is edited.
    """

    model: str
    kind: str
    source_pixels: str
    source_place: str

    @classmethod
    def of(cls, model: str, kind: str, image: np.ndarray, place: str) -> "Signature":
        """Sign a picture of an (H, W, 3) uint8 image, which `place` tells from its namesakes."""
        digests = pixels_digest(image).hex(), hashlib.sha256(os.fsencode(place)).hexdigest()
        return cls(model, kind, *(digest[:_DIGEST_LENGTH] for digest in digests))

    @property
    def method(self) -> str:
        """The model and the kind in words, as in `mr (mask at 0.5)`."""
        # Long enough for the kind's end, which tells post-processings apart.
        return f"{self.model[:_DIGEST_LENGTH]} ({self.kind:.140})"


class PictureInTheWayError(SodlabError):
    """A file must not be replaced. The message says what it is, as in `made by mr (map)`."""


def write_picture(
    path: Path, pixels: np.ndarray, signature: Signature, metadata: Mapping[str, Any] | None = None
) -> None:
    """Save grey, RGB or RGBA uint8 pixels as a signed and sealed PNG.

    Args:
        path: Where to.
        pixels: What to save.
        signature: What made it.
        metadata: As in Pillow's `info`: `dpi`, `icc_profile`, `gamma`, `chromaticity` and `srgb`.
            Other keys are passed over.

    Raises:
        PictureInTheWayError: Another file than an unedited version of this picture is there.
    """
    refuse_other_signature(path, signature)
    if os.path.lexists(path) and not is_sealed(path, _COMMAND):
        if not is_own_picture(path):
            raise PictureInTheWayError("not written by sodlab")
        # Editors keep text chunks, and older versions did not seal. Such a picture gives way only
        # if nothing is lost with it.
        if not _has_pixels(path, pixels):
            raise PictureInTheWayError(
                "edited after sodlab wrote it"
                if read_signature(path)
                else "written by an older sodlab, with other content"
            )
    text = PngInfo()
    text.add_text("Software", _SOFTWARE)
    for name, value in asdict(signature).items():
        text.add_text(_KEY_PREFIX + name, value)
    options = _png_options(metadata or {}, text)
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, format="PNG", pnginfo=text, **options)
    write_atomically(path, add_seal(content.getvalue(), path.suffix, _COMMAND))


def refuse_other_signature(path: Path, new: Signature) -> None:
    """Raise `PictureInTheWayError` if a file is signed with another model, kind or source."""
    if not (old := read_signature(path)):
        return
    if (old.model, old.kind) != (new.model, new.kind):
        raise PictureInTheWayError(f"made by {old.method}")
    if old.source_pixels != new.source_pixels and old.source_place != new.source_place:
        raise PictureInTheWayError("made from another image of the same name")


def read_signature(path: Path) -> Signature | None:
    """Return what made a picture; `None` if it is missing, unreadable or unsigned."""
    text = _text_of(path)
    values = [text.get(_KEY_PREFIX + field.name, "") for field in fields(Signature)]
    return Signature(*values) if all(values) else None


def is_own_picture(path: Path) -> bool:
    """Say whether sodlab wrote a file, which therefore is nobody's photograph or mask."""
    return _text_of(path).get("Software") == _SOFTWARE


def _png_options(metadata: Mapping[str, Any], chunks: PngInfo) -> dict[str, Any]:
    """Return the options that make Pillow write the metadata, and add the chunks it lacks."""
    for name, kind in (("gamma", b"gAMA"), ("chromaticity", b"cHRM")):
        if name in metadata:
            numbers = np.rint(np.ravel(metadata[name]) * 100_000)
            chunks.add(kind, numbers.astype(">u4").tobytes())
    if "srgb" in metadata:
        chunks.add(b"sRGB", bytes([metadata["srgb"]]))
    dpi = tuple(map(float, metadata.get("dpi") or ()))
    # Files that state no resolution often say 0 or 1.
    is_stated = len(dpi) == 2 and all(1 < dots < _MOST_DPI for dots in dpi)
    return {"dpi": dpi if is_stated else None, "icc_profile": metadata.get("icc_profile")}


def _text_of(path: Path) -> dict[object, str]:
    try:
        with open_header(path) as picture:
            return {key: value for key, value in picture.info.items() if isinstance(value, str)}
    except SodlabError:
        return {}


def _has_pixels(path: Path, pixels: np.ndarray) -> bool:
    """Say whether a file has these pixels, but for the rounding of another batch or device."""
    try:
        with open_header(path) as picture:
            stored = np.asarray(picture, dtype=np.int16)
    except SodlabError:
        return False
    return stored.shape == pixels.shape and bool(np.abs(stored - pixels).max() <= 1)
