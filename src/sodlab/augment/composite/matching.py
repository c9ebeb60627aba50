"""Step 3: choosing backgrounds for each object, by the cosine distance of their descriptors."""

from collections.abc import Callable, Iterator

import numpy as np

from sodlab.augment.composite.descriptor import unit

CANDIDATES = 8
"""How many backgrounds are kept for each object."""

_DISTANCES_AT_ONCE = 2**23


def median_distance(distances: np.ndarray) -> np.ndarray:
    """Return each row's median, which ANDA aims at: of N in rising order, the one at ⌊N/2⌋."""
    middle = distances.shape[1] // 2
    return np.partition(distances, middle, axis=1)[:, middle]


def mean_plus_deviation(distances: np.ndarray) -> np.ndarray:
    """Return each row's μ + σ, which IDA aims at, with the sample standard deviation."""
    return distances.mean(axis=1) + distances.std(axis=1, ddof=int(distances.shape[1] > 1))


def match(
    objects: np.ndarray, backgrounds: np.ndarray, aim: Callable[[np.ndarray], np.ndarray]
) -> Iterator[np.ndarray]:
    """Yield, a block of objects at a time, the backgrounds whose distance is nearest to the aim.

    It works in float64, in which another machine's rounding does not reorder the candidates.

    Args:
        objects: (N, 256) descriptors.
        backgrounds: (N, 256) descriptors of the same images. An object gets its own background
            only if there is no other.
        aim: Turns (rows, N) distances into each row's ideal one.

    Yields:
        (rows, up to 8) indices of backgrounds, the best first.
    """
    count, directions = len(backgrounds), unit(backgrounds)
    kept = max(min(CANDIDATES, count - 1), 1)
    rows = max(_DISTANCES_AT_ONCE // max(count, 1), 1)
    for start in range(0, count, rows):
        distances = 1 - unit(objects[start : start + rows]) @ directions.T
        distances -= aim(distances)[:, None]
        misses = np.abs(distances, out=distances)
        np.fill_diagonal(misses[:, start:], np.inf)
        yield np.stack([_smallest(row, kept) for row in misses])


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the smallest values in rising order; of equal ones, the first."""
    near = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    return near[np.argsort(values[near], kind="stable")[:count]]
