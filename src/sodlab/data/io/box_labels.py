"""Reading box labels: one CSV file, or a folder of PASCAL VOC's XML files."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from sodlab.data.boxes import Box
from sodlab.data.io.listing import casefolded, list_pictures, stem_of
from sodlab.data.io.pictures import EXTENSIONS
from sodlab.data.io.spreadsheets import read_rows
from sodlab.data.resizing import Size
from sodlab.errors import SodlabError, first_line

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_SIDES = ("height", "width")
_MOST_BYTES = 100_000_000


@dataclass
class BoxLabel:
    """An image's `boxes` by annotator, and the `size` that they were drawn at, if stated."""

    boxes: dict[str, list[Box]] = field(default_factory=dict)
    size: Size | None = None


def read_box_labels(path: Path) -> dict[str, BoxLabel]:
    """Return the labels by their image's relative path, without its extension."""
    if not path.exists():
        raise SodlabError(f"There is no file or folder {path}. Check where the boxes lie.")
    if not path.is_dir():
        if path.suffix.lower() == ".xml":
            raise SodlabError(f"{path} is one XML file. Name the folder with a file per image.")
        return _read_csv(path)
    files = list_pictures(path, extensions=(".xml",))
    return {stem_of(file): _read_voc(path / file) for file in files}


def _read_csv(path: Path) -> dict[str, BoxLabel]:
    labels: dict[str, BoxLabel] = {}
    rows = read_rows(
        path,
        ("image", *_EDGES),
        ("annotator", *_SIDES),
        synonyms={"image": "filename", "height": "image_height", "width": "image_width"},
        most_bytes=_MOST_BYTES,
    )
    is_signed = any(row["annotator"] for _, row in rows)
    states_sizes = not all(_has_sides_of_box(row) for _, row in rows if row["xmin"])
    for line, row in rows:
        name, edges = row["image"].replace("\\", "/"), [row[edge] for edge in _EDGES]
        place = f"Line {line} of {path}"
        if not (name or any(edges)):
            continue
        if not name or (is_signed and not row["annotator"]):
            # As one more annotator, a blank would move the majority.
            raise SodlabError(f"{place} names no {'annotator' if name else 'image'}. Fill it in.")
        name = stem_of(name) if name.lower().endswith(EXTENSIONS) else name
        label = labels.setdefault(name, BoxLabel())
        if states_sizes and (size := _size([row[side] for side in _SIDES], place)):
            if label.size not in (None, size):
                raise SodlabError(f"{place} gives {name:.200} a second size. Keep the true one.")
            label.size = size
        own = label.boxes.setdefault(casefolded(row["annotator"]), [])
        if any(edges):
            own.append(_box(edges, place, first_pixel=0))
    return labels


def _has_sides_of_box(row: Mapping[str, str]) -> bool:
    """Say whether a row's width and height are those of its box, rather than of its image."""
    try:
        left, top, right, bottom, height, width = (float(row[key]) for key in _EDGES + _SIDES)
    except ValueError:
        return False
    return abs(right - left - width) <= 1 and abs(bottom - top - height) <= 1


def _read_voc(path: Path) -> BoxLabel:
    if not path.is_file() or path.stat().st_size > _MOST_BYTES:
        raise SodlabError(f"{path} is no file of at most {_MOST_BYTES:,} bytes. Check it.")
    try:
        root = ElementTree.fromstring(path.read_bytes())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise SodlabError(f"{path} cannot be read ({first_line(error)}). Mend it.") from error
    if root.tag != "annotation":
        raise SodlabError(f"{path} is not in PASCAL VOC's format. Move it out of the folder.")
    objects = (
        [found.findtext(f"bndbox/{edge}", "") for edge in _EDGES]
        for found in root.findall("object")
    )
    boxes = [_box(edges, f"An object of {path}", first_pixel=1) for edges in objects]
    sides = [root.findtext(f"size/{side}", "") for side in _SIDES]
    return BoxLabel({"": boxes}, _size(sides, str(path)))


def _size(sides: Sequence[str], place: str) -> Size | None:
    """Read `_SIDES`. Tools that do not know them leave them blank, or write 0."""
    try:
        height, width = (int(float(side or 0)) for side in sides)
    except (ValueError, OverflowError):
        found = " and ".join(sides[::-1])
        raise SodlabError(f"{place} has the width and height {found:.80}. Give pixels.") from None
    return (height, width) if height and width else None


def _box(edges: Sequence[str], place: str, first_pixel: int) -> Box:
    """Read `_EDGES`. With pixels counted from 1, the last one is xmax; from 0, it is xmax - 1."""
    found = f"{place} has the box {', '.join(edges):.80}"
    try:
        numbers = [float(edge) for edge in edges]
    except ValueError:
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)):
        raise SodlabError(f"{found}. Give four numbers: {', '.join(_EDGES)}.")
    if max(numbers) <= 1:
        raise SodlabError(f"{found}, which looks like shares of the image. Give pixels.")
    left, top, right, bottom = map(round, numbers)
    left, top = left - first_pixel, top - first_pixel
    if right <= left or bottom <= top:
        raise SodlabError(f"{found}, which is empty. Give its corners, not its width and height.")
    return Box(top, left, bottom - top, right - left)
