"""Lists that choose part of a set: a name per line, or `image mask` as PoolNet has them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sodlab.data.listing import comparable, stem_of
from sodlab.errors import SodlabError

_GAP = re.compile(r"\s*[,;]\s*|\s+")


def read_split(
    path: Path, images: Sequence[str], masks: Sequence[str]
) -> tuple[dict[str, str | None], list[str]]:
    """Find a list's entries among the listed images and masks.

    Returns:
        Each chosen image with the mask that its line names, if it names one; and the faults.
    """
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise SodlabError(f"The list {path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SodlabError(f"The list {path} is not UTF-8 text. Save it as UTF-8.") from error

    image_finder, mask_finder = _Finder(images), _Finder(masks)
    chosen: dict[str, str | None] = {}
    faults = []
    for number, line in enumerate(lines, start=1):
        entry = line.strip().replace("\\", "/")
        if not entry or entry.startswith("#"):
            continue
        image, mask = _read_entry(entry, image_finder, mask_finder)
        if image is None:
            faults.append(
                f"{path}, line {number}: '{line.strip()}' names neither one image of the set nor "
                "an image and its mask. Mend or remove the line."
            )
        elif image in chosen:
            faults.append(f"{path}, line {number}: {image} is listed twice. Remove one line.")
        else:
            chosen[image] = mask
    return chosen, faults


class _Finder:
    """Finds the one file that an entry means, with or without extension and leading folders."""

    def __init__(self, files: Sequence[str]) -> None:
        self._files: dict[str, set[str]] = defaultdict(set)
        self._bare: dict[str, set[str]] = defaultdict(set)
        for file in files:
            for name in (comparable(file), comparable(stem_of(file))):
                self._files[name].add(file)
                self._bare[name.rpartition("/")[2]].add(file)

    def find(self, entry: str) -> str | None:
        parts = comparable(entry.strip("\"'")).split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        found = next((self._files[tail] for tail in tails if tail in self._files), set())
        if not found and len(parts) == 1:
            found = self._bare.get(parts[0], set())
        return next(iter(found)) if len(found) == 1 else None


def _read_entry(entry: str, images: _Finder, masks: _Finder) -> tuple[str | None, str | None]:
    if "/" not in entry and (image := images.find(entry)):
        return image, None
    # Names may hold spaces, so every gap is tried as the one between image and mask.
    starts_with_image = False
    for gap in _GAP.finditer(entry):
        if image := images.find(entry[: gap.start()]):
            starts_with_image = True
            if mask := masks.find(entry[gap.end() :]):
                return image, mask
    return None if starts_with_image else images.find(entry), None
