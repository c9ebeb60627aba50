"""Telling from a set's masks how near things look in its depth maps.

Salient objects are mostly nearer than their background, and copies of one set differ in polarity.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from sodlab.data.checks.cache import active_cache
from sodlab.data.file_pairs import FilePair
from sodlab.data.io.stamps import file_stamp
from sodlab.data.layers.base import Layer
from sodlab.data.resizing import resize_map, size_of
from sodlab.data.sets import Sample
from sodlab.errors import SodlabError
from sodlab.metrics.conventions import FOREGROUND_ABOVE

Polarity = Literal["bright", "dark"]

_MOST_SAMPLES = 200
_FEWEST_SAMPLES = 5
_CLEAR_SHARE = 0.8


class Evidence(NamedTuple):
    """In how many depth maps the objects are `brighter` than their background, and `darker`."""

    brighter: int
    darker: int

    @property
    def polarity(self) -> Polarity | None:
        """How near things look, if nearly all maps agree."""
        if sum(self) < _FEWEST_SAMPLES or max(self) < _CLEAR_SHARE * sum(self):
            return None
        return "bright" if self.brighter > self.darker else "dark"

    def __str__(self) -> str:
        return f"the objects are brighter in {self.brighter} maps, and darker in {self.darker}"


def gather_evidence(
    bright: Layer, files: Mapping[str, Path], samples: Sequence[Sample]
) -> Evidence:
    """Compare objects and background in evenly spaced samples, as a layer reads their `files`."""
    table = active_cache().table(f"polarity of {bright.folder}", int)
    pairs = [sample for sample in samples if isinstance(sample, FilePair) and sample.name in files]
    signs = []
    for pair in pairs[:: len(pairs) // _MOST_SAMPLES + 1]:
        path = files[pair.name]

        def compare(pair: FilePair = pair, path: Path = path) -> int:
            mask = pair.mask()
            depth = bright.checked(bright.read(path, size_of(mask)), path)[..., 0]
            inside = resize_map(mask, size_of(depth)) > FOREGROUND_ABOVE
            if inside.all() or not inside.any():
                return 0
            difference = float(depth[inside].mean() - depth[~inside].mean())
            return (difference > 0) - (difference < 0)

        with suppress(SodlabError, OSError, EOFError, ValueError):  # which the file's check reports
            key, stamp = [str(path), repr(pair.mask_reading)], file_stamp(path, *pair.mask_paths)
            signs.append(table.get_or_compute(key, stamp, compare))
    return Evidence(signs.count(1), signs.count(-1))
