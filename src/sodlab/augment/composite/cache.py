"""The composites' disk cache: each image's object and background, and their matches."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sodlab.atomic import given_folder, open_atomically, remove_partial_files
from sodlab.augment.composite.base import TrainingSplit
from sodlab.augment.composite.descriptor import (
    LENGTH,
    bin_map,
    describe,
    describe_object,
    texture_codes,
)
from sodlab.augment.composite.inpainting import Hole, Inpainter, Scene
from sodlab.augment.composite.matching import match
from sodlab.augment.composite.methods import Method
from sodlab.augment.composite.sizing import Cutout
from sodlab.console import Progress, log, warn
from sodlab.data.batches import aligned_pair
from sodlab.data.boxes import bounding_box, foreground_of
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.masks.forms import white_where
from sodlab.data.reducing import (
    checked_size,
    reduced_image,
    shrunk,
    working_copy,
    working_copy_size,
)
from sodlab.data.resizing import Size, resize_input, size_of
from sodlab.data.sets import Sample
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError
from sodlab.waiting import wait_for_lock

# Part of each folder's name. Raise it when the files change, or what a step computes.
_FORMAT = 1
_SHORTEST_BOX_SIDE = 4
_FEWEST_OBJECT_PIXELS = 16  # a few specks can have a large box, and vanish when it is scaled
_MASKS_PER_ESTIMATE = 100
_INDEX = "matches.safetensors"


class _Flaw(IntEnum):
    """Why an image gives no composite."""

    NONE = 0
    AN_EMPTY_MASK = 1
    A_TINY_OBJECT = 2
    NO_BACKGROUND = 3


class _Object(NamedTuple):
    """An image's object, with its descriptor, and the scene that it is to be painted out of."""

    cutout: Cutout
    descriptor: np.ndarray
    scene: Scene


@dataclass(frozen=True)
class Cache:
    """The objects and backgrounds of a training split, by their image's position in it.

    Attributes:
        folder: Where they lie.
        sources: (N,) rising positions of the images that have both.
        matches: (N, up to 8) positions of each one's backgrounds, the best first.
    """

    folder: Path
    sources: np.ndarray
    matches: np.ndarray

    @classmethod
    def prepare(cls, split: TrainingSplit, method: Method, inpainter: Inpainter) -> "Cache":
        """Open the cache, after building what it lacks. Other processes wait for the first."""
        folder = cache_folder(split, method, inpainter)
        if not (folder / _INDEX).exists():
            with given_folder(split.cache_root), _lock(folder):
                if not (folder / _INDEX).exists():
                    _build(split, method, inpainter, folder)

        flaws, matches = _read(folder, _INDEX, "flaws", "matches")
        if skipped := Counter(map(_Flaw, flaws[flaws != _Flaw.NONE].tolist())):
            counts = ", ".join(
                f"{count} with {flaw.name.lower().replace('_', ' ')}"
                for flaw, count in sorted(skipped.items())
            )
            say = log if len(matches) else warn
            say(f"{skipped.total()} of {len(flaws)} images give no composite: {counts}.")
        return cls(folder, np.flatnonzero(flaws == _Flaw.NONE), matches)

    def cutout(self, position: int) -> Cutout:
        """Return an image's object."""
        return Cutout(*_read(self.folder, _entry(position), "image", "mask"))

    def background(self, position: int, *, with_codes: bool = True) -> list[np.ndarray]:
        """Return an image's (H, W, 3) uint8 background and that one's (H, W) texture codes."""
        return _read(self.folder, _entry(position), "background", *["codes"] * with_codes)

    def background_size(self, position: int) -> Size:
        """Return the size of an image's background, which is not read."""
        with _opened(self.folder, _entry(position)) as arrays:
            height, width, _ = arrays.get_slice("background").get_shape()
        return height, width

    def boxes(self, key: object, compute: Callable[[], np.ndarray]) -> np.ndarray | None:
        """Return the (N, 4) boxes that are kept under a key; `None` if they cannot be kept."""
        name = f"boxes-{fingerprint_of(key)[:16]}.safetensors"
        if not (file := self.folder / name).exists() and os.access(self.folder, os.W_OK):
            with suppress(OSError, SodlabError), given_folder(self.folder), _lock(self.folder):
                if not file.exists():
                    _write(file, {"boxes": compute()})
        return _read(self.folder, name, "boxes")[0] if file.exists() else None


def cache_folder(split: TrainingSplit, method: Method, inpainter: Inpainter) -> Path:
    """Return the folder of the cache that `Cache.prepare` opens with these arguments."""
    key = [
        *(split.fingerprint, [sample.name for sample in split.samples], inpainter.fingerprint()),
        *(method.aim.__qualname__, method.hole_margin, method.merge_margin, method.feather),
        *([side] if (side := split.load.working_side) else []),
    ]
    return split.cache_root / f"composites-v{_FORMAT}-{fingerprint_of(key)[:16]}"


def bytes_to_build(split: TrainingSplit, folder: Path) -> int:
    """Estimate what a cache has yet to write, from the masks of some of its samples."""
    if (folder / _INDEX).exists():
        return 0
    samples, sizes = split.samples, []
    for sample in samples[:: max(len(samples) // _MASKS_PER_ESTIMATE, 1)]:
        box = bounding_box(mask := sample.mask())
        pixels = math.prod(working_copy_size(sample, split.load.working_side) or mask.shape)
        # A background with its texture codes, and an object with its mask: four bytes a pixel each.
        sizes.append(4 * (pixels + min(box.height * box.width, pixels)) if box else 0)
    written = sum(file.stat().st_size for file in folder.glob("*/*.safetensors"))
    return max(round(len(samples) * (np.mean(sizes) + 2 * 8 * LENGTH)) - written, 0)


def _build(split: TrainingSplit, method: Method, inpainter: Inpainter, folder: Path) -> None:
    samples, side = split.samples, split.load.working_side

    def write_entries(positions: list[int]) -> int:
        entries = _entries([samples[position] for position in positions], method, inpainter, side)
        for position, arrays in zip(positions, entries, strict=True):
            _write(folder / _entry(position), arrays)
        return len(positions)

    remove_partial_files(folder)
    log(f"Preparing the composites of {len(samples)} images in {folder}.")
    missing = {
        at: sample for at, sample in enumerate(samples) if not (folder / _entry(at)).exists()
    }
    with inpainter.loaded(split.choose_device), Progress("Inpainting", len(missing)) as progress:
        for count in map_in_threads(write_entries, _batches(missing, inpainter, side)):
            progress.advance(count)

    flaws, descriptors, usable = [], np.empty((2, len(samples), LENGTH)), 0
    for position in range(len(samples)):
        flaw, pair = _read(folder, _entry(position), "flaw", "descriptors")
        flaws.append(flaw.item())
        if flaws[-1] == _Flaw.NONE:
            descriptors[:, usable] = pair
            usable += 1

    sources, blocks = np.flatnonzero(np.equal(flaws, _Flaw.NONE)), []
    with Progress("Matching", usable) as progress:
        for block in match(descriptors[0, :usable], descriptors[1, :usable], method.aim):
            blocks.append(sources[block])
            progress.advance(len(block))
    matches = np.concatenate(blocks) if blocks else np.empty((0, 1), int)
    _write(folder / _INDEX, {"flaws": np.array(flaws), "matches": matches})


def _batches(
    samples: Mapping[int, Sample], inpainter: Inpainter, side: int | None
) -> Iterator[list[int]]:
    """Group the samples' positions by size, as many at a time as the inpainter takes."""
    waiting: dict[Size, list[int]] = defaultdict(list)
    for position, sample in samples.items():
        size = working_copy_size(sample, side) or checked_size(sample) or size_of(sample.mask())
        waiting[size].append(position)
        if len(waiting[size]) == inpainter.batch_size(size):
            yield waiting.pop(size)
    yield from waiting.values()


def _entries(
    samples: Sequence[Sample], method: Method, inpainter: Inpainter, side: int | None
) -> Iterator[dict[str, np.ndarray]]:
    """Yield what the cache keeps of each sample of a batch."""
    objects = [_cut_out(sample, method, side) for sample in samples]
    scenes = [found.scene for found in objects if isinstance(found, _Object)]
    backgrounds = iter(inpainter.backgrounds(scenes) if scenes else [])
    for sample, found in zip(samples, objects, strict=True):
        if isinstance(found, _Flaw):
            yield {"flaw": np.array([found]), "descriptors": np.zeros((2, LENGTH))}
            continue
        background, size = next(backgrounds), working_copy_size(sample, side)
        if size and (given := size_of(background)) != size:  # it was made elsewhere
            background = reduced_image(background, shrunk(given, min(size) / min(given)))
        codes = texture_codes(background)
        yield {
            "flaw": np.array([_Flaw.NONE]),
            "descriptors": np.stack([found.descriptor, describe(bin_map(background, codes))]),
            "background": background,
            "codes": codes,
            "image": found.cutout.image,
            "mask": found.cutout.mask,
        }


def _cut_out(sample: Sample, method: Method, side: int | None) -> _Object | _Flaw:
    original, size = aligned_pair(sample), working_copy_size(sample, side)
    image, mask = working_copy(*original, size) if size else original
    box, foreground = bounding_box(mask), foreground_of(mask)
    if box is None:
        return _Flaw.AN_EMPTY_MASK
    if min(box.height, box.width) < _SHORTEST_BOX_SIDE or foreground.sum() < _FEWEST_OBJECT_PIXELS:
        return _Flaw.A_TINY_OBJECT
    # What is too thin to stay foreground in a working copy would still show in its background.
    covered = (
        resize_input(white_where(foreground_of(original[1])), size) > 0 if size else foreground
    )
    hole = Hole.around(covered, method.hole_margin, method.merge_margin, method.feather)
    if hole.mask.all():
        return _Flaw.NO_BACKGROUND

    cutout = _sharp_cutout(*original, size) if size else Cutout(image[box.window], mask[box.window])
    return _Object(cutout, describe_object(image, foreground, box), Scene(sample.name, image, hole))


def _sharp_cutout(image: np.ndarray, mask: np.ndarray, frame: Size) -> Cutout:
    """Cut the object from a large photograph, with enough pixels to fill a working copy."""
    box = bounding_box(mask)
    assert box
    size = shrunk(box[2:], math.sqrt(math.prod(frame) / (box.height * box.width)))
    return Cutout(*working_copy(image[box.window], mask[box.window], size))


def _lock(folder: Path) -> AbstractContextManager[object]:
    try:
        return wait_for_lock(folder / ".lock", f"preparing the composites in {folder}")
    except OSError as error:
        raise SodlabError(
            f"The composites cannot be kept in {folder}: {error.strerror}. "
            "Set cache_root to a folder that you may write to."
        ) from error


def _entry(position: int) -> str:
    return f"{position // 1000:03d}/{position:06d}.safetensors"


def _write(path: Path, arrays: dict[str, np.ndarray]) -> None:
    # Not compressed: inflating would take longer than all the rest of a composite.
    with open_atomically(path) as file:
        file.write(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))


def _read(folder: Path, file: str, *names: str) -> list[np.ndarray]:
    with _opened(folder, file) as arrays:
        return [arrays.get_tensor(name) for name in names]


@contextmanager
def _opened(folder: Path, file: str) -> Iterator[Any]:
    try:
        with safe_open(folder / file, "numpy") as arrays:
            yield arrays
    except (OSError, SafetensorError) as error:
        raise SodlabError(
            f"{folder / file} cannot be read ({error}). If it is missing or damaged, delete "
            f"{folder}: the same command builds it anew."
        ) from error
