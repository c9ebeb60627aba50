"""Small 8-bit maps and masks."""

import numpy as np
import torch


def box(rows=(8, 24), columns=(8, 24), shape=(32, 32)):
    levels = np.zeros(shape, np.uint8)
    levels[slice(*rows), slice(*columns)] = 255
    return levels


BOX = box()
ZERO = np.zeros_like(BOX)
FULL = np.full_like(BOX, 255)


def tensors(arrays):
    return [torch.from_numpy(array.copy()) for array in arrays]


def floats(scores):
    return {name: score.item() for name, score in scores.items()}


def random_pairs(seed, count=6, largest=28):
    """Return maps and masks of many sizes and kinds, the degenerate ones included."""
    rng = np.random.default_rng(seed)
    masks = [_mask(rng, tuple(rng.integers(1, largest, 2))) for _ in range(count)]
    return [_map(rng, mask) for mask in masks], masks


def random_gazes(seed, count):
    """Return maps with many ties, and fixations, as tensors of several sizes."""
    rng = np.random.default_rng(seed)
    shapes = [tuple(rng.choice([11, 17, 23], 2)) for _ in range(count)]
    maps = [rng.integers(0, 12, shape, np.uint8) * 20 for shape in shapes]
    return tensors(maps), tensors([rng.random(shape) < 0.06 for shape in shapes])


def _blobs(rng, shape):
    y, x = np.indices(shape)
    centres = rng.random((rng.integers(1, 4), 2)) * shape
    distance = np.min([np.hypot(y - cy, x - cx) for cy, cx in centres], axis=0)
    return np.clip(rng.uniform(1, 7) - distance / 1.5, 0, 1)


def _mask(rng, shape):
    kinds = [
        lambda: 255 * (_blobs(rng, shape) > 0.5),
        lambda: 255 * _blobs(rng, shape),
        lambda: box(*(np.sort(rng.integers(0, side + 1, 2)) for side in shape), shape),
        lambda: 255 * (rng.random(shape) < rng.choice([0.02, 0.2, 0.9])),
        lambda: rng.choice([0, 64, 100, 101, 128, 129, 200], shape),
        lambda: np.full(shape, rng.choice([0, 255])),
    ]
    mask = kinds[rng.integers(len(kinds))]().astype(np.uint8)
    # A mask of 0 and 1 has a meaning of its own.
    return mask * (mask.max() > 20)


def _map(rng, mask):
    lowest, highest = np.sort(rng.integers(0, 256, 2))
    kinds = [
        lambda: rng.integers(lowest, highest + 1, mask.shape),
        lambda: np.clip(mask + rng.normal(0, 60, mask.shape), 0, 255),
        lambda: 255 * _blobs(rng, mask.shape),
        lambda: lowest + (highest - lowest) * np.roll(mask / 255, rng.integers(5), rng.integers(2)),
        lambda: rng.choice([0, 51, 102, 204], mask.shape),
        lambda: np.full(mask.shape, rng.choice([0, lowest, 255])),
    ]
    return kinds[rng.integers(len(kinds))]().astype(np.uint8)
