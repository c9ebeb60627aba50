"""Scoring the saved maps of any number of methods on one set of masks."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch

from sodlab.console import Progress, warn
from sodlab.data.io.listing import stem_of
from sodlab.data.io.masks.census import MaskCensus
from sodlab.data.io.masks.diagnosis import MaskDiagnosis
from sodlab.data.io.masks.reading import MaskReading
from sodlab.data.io.pairing.mask_groups import union_of
from sodlab.data.io.pictures import read_picture
from sodlab.data.io.scales import IN_BYTES, Scale
from sodlab.data.io.signatures import Signature, read_signature
from sodlab.data.resizing import resize_map, size_of
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError, some_of
from sodlab.metrics.protocols import Protocol
from sodlab.metrics.tally import Tally, measure
from sodlab.runs.results import DetailedResult, SavedMaps
from sodlab.scoring.layout import MaskSet, Method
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


def score_set(
    mask_set: MaskSet,
    scores: tuple[str, ...],
    protocol: Protocol,
    reading: MaskReading,
) -> dict[str, DetailedResult]:
    """Return each method's result on a set. The methods share the work on each mask.

    A further pass is made only if the first finds that the masks, or a method's maps, do not
    share one encoding or scale.
    """
    census = MaskCensus(reading, lambda key: f"--{key.replace('_', '-')}=")
    scales = {method.name: IN_BYTES for method in mask_set.methods}
    while True:
        accumulators = _score(mask_set, scores, protocol, census, scales)
        again = census.recount()
        unified = {name: scale.unify(accumulators[name].scales()) for name, scale in scales.items()}
        if not again and unified == scales:
            break
        census, scales = again or census, unified

    diagnosis = MaskDiagnosis(census)
    if faults := diagnosis.faults():
        raise SodlabError(*faults)
    for message in diagnosis.notes():
        warn(f"{mask_set.folder}: {message}")
    if census.is_uniform():
        warn(f"No mask in {mask_set.folder} has both object and background. Check the masks.")
    return {name: accumulator.result(mask_set) for name, accumulator in accumulators.items()}


def _score(
    mask_set: MaskSet,
    scores: tuple[str, ...],
    protocol: Protocol,
    census: MaskCensus,
    scales: Mapping[str, Scale],
) -> dict[str, "_Accumulator"]:
    methods = mask_set.methods
    files = [file for file in mask_set.masks if any(file in method.maps for method in methods)]
    tasks = [files[at : at + _MASKS_PER_TASK] for at in range(0, len(files), _MASKS_PER_TASK)]

    def work(task: list[str]) -> list[tuple[str, Tally, list[_MapInfo]]]:
        parts = []
        for batch in _group_into_batches(_read(file, mask_set, census, scales) for file in task):
            names = list(batch[0].maps)
            maps = [[torch.from_numpy(sample.maps[name]) for sample in batch] for name in names]
            masks = [torch.from_numpy(sample.mask) for sample in batch]
            for name, tally in zip(names, measure(maps, masks, scores, protocol), strict=True):
                parts.append((name, tally, [sample.infos[name] for sample in batch]))
        return parts

    accumulators = {method.name: _Accumulator(method, scores, protocol) for method in methods}
    with _single_threaded(), Progress(f"Scoring {mask_set.name}", len(files)) as progress:
        for task, parts in zip(tasks, map_in_threads(work, tasks), strict=True):
            for name, tally, infos in parts:
                accumulators[name].add(tally, infos)
            progress.advance(len(task))
    return accumulators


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


def _read(file: str, mask_set: MaskSet, census: MaskCensus, scales: Mapping[str, Scale]) -> _Sample:
    files = [file, *mask_set.further_masks.get(file, ())]
    mask = union_of([mask_set.folder / part for part in files], census.read)
    name = unicodedata.normalize("NFC", stem_of(file))
    sample = _Sample(np.require(mask, requirements=["C", "W"]), {}, {})
    facts = describe_mask(mask)
    for method in mask_set.methods:
        if file in method.maps:
            path = method.folder / method.maps[file]
            picture, signature = read_picture(path), read_signature(path)
            levels = picture.as_map(scales[method.name])
            resized = resize_map(levels, size_of(mask))
            sample.maps[method.name] = np.require(resized, requirements="W")
            sample.infos[method.name] = _MapInfo(
                name,
                facts,
                was_resized=levels.shape != mask.shape,
                is_turned=levels.shape == mask.shape[::-1] != mask.shape,
                scale=picture.scale_as_map,
                made_by=_method_of(signature),
            )
    return sample


def _method_of(signature: Signature | None) -> str:
    """Name what made a map, with all of its kind, whose end tells post-processings apart."""
    return f"{signature.model:.16} ({signature.kind:.140})" if signature else "an unnamed method"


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

    def __init__(self, method: Method, scores: tuple[str, ...], protocol: Protocol) -> None:
        self._method, self._folder = method.name, method.folder
        self._sums = Tally.empty(scores, protocol)
        # Allocated at once: small lasting tensors would pin the freed pictures' memory.
        self._rows = self._sums.rows.new_empty(len(method.maps), self._sums.rows.shape[1])
        self._infos: list[_MapInfo] = []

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

    def result(self, mask_set: MaskSet) -> DetailedResult:
        tally = replace(self._sums, rows=self._rows)
        if tally.brightest_map() <= 1:
            warn(f"No map in {self._folder} has a level above 1. Maps are read as 0 to 255.")
        if turned := [info.name for info in self._infos if info.is_turned]:
            warn(
                f"Maps in {self._folder} have their mask's width and height swapped, and may lie "
                f"on their side: {some_of(turned)}. They are stretched, not turned."
            )
        return summarise(
            tally,
            [info.name for info in self._infos],
            [info.mask for info in self._infos],
            expected_n=len(mask_set.masks),
            resized_maps=sum(info.was_resized for info in self._infos),
            maps=SavedMaps(
                method=self._method, set=mask_set.name, folder=str(self._folder.absolute())
            ),
        )
