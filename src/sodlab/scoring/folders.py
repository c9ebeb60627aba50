"""Scoring the saved maps of any number of methods on one set of masks."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
import torch

from sodlab.console import Progress, warn
from sodlab.data.groups import clip_of, frame_weights, numbered
from sodlab.data.io.listing import stem_of
from sodlab.data.io.masks.reading import MaskReading
from sodlab.data.io.pairing.mask_groups import union_of
from sodlab.data.io.pictures import read_picture
from sodlab.data.io.scales import IN_BYTES, Scale
from sodlab.data.io.signatures import read_signature
from sodlab.data.resizing import resize_map, size_of
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError, some_of
from sodlab.metrics.protocols import Protocol
from sodlab.metrics.tally import Tally, measure
from sodlab.runs.results import DetailedResult, SavedMaps
from sodlab.scoring.layout import MaskSet, Method
from sodlab.scoring.mask_checks import check_masks, new_census
from sodlab.scoring.summary import MaskFacts, describe_mask, summarise

# Enough images to spread the fixed cost of a batch, and few enough to keep every thread busy.
_MASKS_PER_TASK = 32
# What a thread decodes before it measures, so that large pictures do not fill the memory.
_PIXELS_PER_BATCH = 2**25


class _MapInfo(NamedTuple):
    """What the warnings and the result need to know of a map, besides its scores."""

    name: str
    mask: MaskFacts
    was_resized: bool
    is_turned: bool
    scale: Scale
    made_by: str


class _Sample(NamedTuple):
    """An (H, W) uint8 mask, and each method's map of it, resized to (H, W)."""

    mask: np.ndarray
    maps: dict[str, np.ndarray]
    infos: dict[str, _MapInfo]


Conversion = Callable[[str, str, np.ndarray], np.ndarray]
"""Given a method's name, a mask's file and the (H, W) uint8 map, returns the map to score."""


class SavedMapScorer:
    """Scores the methods of a set, which share the work on each mask.

    Its first scoring checks the files. That takes a further pass only if the masks, or a method's
    maps, turn out not to share one encoding or scale.
    """

    def __init__(self, mask_set: MaskSet, reading: MaskReading) -> None:
        self.mask_set, self._census, self._is_checked = mask_set, new_census(reading), False
        self._scales = {method.name: IN_BYTES for method in mask_set.methods}

    def score(
        self, scores: tuple[str, ...], protocol: Protocol, convert: Conversion | None = None
    ) -> dict[str, DetailedResult]:
        """Return each method's result."""
        while True:
            accumulators = self._measure(self.mask_set.methods, scores, protocol, convert)
            if self._is_checked or not self._unify(accumulators):
                break
        if not self._is_checked:
            check_masks(self._census, self.mask_set.folder)
            for accumulator in accumulators.values():
                accumulator.warn_of_odd_maps()
            self._is_checked = True
        return {name: own.result(self.mask_set) for name, own in accumulators.items()}

    def read_mask(self, file: str) -> np.ndarray:
        """Return an image's (H, W) uint8 mask, read as the last scoring did."""
        files = [file, *self.mask_set.further_masks.get(file, ())]
        mask = union_of([self.mask_set.folder / part for part in files], self._census.read)
        return np.require(mask, requirements=["C", "W"])

    def _unify(self, accumulators: Mapping[str, "_Accumulator"]) -> bool:
        """Adopt the reading that suits all files, and say whether it is another than before."""
        census, scales = self._census.recount(), self._scales
        self._census = census or self._census
        self._scales = {
            name: scales[name].unify(own.scales()) for name, own in accumulators.items()
        }
        return census is not None or self._scales != scales

    def _measure(
        self,
        methods: Sequence[Method],
        scores: tuple[str, ...],
        protocol: Protocol,
        convert: Conversion | None,
    ) -> dict[str, "_Accumulator"]:
        mask_set = self.mask_set
        files = [file for file in mask_set.masks if any(file in method.maps for method in methods)]
        if mask_set.has_clips and any(len(method.maps) < len(files) for method in methods):
            # A frame's weight follows from the frames that its own method has.
            return {m.name: self._measure([m], scores, protocol, convert)[m.name] for m in methods}
        clips = numbered(map(clip_of, files)) if mask_set.has_clips else None
        weights = dict(zip(files, frame_weights(clips).tolist(), strict=True)) if clips else {}
        tasks = [files[at : at + _MASKS_PER_TASK] for at in range(0, len(files), _MASKS_PER_TASK)]

        def work(task: list[str]) -> list[tuple[str, Tally, list[_MapInfo]]]:
            parts, waiting = [], (weights[file] for file in task if weights)
            for batch in _group_into_batches(self._read(file, methods, convert) for file in task):
                names = list(batch[0].maps)
                maps = [[torch.from_numpy(sample.maps[name]) for sample in batch] for name in names]
                masks = [torch.from_numpy(sample.mask) for sample in batch]
                tallies = measure(maps, masks, scores, protocol, list(islice(waiting, len(batch))))
                for name, tally in zip(names, tallies, strict=True):
                    parts.append((name, tally, [sample.infos[name] for sample in batch]))
            return parts

        accumulators = {
            method.name: _Accumulator(method, scores, protocol, clips) for method in methods
        }
        with _single_threaded(), Progress(f"Scoring {mask_set.name}", len(files)) as progress:
            for task, parts in zip(tasks, map_in_threads(work, tasks), strict=True):
                for name, tally, infos in parts:
                    accumulators[name].add(tally, infos)
                progress.advance(len(task))
        return accumulators

    def _read(self, file: str, methods: Sequence[Method], convert: Conversion | None) -> _Sample:
        mask = self.read_mask(file)
        sample, facts = _Sample(mask, {}, {}), describe_mask(mask)
        for method in methods:
            if file in method.maps:
                path = method.folder / method.maps[file]
                picture, signature = read_picture(path), read_signature(path)
                levels = picture.as_map(self._scales[method.name])
                resized = resize_map(levels, size_of(mask))
                if convert:
                    resized = convert(method.name, file, resized)
                sample.maps[method.name] = np.require(resized, requirements="W")
                sample.infos[method.name] = _MapInfo(
                    image_name(file),
                    facts,
                    was_resized=levels.shape != mask.shape,
                    is_turned=levels.shape == mask.shape[::-1] != mask.shape,
                    scale=picture.scale_as_map,
                    made_by=signature.method if signature else "an unnamed method",
                )
        return sample


def image_name(mask_file: str) -> str:
    """Return what results call the image of a mask."""
    return unicodedata.normalize("NFC", stem_of(mask_file))


@contextmanager
def _single_threaded() -> Iterator[None]:
    """Keep OpenCV and torch from starting threads: every core has one with its own images."""
    opencv_threads, torch_threads = cv2.getNumThreads(), torch.get_num_threads()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(opencv_threads)
        torch.set_num_threads(torch_threads)


def _group_into_batches(samples: Iterable[_Sample]) -> Iterator[list[_Sample]]:
    """Batch consecutive samples that have maps from the same methods, up to a number of pixels."""
    batch: list[_Sample] = []
    pixels = 0
    for sample in samples:
        if batch and (pixels > _PIXELS_PER_BATCH or sample.maps.keys() != batch[0].maps.keys()):
            yield batch
            batch, pixels = [], 0
        batch.append(sample)
        pixels += sample.mask.size * (1 + len(sample.maps))
    yield batch


class _Accumulator:
    """Adds up one method's batches, keeping only a `_MapInfo` and a row per image."""

    def __init__(
        self, method: Method, scores: tuple[str, ...], protocol: Protocol, clips: list[int] | None
    ) -> None:
        self._method, self._folder = method.name, method.folder
        self._sums = Tally.empty(scores, protocol)
        # Allocated at once: small lasting tensors would pin the freed pictures' memory.
        self._rows = self._sums.rows.new_empty(len(method.maps), self._sums.rows.shape[1])
        self._infos: list[_MapInfo] = []
        self._clips = clips

    def add(self, tally: Tally, infos: Sequence[_MapInfo]) -> None:
        self._rows[len(self._infos) : len(self._infos) + len(infos)] = tally.rows
        self._sums = Tally.concatenate([self._sums, replace(tally, rows=tally.rows[:0])])
        self._infos += infos
        first = self._infos[0]
        if other := next((info for info in infos if info.made_by != first.made_by), None):
            raise SodlabError(
                f"{self._folder} mixes the maps of several methods: {first.name} is by "
                f"{first.made_by}, and {other.name} by {other.made_by}. "
                "Predict again, with an empty --out for each method."
            )

    def scales(self) -> set[Scale]:
        return {info.scale for info in self._infos}

    def warn_of_odd_maps(self) -> None:
        if replace(self._sums, rows=self._rows).brightest_map() <= 1:
            warn(f"No map in {self._folder} has a level above 1. Maps are read as 0 to 255.")
        if turned := [info.name for info in self._infos if info.is_turned]:
            warn(
                f"Maps in {self._folder} have their mask's width and height swapped, and may lie "
                f"on their side: {some_of(turned)}. They are stretched, not turned."
            )

    def result(self, mask_set: MaskSet) -> DetailedResult:
        return summarise(
            replace(self._sums, rows=self._rows),
            [info.name for info in self._infos],
            [info.mask for info in self._infos],
            expected_n=len(mask_set.masks),
            resized_maps=sum(info.was_resized for info in self._infos),
            clips=self._clips,
            maps=SavedMaps(
                method=self._method, set=mask_set.name, folder=str(self._folder.absolute())
            ),
        )
