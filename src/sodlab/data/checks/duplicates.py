"""Finding the same photograph twice, even if it was rescaled, recompressed, mirrored or turned.

A 64-bit DCT hash (pHash) proposes candidates. Among the 10⁸ pairs of two benchmarks, unrelated
photographs also come close in 64 bits, so the edges in small thumbnails must agree as well.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from sodlab.data.thumbnails import SIDE, Thumbnail

_HASHED_SIDE = 8
_MOST_DIFFERING_BITS = 12
_CANDIDATES = 8
_LEAST_CORRELATION = 0.9
# Left out of the comparison, or any two photographs in the same frame would agree.
_MARGIN = 4


class DuplicateIndex:
    """The thumbnails of one set, ready to be searched.

    Args:
        thumbnails: One per picture.
        clips: Each picture's clip, if they are frames. Those of one clip stand together.
    """

    def __init__(self, thumbnails: Sequence[Thumbnail], clips: Sequence[int] | None = None) -> None:
        self._thumbnails, self._clips = thumbnails, clips or range(len(thumbnails))
        self._first_with = {entry.digest: at for at, entry in reversed([*enumerate(thumbnails)])}
        self._hashed = np.flatnonzero([bool(entry.grey) for entry in thumbnails])
        self._hashes = _hashes(_levels(b"".join(entry.grey for entry in thumbnails)))

    def copies_in(self, other: "DuplicateIndex") -> Iterator[tuple[int, int]]:
        """Yield the position of each picture that `other` has too, with its position there.

        Within one index, a picture is matched with an earlier one, outside its own clip.
        """
        starts: dict[int, int] = {}
        for position, picture in enumerate(self._thumbnails):
            start = starts.setdefault(self._clips[position], position)
            end = start if other is self else len(other._thumbnails)
            if (found := other._find(picture, end)) is not None:
                yield position, found

    def _find(self, picture: Thumbnail, end: int) -> int | None:
        if (same := self._first_with.get(picture.digest, end)) < end:
            return same
        if not picture.grey:
            return None
        (upright,) = _levels(picture.grey)
        views = np.stack([np.rot90(side, n) for side in (upright, upright.T) for n in range(4)])
        hashes = self._hashes[: np.searchsorted(self._hashed, end)]
        for view, bits in zip(views, _hashes(views), strict=True):
            distances = np.bitwise_count(hashes ^ bits)
            near = np.flatnonzero(distances <= _MOST_DIFFERING_BITS)
            for at in self._hashed[near[np.argsort(distances[near], kind="stable")[:_CANDIDATES]]]:
                (candidate,) = _levels(self._thumbnails[at].grey)
                if _edges(view) @ _edges(candidate) >= _LEAST_CORRELATION:
                    return int(at)
        return None


def _levels(grey: bytes) -> np.ndarray:
    return np.frombuffer(grey, np.uint8).reshape(-1, SIDE, SIDE).astype(np.float32)


def _hashes(pictures: np.ndarray) -> np.ndarray:
    """Return a uint64 for each of (N, 32, 32) pictures."""
    cosines = cv2.dct(np.eye(SIDE, dtype=np.float32), flags=cv2.DCT_ROWS)[:, :_HASHED_SIDE]
    slow = (cosines.T @ pictures @ cosines).reshape(-1, _HASHED_SIDE**2)
    return np.packbits(slow > np.median(slow, axis=1, keepdims=True)).view(np.uint64)


def _edges(picture: np.ndarray) -> np.ndarray:
    """Return the detail as a unit vector. A plain picture has none, and so is like no other."""
    detail = (picture - cv2.blur(picture, (3, 3)))[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].ravel()
    return detail / max(float(np.linalg.norm(detail)), 1.0)
