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
from sodlab.scoring.summary import mask_digest, summarise

# Enough images to spread the fixed cost of a batch, and few enough to keep every thread busy.
_MASKS_PER_TASK = 32
# What a thread decodes before it measures, so that large pictures do not fill the memory.
_PIXELS_PER_BATCH = 2**25


class _Note(NamedTuple):
    """What is kept of a map besides its scores."""

    name: str
    mask_digest: bytes
    was_resized: bool
    is_turned: bool
    scale: Scale
    made_by: str


class _Sample(NamedTuple):
    """A mask, and by method the maps that it has, at its size."""

    mask: np.ndarray
    maps: dict[str, np.ndarray]
    notes: dict[str, _Note]


def score_set(
    mask_set: MaskSet,
    scores: tuple[str, ...],
    protocol: Protocol,
    reading: MaskReading,
) -> dict[str, DetailedResult]:
    """Return each method's result. A mask is read, and its geometry found, once for all.

    Only if the masks, or a method's maps, turn out to be read in several ways are they read again.
    """
    census = MaskCensus(reading, lambda key: f"--{key.replace('_', '-')}=")
    scales = {method.name: IN_BYTES for method in mask_set.methods}
    while True:
        ledgers = _score(mask_set, scores, protocol, census, scales)
        again = census.recount()
        settled = {name: scale.unify(ledgers[name].scales) for name, scale in scales.items()}
        if not again and settled == scales:
            break
        census, scales = again or census, settled

    if faults := census.faults():
        raise SodlabError(*faults)
    for note in census.notes():
        warn(f"{mask_set.folder}: {note}")
    if census.is_uniform():
        warn(f"No mask in {mask_set.folder} has both object and background. Check the masks.")
    return {name: ledger.result(mask_set) for name, ledger in ledgers.items()}


def _score(
    mask_set: MaskSet,
    scores: tuple[str, ...],
    protocol: Protocol,
    census: MaskCensus,
    scales: Mapping[str, Scale],
) -> dict[str, "_Ledger"]:
    files = [file for file in mask_set.masks if any(file in m.maps for m in mask_set.methods)]
    tasks = [files[at : at + _MASKS_PER_TASK] for at in range(0, len(files), _MASKS_PER_TASK)]

    def work(task: list[str]) -> list[tuple[str, Tally, list[_Note]]]:
        parts = []
        for batch in _batches(_read(file, mask_set, census, scales) for file in task):
            methods = list(batch[0].maps)
            maps = [[torch.from_numpy(sample.maps[name]) for sample in batch] for name in methods]
            masks = [torch.from_numpy(sample.mask) for sample in batch]
            for name, tally in zip(methods, measure(maps, masks, scores, protocol), strict=True):
                parts.append((name, tally, [sample.notes[name] for sample in batch]))
        return parts

    ledgers = {method.name: _Ledger(method, scores, protocol) for method in mask_set.methods}
    with _serial_libraries(), Progress(f"Scoring {mask_set.name}", len(files)) as progress:
        for task, parts in zip(tasks, map_in_threads(work, tasks), strict=True):
            for name, tally, notes in parts:
                ledgers[name].add(tally, notes)
            progress.advance(len(task))
    return ledgers


@contextmanager
def _serial_libraries() -> Iterator[None]:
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
    digest = mask_digest(mask)
    for method in mask_set.methods:
        if file in method.maps:
            path = method.folder / method.maps[file]
            picture, signature = read_picture(path), read_signature(path)
            levels = picture.as_map(scales[method.name])
            fitted = resize_map(levels, size_of(mask))
            sample.maps[method.name] = np.require(fitted, requirements="W")
            sample.notes[method.name] = _Note(
                name,
                digest,
                was_resized=levels.shape != mask.shape,
                is_turned=levels.shape == mask.shape[::-1] != mask.shape,
                scale=picture.scale_as_map,
                made_by=signature.method if signature else "an unnamed method",
            )
    return sample


def _batches(samples: Iterable[_Sample]) -> Iterator[list[_Sample]]:
    """Gather neighbours that have maps from the same methods."""
    batch: list[_Sample] = []
    pixels = 0
    for sample in samples:
        if batch and (pixels > _PIXELS_PER_BATCH or sample.maps.keys() != batch[0].maps.keys()):
            yield batch
            batch, pixels = [], 0
        batch.append(sample)
        pixels += sample.mask.size * (1 + len(sample.maps))
    yield batch


class _Ledger:
    """Adds up one method's batches, keeping only a name and a row per image."""

    def __init__(self, method: Method, scores: tuple[str, ...], protocol: Protocol) -> None:
        self._method, self._folder = method.name, method.folder
        self._sums = Tally.empty(scores, protocol)
        # Allocated at once: small lasting tensors would pin the freed pictures' memory.
        self._rows = self._sums.rows.new_empty(len(method.maps), self._sums.rows.shape[1])
        self._names: list[str] = []
        self._turned: list[str] = []
        self._digests: list[bytes] = []
        self._resized = 0
        self.scales: set[Scale] = set()
        self._first: _Note | None = None

    def add(self, tally: Tally, notes: Sequence[_Note]) -> None:
        self._rows[len(self._names) : len(self._names) + len(notes)] = tally.rows
        self._sums = Tally.concatenate([self._sums, replace(tally, rows=tally.rows[:0])])
        for note in notes:
            self._refuse_mixture(note)
            self._names.append(note.name)
            self._digests.append(note.mask_digest)
            self.scales.add(note.scale)
            self._resized += note.was_resized
            if note.is_turned:
                self._turned.append(note.name)

    def _refuse_mixture(self, note: _Note) -> None:
        first = self._first = self._first or note
        if note.made_by != first.made_by:
            raise SodlabError(
                f"{self._folder} mixes the maps of several methods: {first.name} is by "
                f"{first.made_by}, and {note.name} by {note.made_by}. "
                "Predict again, with an empty --out for each method."
            )

    def result(self, mask_set: MaskSet) -> DetailedResult:
        tally = replace(self._sums, rows=self._rows)
        if tally.brightest_map() <= 1:
            warn(f"No map in {self._folder} has a level above 1. Maps are read as 0 to 255.")
        if self._turned:
            warn(
                f"Maps in {self._folder} have their mask's width and height swapped, and may lie "
                f"on their side: {some_of(self._turned)}. They are stretched, not turned."
            )
        return summarise(
            tally,
            self._names,
            self._digests,
            expected_n=len(mask_set.masks),
            resized_maps=self._resized,
            maps=SavedMaps(
                method=self._method, set=mask_set.name, folder=str(self._folder.absolute())
            ),
        )
