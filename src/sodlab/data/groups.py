"""Groups of samples that belong together, such as the frames of a clip."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

Groups = Mapping[str, str]
"""By a sample's name, its group. A sample that is not listed is a group of its own."""
ScoredFrames = Literal["all", "davsod"]
"""Every frame that has a mask; or, as in DAVSOD's toolbox, all but a clip's first and last."""


def group_of(name: str, groups: Groups) -> str:
    """Return the group of the sample with this name."""
    return groups.get(name, name)


def with_whole_groups(names: Iterable[str], groups: Groups) -> list[str]:
    """Return the sorted names of these samples, and of all others in their groups."""
    chosen = set(names)
    touched = {groups[name] for name in chosen if name in groups}
    return sorted(chosen | {name for name, group in groups.items() if group in touched})


def numbered(groups: Iterable[Hashable]) -> list[int]:
    """Replace each sample's group by a number, from 0 up in the order of their first samples."""
    known: dict[Hashable, int] = {}
    return [known.setdefault(group, len(known)) for group in groups]


def clip_of(path: str) -> str:
    """Return a frame's clip, which is the folder of its relative POSIX path."""
    return path.rpartition("/")[0]


def frame_order(path: str) -> tuple[list[str | int], str]:
    """Return a key that sorts `9.jpg` before `10.jpg`."""
    parts = enumerate(re.split(r"([0-9]+)", path))
    return [int(part) if place % 2 else part for place, part in parts], path


def scored_frames(paths: Sequence[str], frames: ScoredFrames) -> list[str]:
    """Return those of the frames that are scored, in the given order.

    Example:
        >>> scored_frames(["dog/10", "dog/8", "dog/9"], "davsod")
        ['dog/9']
    """
    clips = defaultdict(list)
    for path in paths if frames == "davsod" else ():
        clips[clip_of(path)].append(path)
    ends = {end(own, key=frame_order) for own in clips.values() for end in (min, max)}
    return [path for path in paths if path not in ends]


def frame_weights(clips: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return a weight per frame by which all clips count alike. The weights have a mean of 1.

    Example:
        >>> frame_weights([0, 0, 0, 1]).round(2).tolist()
        [0.67, 0.67, 0.67, 2.0]
    """
    _, places, lengths = np.unique(clips, return_inverse=True, return_counts=True)
    return len(places) / (len(lengths) * lengths[places])
