"""Measuring 8-bit maps, and adding the measurements up."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from sodlab.errors import SodlabError
from sodlab.metrics.comparison import CURVES, IMAGE_FACTS, IMAGE_SCORES, Comparison
from sodlab.metrics.confusion import Confusion, f_measure
from sodlab.metrics.conventions import LARGEST_SMALL_ID
from sodlab.metrics.curve_scores import CURVE_SCORES
from sodlab.metrics.masks_opencv import OpenCVMasks
from sodlab.metrics.masks_tensor import TensorMasks
from sodlab.metrics.protocols import Protocol

# Bounds on what is worked on at once, so that memory does not follow the caller's batch.
_CHUNK_PIXELS = 2**24
_CHUNK_IMAGES = 64

_MASK_ADVICE = "Foreground is a uint8 level above 128. For class ids, pass `target > 0`."
_MAP_ADVICE = "Pass 0/1 predictions as bool, not as uint8."


@dataclass(frozen=True)
class Tally:
    """The accumulated measurements of some images, from which every score follows.

    Attributes:
        names: The scores being measured.
        protocol: The rules they follow.
        rows: (n, columns) float64, a row per image in the order of measuring. It holds what
            `per_image` returns, and last the highest level of the map and of the mask.
        curve_sums: Each curve that the scores need, summed over the images.
        weights: (n,) float64 with a mean of 1 over the whole set, by which each image counts in
            the scores and in those sums. `None` where all count alike.
    """

    names: tuple[str, ...]
    protocol: Protocol
    rows: Tensor
    curve_sums: dict[str, Tensor]
    weights: Tensor | None = None

    @classmethod
    def empty(cls, names: tuple[str, ...], protocol: Protocol) -> "Tally":
        """Return the tally of no image."""
        pixel = [torch.zeros(1, 1, dtype=torch.uint8, device="cpu")]
        (tally,) = measure([pixel], pixel, names, protocol)
        sums = {name: torch.zeros_like(curve) for name, curve in tally.curve_sums.items()}
        return replace(tally, rows=tally.rows[:0], curve_sums=sums)

    @classmethod
    def concatenate(cls, tallies: Sequence["Tally"]) -> "Tally":
        """Add up tallies of the same scores."""
        first = tallies[0]
        sums = {
            name: torch.stack([tally.curve_sums[name] for tally in tallies]).sum(dim=0)
            for name in first.curve_sums
        }
        rows = torch.cat([tally.rows for tally in tallies])
        weights = [tally.weights for tally in tallies if tally.weights is not None]
        return replace(
            first, rows=rows, curve_sums=sums, weights=torch.cat(weights) if weights else None
        )

    def per_image(self) -> dict[str, Tensor]:
        """Return each per-image score and fact, (n,)."""
        return dict(zip(_columns(self.names), self.rows[:, :-2].unbind(dim=1), strict=True))

    def curves(self) -> dict[str, Tensor]:
        """Return each curve averaged over the images, from the lowest threshold up."""
        return {name: total / len(self.rows) for name, total in self.curve_sums.items()}

    def empty_masks(self) -> int:
        """Count the masks without foreground. This waits for the device."""
        return int((self.per_image()["area"] == 0).sum())

    def brightest_map(self) -> int:
        """Return the highest level of any map. This waits for the device."""
        return int(self.rows[:, -2].max())

    def checked_scores(self) -> dict[str, Tensor]:
        """Return the scores, with a warning if the input looks misread. Waits for the device."""
        scores = self.scores()
        area, brightest_mask = self.per_image()["area"], self.rows[:, -1]
        holds_ids = (brightest_mask > 1) & (brightest_mask <= LARGEST_SMALL_ID)
        warning_signs = {
            f"Some masks seem to hold class ids. {_MASK_ADVICE}": holds_ids.any(),
            f"Every mask is empty. {_MASK_ADVICE}": (area == 0).all(),
            f"Every mask is all foreground. {_MASK_ADVICE}": (area == 1).all(),
            f"No map is brighter than 1 of 255. {_MAP_ADVICE}": self.brightest_map() == 1,
        }
        if message := next((text for text, applies in warning_signs.items() if applies), None):
            warnings.warn(message, stacklevel=3)
        return scores

    def scores(self) -> dict[str, Tensor]:
        """Return each score of the whole set, as a float64 scalar."""
        if not len(self.rows):
            raise SodlabError("There is no score without images. Pass at least one map.")
        per_image, curves = self.per_image(), self.curves()

        def mean(values: Tensor) -> Tensor:
            return _weighted(values, self.weights).mean()

        def score(name: str) -> Tensor:
            if name in IMAGE_SCORES:
                return mean(per_image[name])
            if name == "f_of_means":
                counts = Confusion(*(per_image[count] for count in ("tp", "fp", "fn", "tn")))
                precision, recall = counts.precision(self.protocol), counts.recall(self.protocol)
                return f_measure(mean(precision), mean(recall))
            needed, compute = CURVE_SCORES[name]
            return compute(*(curves[curve] for curve in needed))

        return {name: score(name) for name in self.names}


def measure(
    methods: Sequence[Sequence[Tensor]],
    masks: Sequence[Tensor],
    names: tuple[str, ...],
    protocol: Protocol,
    weights: Sequence[float] | None = None,
) -> list[Tally]:
    """Return a tally for each method. The work on the masks is done once for all of them.

    Args:
        methods: For each method, a map per mask: (H, W) uint8, of the mask's size and device.
        masks: At least one (H, W) uint8 mask.
        names: The scores to measure.
        protocol: The rules to follow.
        weights: Each image's part of `Tally.weights`.
    """
    kind = OpenCVMasks if masks[0].device.type == "cpu" else TensorMasks
    parts: list[list[Tally]] = [[] for _ in methods]
    # Inference mode trims the cost of each small operation. Joining gives ordinary tensors again.
    with torch.inference_mode():
        for chunk in _chunks(masks):
            prepared = kind(masks[chunk], scale=protocol.scale_masks)
            own = weights[chunk] if weights else None
            for maps, tallies in zip(methods, parts, strict=True):
                tallies.append(tally_of(Comparison(maps[chunk], prepared, protocol), names, own))
    return [Tally.concatenate(tallies) for tallies in parts]


def tally_of(
    comparison: Comparison, names: tuple[str, ...], weights: Sequence[float] | None = None
) -> Tally:
    """Measure the named scores of one comparison."""
    measures = IMAGE_SCORES | IMAGE_FACTS
    columns = [measures[column](comparison) for column in _columns(names)]
    rows = torch.stack([*columns, comparison.brightest(), comparison.masks.brightest], dim=1)
    needed = {
        curve for name in names if name in CURVE_SCORES for curve in CURVE_SCORES[name].curves
    }
    factors = rows.new_tensor(weights) if weights else None
    sums = {
        name: _weighted(curve(comparison), factors).sum(dim=0)
        for name, curve in CURVES.items()
        if name in needed
    }
    return Tally(names, comparison.protocol, rows, sums, factors)


def _weighted(values: Tensor, weights: Tensor | None) -> Tensor:
    """Multiply (n,) scores or (n, thresholds) curves by (n,) weights, if there are any."""
    return values if weights is None else values * weights.view(-1, *[1] * (values.ndim - 1))


def _columns(names: Sequence[str]) -> list[str]:
    return [name for name in names if name in IMAGE_SCORES] + list(IMAGE_FACTS)


def _chunks(masks: Sequence[Tensor]) -> Iterator[slice]:
    """Cut the masks into runs that stay within the bounds when padded to one size."""
    start = height = width = 0
    for index, mask in enumerate(masks):
        height, width = max(height, mask.shape[0]), max(width, mask.shape[1])
        count = index - start + 1
        if count > _CHUNK_IMAGES or (count > 1 and count * height * width > _CHUNK_PIXELS):
            yield slice(start, index)
            start, (height, width) = index, mask.shape
    yield slice(start, len(masks))
