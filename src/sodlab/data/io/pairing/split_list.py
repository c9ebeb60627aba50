"""Lists that choose part of a set: a name per line, or `image mask` as PoolNet has them.

Neither `csv` nor `shlex` can divide the columns: names hold unquoted spaces, apostrophes and
backslashes, so only the set's files tell where a column ends.
"""

import re
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from sodlab.data.findings import Findings, named
from sodlab.data.io.listing import casefolded, stem_of
from sodlab.data.io.pictures import EXTENSIONS
from sodlab.errors import SodlabError

MAX_LIST_BYTES = 100_000_000

_LONGEST_LINE = 2000
_GAP = re.compile(r"[\s,;|]+")
_AFTER_FILE = "|".join(f"(?<={re.escape(extension)})" for extension in EXTENSIONS)
# The lookahead spares most characters the look back.
_GAP_AFTER_FILE = re.compile(rf"""(?=\W)(?:{_AFTER_FILE})["']*{_GAP.pattern}""", re.IGNORECASE)
_PADDING = " \t\N{NO-BREAK SPACE},;\"'"
_TITLE = r"((image|img|mask|gt|label|file|name|id|path)s?[_ ]?)+"
_HEADER = re.compile(rf"{_TITLE}(\W+{_TITLE}([,;\t].*)?)?", re.IGNORECASE)
_MASK_FIRST = re.compile(r"(mask|gt|label)[\w ]*\W+(image|img)", re.IGNORECASE)


def read_split(
    path: Path, images: Sequence[str], masks: Sequence[str], findings: Findings
) -> dict[str, list[str]]:
    """Return each listed image, with the masks that its lines name."""
    image_finder, mask_finder = _Finder(images), _Finder(masks)
    chosen: dict[str, list[str]] = {}
    unknown, repeated, crossed = [], [], []
    entries = _entries(path)
    first = entries[0][1] if entries else ""
    header = first if len(first) <= _LONGEST_LINE and _HEADER.fullmatch(first) else ""
    order = -1 if _MASK_FIRST.match(header) else 1
    finders = (image_finder, mask_finder)[::order]
    for position, (number, entry) in enumerate(entries):
        image, mask = _read_entry(entry.replace("\\", "/"), *finders)[::order]
        place = f"line {number} {entry[:200]!r}"
        if image is None:
            if position > 0 or not header:
                unknown.append(place)
        elif image in chosen and (not mask or not chosen[image] or mask in chosen[image]):
            repeated.append(place)
        else:
            chosen.setdefault(image, []).extend([mask] if mask else [])
            if mask and image_finder.find(stem_of(mask)) not in (None, image):
                crossed.append(place)

    if unknown:
        findings.fault(
            f"Lines of {path} that name neither one image of the set nor an image followed by its "
            f"mask {named(unknown)}. Mend those lines. If masks come first, start the list with "
            "the line `mask,image`."
        )
    if repeated:
        findings.fault(f"Lines of {path} that repeat an image {named(repeated)}. List it once.")
    if crossed:
        findings.note(
            f"Lines of {path} whose mask has the name of another image {named(crossed)}. "
            "They are paired as listed; check that the columns have not slipped."
        )
    return chosen


def _entries(path: Path) -> list[tuple[int, str]]:
    """Return the numbered lines that are neither blank nor comments."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise SodlabError(f"The list {path} is not a regular file. Check the path.")
        if path.stat().st_size > MAX_LIST_BYTES:
            raise SodlabError(f"The list {path} has more than {MAX_LIST_BYTES:,} bytes. Check it.")
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise SodlabError(f"The list {path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SodlabError(f"The list {path} is not UTF-8 text. Save it as UTF-8.") from error
    entries = enumerate((line.strip(_PADDING) for line in lines), start=1)
    return [(number, entry) for number, entry in entries if entry and not entry.startswith("#")]


class _Finder:
    """Finds the one file that a field means, with or without extension and leading folders."""

    def __init__(self, files: Sequence[str]) -> None:
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._bare: dict[str, list[str]] = defaultdict(list)
        for file in files:
            for name in (casefolded(file), casefolded(stem_of(file))):
                self._whole[name].append(file)
                self._bare[name.rpartition("/")[2]].append(file)

    def find(self, field: str) -> str | None:
        parts = casefolded(field.strip(_PADDING)).split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        found = next((self._whole[tail] for tail in tails if tail in self._whole), [])
        if not found and len(parts) == 1:
            found = self._bare.get(parts[0], [])
        return found[0] if len(found) == 1 else None


def _read_entry(entry: str, images: _Finder, masks: _Finder) -> tuple[str | None, str | None]:
    """Return the files of the first two columns. A list that starts with masks swaps the roles."""
    if len(entry) > _LONGEST_LINE:
        return None, None
    fields = _GAP_AFTER_FILE.split(entry)
    if len(fields) > 1:
        # A third column, where PoolNet's lists have an edge map, is passed over.
        mask = masks.find(fields[1]) if len(fields) <= 3 else None
        return (images.find(fields[0]), mask) if mask else (None, None)

    if "/" not in entry and (image := images.find(entry)):
        return image, None
    # Without extensions, and as names may hold spaces, any gap may be the one between the two.
    readings = list(_cuts(entry, images))
    for image, rest in readings:
        if any(masks.find(third) for _, third in _cuts(rest, masks)):
            break  # a third column would pass for the mask, with the second as its folder
        if mask := masks.find(rest):
            return image, mask
    if readings:
        return None, None
    # Lists of names are often made from the masks' folder, and so have the masks' extension.
    stem = stem_of(entry) if entry.lower().endswith(EXTENSIONS) else ""
    return images.find(entry) or images.find(stem), None


def _cuts(text: str, files: _Finder) -> Iterator[tuple[str, str]]:
    """Yield each file that the text can start with, and the text after it."""
    for gap in _GAP.finditer(text):
        if file := files.find(text[: gap.start()]):
            yield file, text[gap.end() :]
