"""Decoding each file of a set once, before any run."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from sodlab.console import Progress
from sodlab.data.checks.cache import CacheTable, active_cache, collector_paused
from sodlab.data.checks.revisions import unrevised_scale
from sodlab.data.file_pairs import FilePair, PairMetadata
from sodlab.data.findings import Findings, named
from sodlab.data.io.exposure import Exposure
from sodlab.data.io.fingerprints import picture_fingerprint
from sodlab.data.io.masks.census import MaskCensus, MaskStats
from sodlab.data.io.masks.diagnosis import MaskDiagnosis
from sodlab.data.io.masks.forms import AmbiguousMaskError
from sodlab.data.io.pairing.mask_groups import union_of
from sodlab.data.io.pictures import read_picture
from sodlab.data.io.plain import is_plain_image, is_plain_mask
from sodlab.data.io.scales import Scale
from sodlab.data.io.stamps import file_stamp
from sodlab.data.resizing import Size, size_of
from sodlab.data.threads import map_in_threads
from sodlab.data.thumbnails import Thumbnail, thumbnail
from sodlab.errors import SodlabError, describe

UnequalSizes = Literal["error", "skip", "resize"]

# Threads hide a network disk's delays, but a task for each pair would cost more than its stamp.
_PAIRS_PER_TASK = 256


class ImageMetadata(NamedTuple):
    """What `PairMetadata` has of an image, in the same order."""

    digest: str
    size: Size
    was_turned: bool
    thumbnail: Thumbnail
    scale: Scale
    exposure: Exposure
    unrevised_scale: Scale | None
    is_plain: bool


def check_files(
    pairs: Sequence[FilePair], census: MaskCensus, findings: Findings
) -> tuple[list[FilePair], MaskCensus]:
    """Decode every file. Return the readable pairs with their metadata, and the final census."""
    parents = {str(pair.image_path).rpartition(os.sep)[0] + os.sep for pair in pairs}
    folder, reading = os.path.commonpath([*parents]) if pairs else "", repr(census.reading)

    def key_of(pair: FilePair) -> list[str]:
        return [str(pair.image_path), *map(str, pair.mask_paths), reading]

    def recall(start: int) -> list[PairMetadata | None]:
        chunk = pairs[start : start + _PAIRS_PER_TASK]
        return [table.get(key_of(pair), pair.stamp()) for pair in chunk]

    def inspect(pair: FilePair) -> PairMetadata | _PairError:
        stamp = pair.stamp()
        try:
            return table.get_or_compute(
                key_of(pair), stamp, lambda: _inspect_pair(pair, census, stamp)
            )
        except _PairError as error:
            return error.with_traceback(None)  # which would keep the pixels alive

    with collector_paused():
        table = active_cache().table(folder, PairMetadata)
        chunks = map_in_threads(recall, range(0, len(pairs), _PAIRS_PER_TASK))
        known = [*chain.from_iterable(chunks)]
    unknown = [pair for pair, metadata in zip(pairs, known, strict=True) if not metadata]
    inspected = map_in_threads(inspect, unknown)

    readable, ambiguous = [], {}
    with Progress(f"Checking {findings.key}", len(unknown)) as progress, closing(inspected):
        for pair, metadata in zip(pairs, known, strict=True):
            result = metadata or next(inspected)
            if not metadata:
                progress.advance()
            census.masks.update(zip(pair.mask_paths, result.masks, strict=False))
            if isinstance(result, PairMetadata):
                readable.append(replace(pair, metadata=result))
                continue
            findings.faults.extend(result.faults)
            if result.ambiguity:
                ambiguous[pair.name] = result.ambiguity

    while recount := census.recount():
        inspect_mask = partial(_inspect_mask, recount, active_cache().table(folder, MaskStats))
        paths, census = list(census.masks), recount
        for path, stats in zip(paths, map_in_threads(inspect_mask, paths), strict=True):
            if isinstance(stats, str):
                ambiguous[path.name] = stats
            else:
                census.masks[path] = stats
        readable = [_after_recount(pair, census) for pair in readable]
    if ambiguous:
        first, *others = ambiguous
        also = f" Other unclear masks {named(others)}." if others else ""
        findings.fault(f"{ambiguous[first]}{also}")
    else:
        findings.faults.extend(MaskDiagnosis(census).faults())
    return readable, census


def check_sizes(
    pairs: Sequence[FilePair], policy: UnequalSizes, erratum: str, findings: Findings
) -> list[FilePair]:
    """Report images that are turned or differ from their mask in size. Return the pairs to use."""
    unequal: dict[str, str] = {}
    sideways: dict[str, str] = {}
    for pair in pairs:
        assert pair.metadata
        image, mask = pair.metadata.image_size, pair.metadata.mask_size
        if image != mask:
            # Stretching would hide that such a mask lies across its image.
            is_sideways = pair.metadata.was_turned and image == mask[::-1] and policy != "skip"
            sizes = f"{pair.name} (image {image[1]}×{image[0]}, mask {mask[1]}×{mask[0]})"
            (sideways if is_sideways else unequal)[pair.name] = sizes
    setting = findings.setting("unequal_sizes")
    if sideways:
        findings.fault(
            "Masks that fit their image as it is stored, not as its EXIF tag turns it "
            f"{named([*sideways.values()])}. Turn the masks upright, remove the images' tags, or "
            f"leave the pairs out with {setting}skip."
        )
    elif turned := [pair.name for pair in pairs if pair.metadata and pair.metadata.was_turned]:
        findings.note(
            f"Images turned upright by their EXIF tag {named(turned)}. "
            "Their masks must be upright too."
        )
    if unequal:
        report, outcome = {
            "error": (findings.fault, f"Set {setting}skip or {setting}resize."),
            "skip": (findings.note, "They are left out."),
            "resize": (findings.note, "Each image is stretched to its mask."),
        }[policy]
        report(
            f"Pairs that differ in size {named([*unequal.values()])}. {outcome} {erratum}".strip()
        )
    return [pair for pair in pairs if policy != "skip" or pair.name not in unequal]


@dataclass(eq=False)
class _PairError(Exception):
    """A pair's `faults`, a mask's `ambiguity`, and the `masks` read before it. Never cached."""

    faults: list[str]
    ambiguity: str
    masks: tuple[MaskStats, ...]


def _after_recount(pair: FilePair, census: MaskCensus) -> FilePair:
    """Keep a mask from the plain decoder if its set's reading has given it other levels."""
    assert pair.metadata
    stats = census.masks.get(pair.mask_path)
    if stats and stats.checksum == pair.metadata.masks[0].checksum:
        return pair
    return replace(pair, metadata=pair.metadata._replace(is_mask_plain=False))


def _inspect_mask(census: MaskCensus, table: CacheTable[MaskStats], path: Path) -> MaskStats | str:
    """Return a mask's statistics, or why it cannot be read as its set is."""
    key = [str(path), repr(census.reading)]
    try:
        return table.get_or_compute(key, file_stamp(path), lambda: census.inspect(path)[1])
    except SodlabError as error:
        return str(error)


def _inspect_pair(pair: FilePair, census: MaskCensus, stamp: str | None) -> PairMetadata:
    faults, ambiguity, stats = [], "", []

    def read(path: Path) -> np.ndarray:
        levels, found = census.inspect(path)
        stats.append(found)
        return levels

    # Each digest comes first, so that a file which changes meanwhile fails when it is next read.
    try:
        of_image = inspect_image(pair.image_path)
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
        raise _PairError(faults, ambiguity, tuple(stats))
    has_plain_mask = not pair.further_masks and is_plain_mask(pair.mask_path, levels)
    of_masks = mask_digests, size_of(levels), tuple(stats), has_plain_mask
    return PairMetadata(*of_image, *of_masks, stamp)


def inspect_image(path: Path) -> ImageMetadata:
    """Decode an image without regard to its set."""
    digest, picture = picture_fingerprint(path), read_picture(path)
    own = picture.scale
    image = picture.as_image(own)
    exposure, unrevised = Exposure.of(picture.values), unrevised_scale(picture, image)
    size, was_turned = size_of(image), picture.was_turned
    plain = not was_turned and is_plain_image(path, image)
    return ImageMetadata(
        digest, size, was_turned, thumbnail(image), own, exposure, unrevised, plain
    )
