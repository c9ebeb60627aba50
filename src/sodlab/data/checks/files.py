"""Decoding each file of a set once, before any run."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from sodlab.console import Progress
from sodlab.data.checks.cache import CacheTable, active_cache, file_stamp
from sodlab.data.file_pairs import FilePair, PairMetadata
from sodlab.data.findings import Findings, named
from sodlab.data.io.exposure import Exposure, scale_of_set
from sodlab.data.io.fingerprints import picture_fingerprint
from sodlab.data.io.masks.census import MaskCensus, MaskStats
from sodlab.data.io.masks.forms import AmbiguousMaskError
from sodlab.data.io.pairing.mask_groups import union_of
from sodlab.data.io.pictures import read_picture
from sodlab.data.io.pixels import Picture, as_colours
from sodlab.data.io.scales import IN_BYTES, Scale
from sodlab.data.resizing import Size, size_of
from sodlab.data.threads import map_in_threads
from sodlab.data.thumbnails import Thumbnail, thumbnail
from sodlab.errors import SodlabError, describe

UnequalSizes = Literal["error", "skip", "resize"]


class CheckedPairs(NamedTuple):
    """The usable pairs with the `digests` of their content, and what they show together."""

    digests: dict[FilePair, str]
    census: MaskCensus
    image_scale: Scale


def check_pairs(
    pairs: Sequence[FilePair],
    census: MaskCensus,
    unequal_sizes: UnequalSizes,
    findings: Findings,
    erratum: str = "",
    image_white: int | None = None,
) -> CheckedPairs:
    """Look at every file, and settle the one way in which the set is read."""
    usable: list[FilePair] = []
    ambiguous: dict[str, str] = {}
    unequal: list[str] = []
    sideways: list[str] = []
    turned = []
    folder = os.path.commonpath([pair.image_path.parent for pair in pairs]) if pairs else ""
    table = active_cache().table(folder, PairMetadata)

    def inspect(pair: FilePair) -> PairMetadata | _Unsound:
        files = (pair.image_path, *pair.mask_paths)
        key = [*map(str, files), repr(census.reading)]
        try:
            return table.get_or_compute(
                key, file_stamp(*files), lambda: _inspect_pair(pair, census)
            )
        except _UnsoundError as error:
            return error.args[0]

    with Progress(f"Checking {findings.key}", len(pairs)) as progress:
        for pair, found in zip(pairs, map_in_threads(inspect, pairs), strict=True):
            progress.advance()
            for path, stats in zip(pair.mask_paths, found.masks, strict=False):
                census.count(path, stats)
            if isinstance(found, _Unsound):
                findings.faults.extend(found.faults)
                if found.ambiguity:
                    ambiguous[pair.name] = found.ambiguity
                continue
            image_size, mask_size = found.image_size, found.mask_size
            if found.was_turned:
                turned.append(pair.name)
            if image_size != mask_size:
                sizes = f"{pair.name} (image {_text(image_size)}, mask {_text(mask_size)})"
                is_sideways = found.was_turned and image_size == mask_size[::-1]
                # Stretching would hide that such a mask lies across its image.
                (sideways if is_sideways and unequal_sizes != "skip" else unequal).append(sizes)
                if unequal_sizes == "skip":
                    continue
            usable.append(replace(pair, metadata=found))

    settled = _unify_reading(census, active_cache().table(folder, MaskStats), ambiguous)
    if ambiguous:
        first, *others = ambiguous
        also = f" Other unclear masks {named(others)}." if others else ""
        findings.fault(f"{ambiguous[first]}{also}")
    else:
        findings.faults.extend(settled.faults())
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
        _report_unequal(unequal, unequal_sizes, findings, erratum)
    images = {p.name: (p.metadata.image_scale, p.metadata.exposure) for p in usable if p.metadata}
    scale = scale_of_set(images, image_white, findings)
    usable = [replace(pair, mask_reading=settled.reading, image_scale=scale) for pair in usable]
    return CheckedPairs({pair: _digest(pair, settled) for pair in usable}, settled, scale)


def _unify_reading(
    census: MaskCensus, table: CacheTable[MaskStats], ambiguous: dict[str, str]
) -> MaskCensus:
    """Count the masks again until all are read in one way. Most sets are so from the start."""
    while again := census.recount():
        paths = list(census.masks)
        for path, found in zip(
            paths, map_in_threads(partial(_inspect_mask, again, table), paths), strict=True
        ):
            if isinstance(found, str):
                ambiguous[path.name] = found
            else:
                again.count(path, found)
        census = again
    return census


def _inspect_mask(census: MaskCensus, table: CacheTable[MaskStats], path: Path) -> MaskStats | str:
    """Return a mask's facts, or why it cannot be read as its set is."""
    key = [str(path), repr(census.reading)]
    try:
        return table.get_or_compute(key, file_stamp(path), lambda: census.inspect(path)[1])
    except SodlabError as error:
        return str(error)


def _digest(pair: FilePair, census: MaskCensus) -> str:
    """Describe a pair by its bytes, and by their reading where sodlab 0.1 had another."""
    assert pair.metadata
    found, scale = pair.metadata, pair.metadata.unrevised_scale
    digest = found.image_digest + "".join(found.mask_digests)
    if scale is None or scale.completed_by([pair.image_scale]) != pair.image_scale:
        digest += f" image on {pair.image_scale.integers} and {pair.image_scale.floats}"
    for path, alone in zip(pair.mask_paths, found.masks, strict=True):
        stats = census.masks.get(path, alone)
        if stats.clues.is_revised or stats.checksum != alone.checksum:
            digest += f" mask {stats.checksum}"
    return digest


def _report_unequal(
    pairs: list[str], choice: UnequalSizes, findings: Findings, erratum: str
) -> None:
    finding, setting = (
        f"Pairs that differ in size {named(pairs)}.",
        findings.setting("unequal_sizes"),
    )
    if choice == "error":
        findings.fault(f"{finding} Set {setting}skip or {setting}resize. {erratum}".rstrip())
    elif choice == "skip":
        findings.note(f"{finding} They are left out. {erratum}".rstrip())
    else:
        findings.note(f"{finding} Each image is stretched to its mask. {erratum}".rstrip())


class _Unsound(NamedTuple):
    """A pair's `faults`, and the `ambiguity` about a mask, and the facts of the `masks` before it.

    They are text, since a traceback would keep the pixels alive.
    """

    faults: list[str]
    ambiguity: str
    masks: tuple[MaskStats, ...]


class _UnsoundError(Exception):
    """Carries an `_Unsound` past the memory, which keeps only sound pairs."""


def _inspect_pair(pair: FilePair, census: MaskCensus) -> PairMetadata:
    faults, ambiguity, stats = [], "", []

    def read(path: Path) -> np.ndarray:
        levels, found = census.inspect(path)
        stats.append(found)
        return levels

    # Each digest comes first, so that a file which changes meanwhile fails when it is next read.
    try:
        of_image = (picture_fingerprint(pair.image_path), *_inspect_image(pair.image_path))
    except (SodlabError, OSError) as error:
        faults.append(describe(error))
    try:
        mask_digests = tuple(map(picture_fingerprint, pair.mask_paths))
        levels = union_of(pair.mask_paths, read)
    except AmbiguousMaskError as error:
        ambiguity = str(error)
    except (SodlabError, OSError) as error:
        faults.append(describe(error))
    if faults or ambiguity:
        raise _UnsoundError(_Unsound(faults, ambiguity, tuple(stats)))
    return PairMetadata(*of_image, mask_digests, size_of(levels), tuple(stats))


def _inspect_image(path: Path) -> tuple[Size, bool, Thumbnail, Scale, Exposure, Scale | None]:
    picture = read_picture(path)
    own = picture.scale
    image = picture.as_image(own)
    exposure, unrevised = Exposure.of(picture.values), _unrevised_scale(picture, image)
    return size_of(image), picture.was_turned, thumbnail(image), own, exposure, unrevised


def _unrevised_scale(picture: Picture, image: np.ndarray) -> Scale | None:
    """Return the scale on which sodlab 0.1 read a picture; `None` if it differed in more."""
    own, is_deep = picture.scale, picture.values.dtype != np.uint8
    if picture.is_revised or (is_deep and picture.zero_is_white):
        return None
    has_looks = picture.is_see_through or picture.inks is not None
    if has_looks and not np.array_equal(image, as_colours(picture.levels(own))):
        return None
    if picture.values.ndim == 3 and own.integers:
        return Scale(integers=65535)
    return Scale().completed_by([IN_BYTES.completed_by([own])])


def _text(size: Size) -> str:
    return f"{size[1]}×{size[0]}"
