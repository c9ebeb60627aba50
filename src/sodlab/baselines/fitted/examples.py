"""Turning images and masks into labelled regions to learn from."""

from collections.abc import Callable, Sequence

import numpy as np

from sodlab.baselines.regions import region_means
from sodlab.console import Progress
from sodlab.data.keys import Purpose, keyed_generator
from sodlab.data.resizing import Size, resize_input, size_of
from sodlab.data.sets import Sample
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError
from sodlab.metrics.conventions import FOREGROUND_ABOVE

Examples = tuple[np.ndarray, np.ndarray]
"""The (n, d) float32 features of regions, and (n,) bool: whether each is of an object."""

_SHORTEST_SIDE = 8


def at_side(image: np.ndarray, side: int) -> np.ndarray:
    """Resize an image to a longer side. A very thin one is widened, so that it has regions."""
    height, width = (
        max(round(length * side / max(size_of(image))), _SHORTEST_SIDE) for length in size_of(image)
    )
    return resize_input(image, (height, width))


def foreground_of(sample: Sample, size: Size) -> np.ndarray:
    """Return a sample's mask at a size, as each pixel's share of foreground."""
    binary = np.where(sample.mask() > FOREGROUND_ABOVE, np.uint8(255), np.uint8(0))
    return resize_input(binary, size) / 255


def pure_regions(
    labels: np.ndarray, foreground: np.ndarray, purity: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the regions of which a share of `purity` has one label, and whether that is object."""
    shares = region_means(labels, foreground[..., None])[:, 0]
    regions = np.flatnonzero(np.maximum(shares, 1 - shares) >= purity)
    return regions, shares[regions] > 0.5


def gather_examples(
    samples: Sequence[Sample],
    examples_of: Callable[[Sample, np.random.Generator], list[Examples]],
    seed: int,
) -> Examples:
    """Join the examples of all samples, each of which gets a generator of its own."""

    def work(position: int) -> list[Examples]:
        return examples_of(samples[position], keyed_generator(seed, Purpose.SAMPLE, position))

    parts: list[Examples] = []
    with Progress("Describing regions", len(samples)) as progress:
        for own in map_in_threads(work, range(len(samples))):
            parts += own
            progress.advance()
    for kind, wanted in (("an object", True), ("background", False)):
        if not any(wanted in is_object for _, is_object in parts):
            raise SodlabError(
                f"No region of the {len(samples)} training images is mostly {kind}, so nothing can "
                "be learnt. Raise train_fraction, or look at the masks with `sodlab data check`."
            )
    features, is_object = map(np.concatenate, zip(*parts, strict=True))
    return features, is_object
