"""The best labelling of pixels as object or background, by a minimum cut (Greig et al., 1989)."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

# SciPy takes whole capacities.
_STEPS_PER_UNIT = 255


def minimum_cut(gain: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Return the (H, W) bool object of the least cost, with the costs rounded to 1/255.

    Args:
        gain: (H, W): what a pixel pays as background, less what it pays as object.
        down: (H - 1, W): what a pixel and the one below it pay if their labels differ.
        across: (H, W - 1): the same for a pixel and the one to its right.
    """
    pixels = np.arange(gain.size, dtype=np.int32).reshape(gain.shape)
    source, sink = np.full_like(pixels, gain.size), np.full_like(pixels, gain.size + 1)
    links = [
        (source, pixels, gain),
        (pixels, sink, -gain),
        (pixels[:-1], pixels[1:], down),
        (pixels[1:], pixels[:-1], down),
        (pixels[:, :-1], pixels[:, 1:], across),
        (pixels[:, 1:], pixels[:, :-1], across),
    ]
    tails, heads, costs = (np.concatenate(parts, axis=None) for parts in zip(*links, strict=True))
    capacities = np.rint(_STEPS_PER_UNIT * costs).astype(np.int32)
    used = capacities > 0
    graph = csr_array((capacities[used], (tails[used], heads[used])), shape=(gain.size + 2,) * 2)
    unsaturated = graph - maximum_flow(graph, gain.size, gain.size + 1).flow > 0
    return np.isin(pixels, breadth_first_order(unsaturated, gain.size, return_predecessors=False))
