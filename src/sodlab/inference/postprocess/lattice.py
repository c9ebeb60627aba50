"""Gaussian filtering in many dimensions on the permutohedral lattice (Adams et al., 2010)."""

import math

import numpy as np
from scipy.sparse import csr_array

# Few enough for the processor's cache, which also bounds the memory of the temporaries.
_POINTS_PER_CHUNK = 2**13


class PermutohedralLattice:
    """Approximates Σⱼ exp(−½‖fᵢ − fⱼ‖²)·vⱼ up to a constant factor, in time linear in the points.

    Each point spreads its value over the corners of the simplex around it. The corners are
    blurred along each axis of the lattice, and read back with the same weights.

    Args:
        features: (D, N) float32: the N points fᵢ, in standard deviations.
    """

    def __init__(self, features: np.ndarray) -> None:
        axes, count = len(features) + 1, features.shape[1]
        # A corner is known by a linear hash of its coordinates, which wraps at 64 bits. So a step
        # along an axis adds a constant, and sorting finds neighbours without a hash table.
        multipliers = np.random.SeedSequence(0).generate_state(axes, np.uint64).view(np.int64)
        steps = multipliers.sum() - axes * multipliers
        hashes, weights = np.empty((count, axes), np.int64), np.empty((count, axes), np.float32)
        for start in range(0, count, _POINTS_PER_CHUNK):
            chunk = slice(start, start + _POINTS_PER_CHUNK)
            origins, ranks, shares = _enclosing_simplices(features[:, chunk])
            path = np.empty(ranks.shape, np.int64)
            np.put_along_axis(path, (axes - ranks) % axes, steps[:, None], axis=0)
            path[0] = (multipliers[:, None] * origins).sum(axis=0)
            hashes[chunk], weights[chunk] = path.cumsum(axis=0).T, shares.T

        corners, columns = _index_distinct(hashes.ravel())
        del hashes
        starts = np.arange(0, weights.size + 1, axes, dtype=np.int32)
        self._spread = csr_array((weights.ravel(), columns, starts), shape=(count, len(corners)))
        self._neighbours = [_pairs_apart(corners, step) for step in steps]

    def filter(self, values: np.ndarray) -> np.ndarray:
        """Return the (N,) weighted sums of (N,) float32 values."""
        at_corners = self._spread.T @ values
        for lower, upper in self._neighbours:
            halves = at_corners / 2
            at_corners[lower] += halves[upper]
            at_corners[upper] += halves[lower]
        return self._spread @ at_corners


def _enclosing_simplices(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Locate (D, N) points in the lattice, which lies in the zero-sum plane of D + 1 dimensions.

    Returns:
        Three (D + 1, N) arrays: the first corner's coordinates; the rank of each axis, where the
        way to the further corners steps along them from the last rank up; each corner's weight.
    """
    axes = len(features) + 1
    index = np.arange(1, axes)
    basis = np.triu(np.ones((axes, axes - 1))) - np.eye(axes, axes - 1, k=-1) * index
    # At this spacing, spreading, blurring and reading back add up to a variance of 1.
    basis *= math.sqrt(2 / 3) / np.sqrt(index * (index + 1))
    points = np.einsum("af,fn->an", basis, features)

    nearest = np.rint(points)
    offsets = points - nearest
    ranks = np.tile(nearest.sum(axis=0).astype(np.int8), (axes, 1))
    for first in range(axes):
        for second in range(first + 1, axes):
            is_smaller = offsets[first] < offsets[second]
            ranks[first] += is_smaller
            ranks[second] += ~is_smaller
    # Rounding may have left the plane. The coordinates that were rounded furthest make up for it.
    nearest -= ranks // axes
    ranks %= axes

    rising = np.empty_like(points)
    np.put_along_axis(rising, axes - 1 - ranks, points - nearest, axis=0)
    weights = np.diff(rising, axis=0, prepend=rising[-1:] - 1)
    return axes * nearest.astype(np.int64), ranks, weights


def _index_distinct(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Do as `np.unique` with `return_inverse`, in half its memory."""
    order = hashes.argsort()
    hashes = hashes[order]
    is_first = np.concatenate([[True], hashes[1:] != hashes[:-1]])
    indices = np.empty(len(hashes), np.int32)
    indices[order] = is_first.cumsum(dtype=np.int32) - 1
    return hashes[is_first], indices


def _pairs_apart(corners: np.ndarray, step: np.int64) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the sorted corners that have a neighbour one step on, and of those."""
    wanted = corners + step
    found = corners.searchsorted(wanted) % len(corners)
    (lower,) = np.nonzero(corners[found] == wanted)
    return lower.astype(np.int32), found[lower].astype(np.int32)
