"""A study's results as arrays whose images line up, for one test set or several pooled."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sodlab.data.groups import frame_weights, numbered
from sodlab.metrics.names import MASKS, ScoreFamily
from sodlab.runs.folder import RunFolder
from sodlab.runs.record import Which
from sodlab.runs.results import Result
from sodlab.runs.score_table import F_FAMILY

COUNTS = ("tp", "fp", "fn", "tn")
CURVE_SCORES = (
    *("max_f", "max_e", "f_star", "precision_star", "recall_star"),
    *("auc", "ap", "max_msiou", "f_of_means"),
)
"""The scores that are no mean over images."""

_DECIMALS = 9


class View(NamedTuple):
    """How a model was tested: its `postprocess` and its other `checkpoint`, each maybe empty."""

    postprocess: str = ""
    checkpoint: str = ""

    @property
    def suffix(self) -> str:
        """What it adds to a label, as in `+crf@last`."""
        return "".join(sign + part for sign, part in zip("+@", self, strict=True) if part)


class StoredResult(NamedTuple):
    """A result on the disk.

    Attributes:
        label: The label of its variant.
        seed: `None` for saved maps, training-free methods and imported weights.
        set_name: What its writer called the test set.
        file: Its JSON file.
        result: That file's content.
        folder: The folder of the run or baseline. Saved maps have none.
        other_checkpoint: Which one was scored, if not the one that the run is tested with.
        origin: For a method without seeds, the folder or file that it was found through.
        postprocess: The label of its post-processing, which is empty for a plain result.
    """

    label: str
    seed: int | None
    set_name: str
    file: Path
    result: Result
    folder: RunFolder | None = None
    other_checkpoint: Which | None = None
    origin: Path | None = None
    postprocess: str = ""

    @property
    def view(self) -> View:
        return View(self.postprocess, self.other_checkpoint or "")


class SeedScores(NamedTuple):
    """One score of one variant, for each of its seeds.

    Attributes:
        scores: (seeds,). A method without seeds has one value.
        images: (seeds, images), or `None` if the score is no mean over images.
        seeds: The seed of each score. Saved maps and training-free methods have none.
        clips: (images,): the clip of each, if there are frames of video among them.
    """

    scores: np.ndarray
    images: np.ndarray | None
    seeds: tuple[int, ...]
    clips: np.ndarray | None = None

    @property
    def units(self) -> np.ndarray | None:
        """(seeds, units): the scores of what was sampled independently, be it images or clips."""
        if self.images is None or self.clips is None:
            return self.images
        _, places, lengths = np.unique(self.clips, return_inverse=True, return_counts=True)
        return np.array([np.bincount(places, row) / lengths for row in self.images])

    @property
    def mean(self) -> float:
        return float(self.scores.sum()) / len(self.scores)

    @property
    def deviation(self) -> float | None:
        """The sample standard deviation over seeds."""
        return float(self.scores.std(ddof=1)) if len(self.scores) > 1 else None

    def of_images(self, chosen: np.ndarray) -> "SeedScores":
        """Return the score of the images that a boolean (images,) array marks."""
        assert self.images is not None
        clips = None if self.clips is None else self.clips[chosen]
        return self._replace(images=self.images[:, chosen], clips=clips).averaged()

    def averaged(self) -> "SeedScores":
        """Return a copy whose scores are the means of its `units`."""
        units = self.units
        assert units is not None
        return self._replace(scores=units.mean(axis=1))


class ImageSet(NamedTuple):
    """A test set.

    Attributes:
        names: Its images, in the order of every array.
        masks: (images, 4): each mask's pixels, foreground pixels, `centre_y` and `centre_x`.
            Of another target, the pixels that it marks are the foreground.
        hide_f: Whether tables leave out the F family, and the ranking the whole set.
        mask_fingerprint: A digest of all its masks.
        objects: (images,): how many objects each mask has, if any result has counted them.
        clips: (images,): each frame's clip, numbered from 0 up, if the set is video.
    """

    names: list[str]
    masks: np.ndarray
    hide_f: bool
    mask_fingerprint: str
    objects: np.ndarray | None = None
    clips: np.ndarray | None = None


class Pool(NamedTuple):
    """The distinct images of some sets. An image is known by its mask, whatever its name.

    A blurred copy is no more independent of its original than an exact one, so both count as one.

    Attributes:
        places: For each set, (images,): where in the pool each of its images is.
        copies: (size,): how many of the sets hold each image.
        clips: (size,): each image's clip, if any set is video. A photograph is a clip of its own.
    """

    places: list[np.ndarray]
    copies: np.ndarray
    clips: np.ndarray | None = None

    @classmethod
    def of(cls, sets: Sequence[ImageSet]) -> "Pool":
        known: dict[Hashable, int] = {}
        places = [np.array([known.setdefault(key, len(known)) for key in _keys(s)]) for s in sets]
        return cls(places, np.bincount(np.hstack(places)), _pooled_clips(sets, places))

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
        """(sets,): each set's share of the images or clips. Sets that share an image split it."""
        shares = self.weights / self.copies
        return np.array([shares[places].sum() for places in self.places]) / self.size

    @property
    def weights(self) -> np.ndarray:
        """(size,): by how much each image counts, with a mean of 1."""
        return np.ones(self.size) if self.clips is None else frame_weights(self.clips)

    def merge(self, by_set: Sequence[np.ndarray]) -> np.ndarray:
        """Turn each set's (images,) values into (size,) ones: the mean over an image's copies."""
        return np.bincount(np.hstack(self.places), np.hstack(by_set)) / self.copies


def _pooled_clips(sets: Sequence[ImageSet], places: Sequence[np.ndarray]) -> np.ndarray | None:
    """Return `Pool.clips`. Clips of different sets that share a frame are one."""
    if all(own.clips is None for own in sets):
        return None
    from scipy.cluster.hierarchy import DisjointSet

    images = DisjointSet(range(np.hstack(places).max() + 1))
    for own, at in zip(sets, places, strict=True):
        firsts: dict[int, int] = {}
        if own.clips is not None:
            for place, clip in zip(at.tolist(), own.clips.tolist(), strict=True):
                images.merge(place, firsts.setdefault(clip, place))
    return np.array(numbered(images[place] for place in range(len(images))))


def _keys(image_set: ImageSet) -> Iterator[Hashable]:
    """Yield a key per image, which is equal for copies of that image in different sets."""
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


class LoadedResult(NamedTuple):
    """One stored result with its tables: `images` by column, and `curves` by name."""

    stored: StoredResult
    images: dict[str, np.ndarray]
    curves: dict[str, np.ndarray]


@dataclass(frozen=True)
class Study:
    """Every variant's results.

    Attributes:
        protocol: The one that all follow.
        sets: The test sets by name.
        results: By label, then by set, a result per seed in order. A variant may lack a set.
        family: That of all scores.
    """

    protocol: str
    sets: dict[str, ImageSet]
    results: dict[str, dict[str, list[LoadedResult]]]
    family: ScoreFamily = MASKS
    _pools: dict[tuple[str, ...], Pool] = field(default_factory=dict, repr=False)

    def stored(self, label: str) -> list[StoredResult]:
        """Return all of a variant's results."""
        return [loaded.stored for seeds in self.results[label].values() for loaded in seeds]

    def on_set(self, name: str) -> list[StoredResult]:
        """Return every variant's results on a set."""
        return [loaded.stored for sets in self.results.values() for loaded in sets.get(name, [])]

    def seeds(self, label: str) -> list[int]:
        """Return a variant's seeds. A method without seeds has none."""
        return sorted({stored.seed for stored in self.stored(label) if stored.seed is not None})

    def sets_showing(self, score: str, sets: Sequence[str]) -> list[str]:
        """Return the sets on which a score is shown: all, but no F score where `hide_f` is set."""
        return [name for name in sets if not (self.sets[name].hide_f and score in F_FAMILY)]

    def rows(self, label: str, sets: Sequence[str]) -> list[list[LoadedResult]]:
        """Return, for each seed that has all of the sets, its result on each."""
        by_set = [
            {loaded.stored.seed: loaded for loaded in self.results[label].get(s, [])} for s in sets
        ]
        seeds = [seed for seed in by_set[0] if all(seed in s for s in by_set)] if sets else []
        return [[results[seed] for results in by_set] for seed in seeds]

    def pool(self, sets: Sequence[str]) -> Pool:
        """Return the images of some sets, each once."""
        if (key := tuple(sets)) not in self._pools:
            self._pools[key] = Pool.of([self.sets[name] for name in sets])
        return self._pools[key]

    def seed_scores(self, score: str, sets: Sequence[str]) -> dict[str, SeedScores]:
        """Return a score over the sets, weighted by their images, for each variant that has it."""
        found = {}
        for label in self.results:
            rows = self.rows(label, sets)
            results = [loaded for row in rows for loaded in row]
            if not results or any(score not in each.stored.result.scores for each in results):
                continue
            pool = self.pool(sets)
            by_set = np.array([[part.stored.result.scores[score] for part in row] for row in rows])
            images, scores = None, by_set @ pool.set_weights
            if all(score in loaded.images for loaded in results):
                images = np.array(
                    [pool.merge([part.images[score] for part in row]) for row in rows]
                )
            seeds = tuple(seed for row in rows if (seed := row[0].stored.seed) is not None)
            own = SeedScores(scores, images, seeds, pool.clips)
            found[label] = own.averaged() if images is not None and pool.repeats else own
        return found
