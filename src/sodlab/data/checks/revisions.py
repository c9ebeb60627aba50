"""The fingerprint of a set of files, which is sodlab 0.1's unless the set is now read differently.

Version 0.1 hashed the files' bytes alone. A file that now gives other pixels is *revised*, and its
reading is hashed too, so that old and new runs are not pooled. Images are judged here. A mask's
decoder calls `Mask.mark_revised`, since only the branch that it took knows.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from sodlab.data.file_pairs import FilePair
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.masks.census import MaskCensus
from sodlab.data.io.pixels import Picture, as_colours
from sodlab.data.io.scales import IN_BYTES, Scale


def set_fingerprint(pairs: Sequence[FilePair], census: MaskCensus) -> str:
    """Return the digest of checked pairs' names and bytes, and of the way they are read."""
    digests = [(pair.name, _digest(pair, census)) for pair in pairs]
    content: list[object] = [census.reading.encoding, digests]
    if census.reading.foreground not in (None, "light"):  # which only confirms the usual reading
        content.append(repr(census.reading.foreground))
    return fingerprint_of(content)


def unrevised_scale(picture: Picture, image: np.ndarray) -> Scale | None:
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


@cache
def _is_part_of(scale: Scale, whole: Scale) -> bool:
    return scale.completed_by([whole]) == whole


def _digest(pair: FilePair, census: MaskCensus) -> str:
    assert pair.metadata
    metadata, scale = pair.metadata, pair.metadata.unrevised_scale
    digest = metadata.image_digest + "".join(metadata.mask_digests)
    if scale is None or not _is_part_of(scale, pair.image_scale):
        digest += f" image on {pair.image_scale.integers} and {pair.image_scale.floats}"
    for path, alone in zip(pair.mask_paths, metadata.masks, strict=True):
        stats = census.masks.get(path, alone)
        if stats.clues.is_revised or stats.checksum != alone.checksum:
            digest += f" mask {stats.checksum}"
    return digest
