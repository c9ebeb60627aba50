"""Human correction effort, HCE (Qin et al., ECCV 2022): the clicks that would mend a map.

A wrong region that borders on the label which it should have is cut off along a polygon, at a
click per vertex. Any other is selected whole, with one click.
"""

from collections.abc import Iterator

import cv2
import numpy as np

# The paper's γ, by which an outline may be off, and its ε for the polygons. Both are in pixels.
_SLACK = 5
_POLYGON_TOLERANCE = 2.0
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def correction_effort(marked: np.ndarray, foreground: np.ndarray, skeleton: np.ndarray) -> int:
    """Count the clicks for a thresholded map. All three are (H, W) uint8 of 0 and 1."""
    core = cv2.erode(marked | foreground, _CROSS, iterations=_SLACK)
    excess = _beyond_slack(marked, foreground, core)
    # A thin part that is missed counts, however near it lies to the outline.
    missed = _beyond_slack(foreground, marked, core) | (skeleton & (1 - marked))
    objects = (marked & foreground) | missed
    return _clicks(excess, objects) + _clicks(missed, 1 - (objects | excess))


def _beyond_slack(region: np.ndarray, other: np.ndarray, core: np.ndarray) -> np.ndarray:
    """Return the parts of `region` without `other` that reach the `core` of their union."""
    free = 1 - other
    grown = region & free & core
    for _ in range(_SLACK):
        grown = cv2.dilate(grown, _CROSS) & free
    return grown & region


def _clicks(errors: np.ndarray, neighbour: np.ndarray) -> int:
    """Count the vertices of the errors' borders with `neighbour`, and the regions without one."""
    outlines, _ = cv2.findContours(errors, cv2.RETR_TREE, cv2.CHAIN_APPROX_NONE)
    if not outlines:
        return 0
    points: np.ndarray = np.concatenate(outlines, dtype=np.int32)[:, 0]
    places = points[:, 1] * errors.shape[1] + points[:, 0]
    # An outline passes twice through a region that is one pixel wide, which is cut only once.
    is_cut = np.zeros(len(points), bool)
    is_cut[np.unique(places, return_index=True)[1]] = True
    is_cut &= cv2.dilate(neighbour, _CROSS).ravel()[places] > 0

    ends = np.cumsum([len(outline) for outline in outlines])[:-1]
    vertices = sum(
        len(cv2.approxPolyDP(stretch, _POLYGON_TOLERANCE, closed=False))
        for outline, chosen in zip(np.split(points, ends), np.split(is_cut, ends), strict=True)
        for stretch in _stretches(outline, chosen)
    )
    count, regions = cv2.connectedComponents(errors, connectivity=8)
    return vertices + count - 1 - len(np.unique(regions.ravel()[places[is_cut]]))


def _stretches(outline: np.ndarray, chosen: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the unbroken stretches of the `chosen` points of a closed (n, 2) outline."""
    bounds = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    stretches = [outline[start:stop] for start, stop in bounds]
    if len(stretches) > 1 and np.abs(stretches[0][0] - stretches[-1][-1]).max() == 1:
        # The authors append the first one backwards, which can cost a vertex more.
        yield np.concatenate([stretches.pop(), stretches.pop(0)[::-1]])
    yield from stretches
