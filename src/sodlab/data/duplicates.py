"""Finding the same photograph twice, even if it was rescaled, recompressed or mirrored.

A 64-bit DCT hash (pHash) proposes candidates. Among the 10⁸ pairs of two benchmarks, unrelated
photographs also come close in 64 bits, so the edges in small thumbnails must agree as well.
"""

from collections.abc import Iterator

import cv2
import numpy as np

_SIDE = 32
_HASHED_SIDE = 8
_MOST_DIFFERING_BITS = 12
_CANDIDATES = 8
_LEAST_CORRELATION = 0.9
# Left out of the comparison, or any two photographs in the same frame would agree.
_MARGIN = 4


def thumbnail(image: np.ndarray) -> np.ndarray:
    """Reduce (H, W, 3) uint8 RGB to 32×32 uint8 grey."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


class Album:
    """The thumbnails of one set, (N, 32, 32) uint8, ready to be searched."""

    def __init__(self, thumbnails: list[np.ndarray]) -> None:
        self._thumbnails = thumbnails
        self._hashes = np.array([_hash(one) for one in thumbnails], np.uint64)
        self._mirrored = np.array([_hash(one[:, ::-1]) for one in thumbnails], np.uint64)

    def copies_in(self, other: "Album") -> Iterator[tuple[int, int]]:
        """Yield the position of each picture that `other` has too, with its position there.

        Within one album, a picture is matched with an earlier one.
        """
        for position, picture in enumerate(self._thumbnails):
            end = position if other is self else None
            views = ((picture, self._hashes), (picture[:, ::-1], self._mirrored))
            for view, hashes in views:
                if (found := other._find(view, hashes[position], end)) is not None:
                    yield position, found
                    break

    def _find(self, picture: np.ndarray, bits: np.uint64, end: int | None) -> int | None:
        distances = np.bitwise_count(self._hashes[:end] ^ bits)
        near = np.flatnonzero(distances <= _MOST_DIFFERING_BITS)
        for candidate in near[np.argsort(distances[near], kind="stable")[:_CANDIDATES]]:
            if _edges(picture) @ _edges(self._thumbnails[candidate]) >= _LEAST_CORRELATION:
                return int(candidate)
        return None


def _hash(picture: np.ndarray) -> int:
    slow = cv2.dct(picture.astype(np.float32))[:_HASHED_SIDE, :_HASHED_SIDE]
    return int.from_bytes(np.packbits(slow > np.median(slow)).tobytes())


def _edges(picture: np.ndarray) -> np.ndarray:
    """Return the detail as a unit vector. A plain picture has none, and so matches nothing."""
    values = picture.astype(np.float32)
    detail = (values - cv2.blur(values, (3, 3)))[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].ravel()
    return detail / max(float(np.linalg.norm(detail)), 1.0)
