"""The images of a group, for a model whose map of one depends on the others."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import itemgetter
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np

from sodlab.data.threads import map_in_threads

Item = TypeVar("Item")
Description = TypeVar("Description")


class Group:
    """Images that show a common object. They are read as needed, so few are in memory at once.

    Args:
        items: One per image, such as paths or samples.
        read: Gives an item's (H, W, 3) uint8 RGB image, or `None` to leave the item out.

    Example:
        >>> Group([3, 3], lambda side: np.zeros((side, side, 3), np.uint8)).map(np.size)
        [27, 27]
    """

    def __init__(self, items: Iterable[Any], read: Callable[[Any], np.ndarray | None]) -> None:
        self._items, self._read = list(items), read

    @classmethod
    def of(cls, *images: np.ndarray) -> "Group":
        """Return the group of these arrays."""
        return cls(images, lambda image: image)

    def map(self, describe: Callable[[np.ndarray], Description]) -> list[Description]:
        """Describe each image, in threads.

        The order follows from the pixels, so that no sum or draw depends on names or on a listing.
        """

        def keyed(item: Any) -> tuple[Any, Description] | None:
            if (image := self._read(item)) is None:
                return None
            return (hashlib.sha256(image.tobytes()).digest(), image.shape), describe(image)

        found = sorted(filter(None, map_in_threads(keyed, self._items)), key=itemgetter(0))
        return [description for _, description in found]


def groups_by_folder(
    items: Iterable[Item],
    folder_of: Callable[[Item], PurePath],
    read: Callable[[Item], np.ndarray | None],
) -> dict[PurePath, Group]:
    """Return a group for each folder. A subfolder's images are a group of their own."""
    members = defaultdict(list)
    for item in items:
        members[folder_of(item)].append(item)
    return {folder: Group(own, read) for folder, own in members.items()}
