"""Time IDA beside a plain per-sample implementation, or take the peak memory of matching.

    python benchmarks/compositing.py speed DUTS-TR/DUTS-TR-Image DUTS-TR/DUTS-TR-Mask
    python benchmarks/compositing.py memory

Times are CPU times, summed over threads, so they are per core. Both sides read the images from
their files; sodlab also writes and reads its cache. Needs Linux.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import compositing_plain as plain
import cv2
import numpy as np

from sodlab.augment import IDA, Epoch, OpenCVInpainter
from sodlab.augment.composite.base import TrainingSplit
from sodlab.augment.composite.cache import Cache
from sodlab.augment.composite.compositor import CacheCompositor
from sodlab.augment.composite.descriptor import LENGTH
from sodlab.augment.composite.inpainting import Hole, Inpainter
from sodlab.augment.composite.matching import match
from sodlab.data import FolderSet
from sodlab.data.findings import Findings
from sodlab.data.loading import PairLoader
from sodlab.data.sets import Sample


class Ready(Inpainter):
    """Backgrounds from memory, which leaves inpainting out of a timing."""

    def __init__(self, backgrounds: dict[str, np.ndarray]) -> None:
        self._backgrounds = backgrounds

    def fingerprint(self) -> str:
        return "ready"

    def background(self, name: str, image: np.ndarray, hole: Hole) -> np.ndarray:
        return self._backgrounds[name]


def speed(samples: Sequence[Sample]) -> None:
    """Print the milliseconds per sample of each side, and their ratios."""
    cv2.setNumThreads(0)
    spent: dict[str, float] = {}

    @contextmanager
    def timed(name: str) -> Iterator[None]:
        start = time.process_time()
        yield
        spent[name] = 1000 * (time.process_time() - start) / len(samples)

    with timed("plain, reading"):
        pairs = [(sample.image(), sample.mask()) for sample in samples]
    with timed("plain, inpainting"):
        backgrounds = [plain.inpainted(*pair) for pair in pairs]
    with timed("plain, describing and matching"):
        theirs = np.stack([plain.descriptor(background) for background in backgrounds])
        chosen = [
            plain.best_background(index, plain.descriptor(*pair), theirs)
            for index, pair in enumerate(pairs)
        ]
    with timed("plain, placing and blending"):
        random = np.random.default_rng(0)
        for index, pair in enumerate(pairs):
            area = random.uniform(*plain.SIZE_CLASSES[index % 3])
            plain.composite(*pair, backgrounds[chosen[index]], area)
    whole = sum(spent.values())
    without = whole - spent["plain, inpainting"]

    ready = Ready({sample.name: made for sample, made in zip(samples, backgrounds, strict=True)})
    with tempfile.TemporaryDirectory() as root:
        split = TrainingSplit(samples, "", PairLoader(), Path(root))
        with timed("sodlab, preparing with inpainting"):
            Cache.prepare(split, IDA(), OpenCVInpainter())
        with timed("sodlab, preparing without inpainting"):
            cache = Cache.prepare(split, IDA(), ready)
        compositor = CacheCompositor(IDA(), cache)
        with timed("sodlab, a composite from the cache"):
            for source in compositor.sources:
                compositor.fixed(source, 22, Epoch(0, 1))

    for name, milliseconds in spent.items():
        print(f"{name:40}{milliseconds:7.1f} ms")
    print(f"A plain sample: {without:.1f} ms without inpainting, {whole:.1f} ms with it")
    for name, baseline in (
        ("sodlab, preparing without inpainting", without),
        ("sodlab, preparing with inpainting", whole),
        ("sodlab, a composite from the cache", without),
    ):
        print(f"{name:40}{baseline / spent[name]:7.1f} × as fast")
    same = np.mean(cache.matches[:, 0] == np.array(chosen)[cache.sources])
    print(f"Both choose the same background for {same:.1%} of {len(cache.sources)} objects")


def memory(count: int) -> None:
    """Match random descriptors, and print the whole process's peak."""
    objects, backgrounds = np.random.default_rng(0).random((2, count, LENGTH))
    start = time.process_time()
    matches = np.concatenate(list(match(objects, backgrounds, IDA().aim)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{len(matches):,} objects: {time.process_time() - start:.0f} s, peak {peak:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    of_speed = commands.add_parser("speed")
    of_speed.add_argument("images", type=Path)
    of_speed.add_argument("masks", type=Path)
    of_speed.add_argument("--count", type=int, default=200)
    commands.add_parser("memory").add_argument("--count", type=int, default=100_000)
    options = parser.parse_args()
    if options.command == "memory":
        memory(options.count)
    else:
        folders = FolderSet(images=options.images, masks=options.masks, mask_encoding="graded")
        pairs = folders.find_pairs(Findings("dataset"))
        # From all over the set: DUTS-TR's first objects are smaller, and quicker to inpaint.
        speed(pairs[:: max(len(pairs) // options.count, 1)][: options.count])
