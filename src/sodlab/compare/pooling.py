"""Taking several test sets together, such that an image that they share counts once."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

_DECIMALS = 9


class ImageSet(NamedTuple):
    """A test set.

    Attributes:
        names: Its images, in the order of every array.
        masks: (images, 4): each mask's pixels, foreground pixels, `centre_y` and `centre_x`.
        hide_f: Whether tables leave out the F family, and the ranking the whole set.
        mask_fingerprint: A digest of all its masks.
    """

    names: list[str]
    masks: np.ndarray
    hide_f: bool
    mask_fingerprint: str


class Pool(NamedTuple):
    """The distinct images of some sets. An image is known by its mask, whatever its name.

    A blurred copy is no more independent of its original than an exact one, so both count as one.

    Attributes:
        places: For each set, (images,): where in the pool each of its images is.
        copies: (size,): how many of the sets hold each image.
    """

    places: list[np.ndarray]
    copies: np.ndarray

    @classmethod
    def of(cls, sets: Sequence[ImageSet]) -> "Pool":
        known: dict[Hashable, int] = {}
        places = [np.array([known.setdefault(key, len(known)) for key in _keys(s)]) for s in sets]
        return cls(places, np.bincount(np.hstack(places)))

    @property
    def size(self) -> int:
        return len(self.copies)

    @property
    def repeats(self) -> int:
        """How many images are in more than one set."""
        return int((self.copies > 1).sum())

    @property
    def firsts(self) -> np.ndarray:
        """(size,): where each image first occurs, with the sets laid end to end."""
        return np.unique(np.hstack(self.places), return_index=True)[1]

    @property
    def set_weights(self) -> np.ndarray:
        """(sets,): each set's share of the images. Sets that share an image split it."""
        return np.array([(1 / self.copies[places]).sum() for places in self.places]) / self.size

    def merged(self, by_set: Sequence[np.ndarray]) -> np.ndarray:
        """Turn each set's (images,) values into (size,) ones: the mean over an image's copies."""
        return np.bincount(np.hstack(self.places), np.hstack(by_set)) / self.copies


def _keys(image_set: ImageSet) -> Iterator[Hashable]:
    """Yield what each image has in common with its copy in another set, and with no other."""
    masks = list(map(tuple, np.nan_to_num(image_set.masks).round(_DECIMALS).tolist()))
    uses, seen = Counter(masks), Counter[Hashable]()
    for mask in masks:
        pixels, foreground, *_ = mask
        if uses[mask] == 1 and 0 < foreground < pixels:
            yield mask
        else:
            # An empty or common mask tells images apart only between sets whose masks all agree.
            seen[mask] += 1
            yield mask, seen[mask], image_set.mask_fingerprint
