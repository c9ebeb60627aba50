"""Size-invariant scores (Li et al., ICML 2024), in which each object of an image weighs alike."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sodlab.metrics.levels import LevelTable
from sodlab.metrics.shapes import MaskShape
from sodlab.metrics.thresholding import Thresholding


class Objects(Thresholding):
    """The K objects of N images. Each is its image, with map and mask set to 0 outside its box.

    Args:
        images: The whole images.
        pairs: Each one's (H, W) uint8 map, and its mask.
    """

    def __init__(self, images: Thresholding, pairs: Sequence[tuple[np.ndarray, MaskShape]]) -> None:
        device = images.counts.device
        per_image = [_count_by_box(levels, shape) for levels, shape in pairs]
        self._per_image = [len(boxes) for boxes, _ in per_image]
        owners = torch.from_numpy(np.repeat(np.arange(len(pairs)), self._per_image)).to(device)
        counts = torch.from_numpy(np.concatenate([boxes for boxes, _ in per_image])).to(device)
        rest = torch.from_numpy(np.stack([rest for _, rest in per_image])).to(device)

        self._box_areas = counts.sum(dim=(1, 2))
        self._rest = Thresholding(rest, LevelTable(images.values, images.bins), images.protocol)
        self._covered = images.pixels - self._rest.pixels
        counts[:, 0, 0] += images.pixels[owners] - self._box_areas  # level 0 is 0 in any protocol
        table = LevelTable(images.values[owners], images.bins[owners])
        super().__init__(counts, table, images.protocol)

    def mean(self, scores: Tensor) -> Tensor:
        """Average (K,) scores over each image's objects, giving (N,)."""
        return torch.stack([own.mean() for own in scores.split(self._per_image)])

    def mae(self) -> Tensor:
        """Average the MAE of each box, and of the rest at its area's ratio to theirs: (N,)."""
        count = self._covered.new_tensor(self._per_image)
        in_boxes = count * self.mean(self.absolute_error / self._box_areas)
        total = in_boxes + self._rest.absolute_error / self._covered
        return total / (count + self._rest.pixels / self._covered)


def _count_by_box(levels: np.ndarray, shape: MaskShape) -> tuple[np.ndarray, np.ndarray]:
    """Count pixels by label and level in each box, (K, 2, 256), and outside all, (2, 256)."""
    cells = shape.foreground.astype(np.uint16) << 8 | levels
    outside = np.ones(levels.shape, bool)
    for box in shape.boxes:
        outside[box] = False
    parts = [*(cells[box].ravel() for box in shape.boxes), cells[outside]]
    counts = np.array([np.bincount(part, minlength=512) for part in parts], float)
    return counts[:-1].reshape(-1, 2, 256), counts[-1].reshape(2, 256)
