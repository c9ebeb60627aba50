"""Classical saliency methods that need no training, to compare a network's scores with.

Each is a function from an (H, W, 3) uint8 RGB image to (H, W) saliency in [0, 1].
`docs/baselines.md` gives their definitions and scores.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sodlab.baselines.boundary_connectivity import boundary_connectivity
from sodlab.baselines.cluster_cosaliency import cluster_cosaliency
from sodlab.baselines.frequency_tuned import frequency_tuned
from sodlab.baselines.histogram_contrast import histogram_contrast
from sodlab.baselines.itti import itti
from sodlab.baselines.liu import liu, liu_box, liu_cut
from sodlab.baselines.manifold_ranking import manifold_ranking
from sodlab.baselines.priors import centre, zeros
from sodlab.baselines.region_contrast import region_contrast
from sodlab.data.resizing import resize_map, size_of
from sodlab.inference.groups import Group
from sodlab.inference.predictor import Predictor
from sodlab.inference.size_limit import limit_size

Method = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class GroupMethod:
    """A baseline that first sees all the images of a group. An image alone is a group of one."""

    for_group: Callable[[Group], Method]

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return self.for_group(Group.of(image))(image)


BASELINES: dict[str, Method] = {
    "zeros": zeros,
    "centre": centre,
    "ft": frequency_tuned,
    "ft_squared": partial(frequency_tuned, squared=True),
    "hc": histogram_contrast,
    "rc": region_contrast,
    "rc_2011": partial(region_contrast, priors=False),
    "mr": manifold_ranking,
    "rbd": boundary_connectivity,
    "itti": itti,
    "liu": liu,
    "liu_cut": liu_cut,
    "liu_box": liu_box,
    "cbcs": GroupMethod(cluster_cosaliency),
}


class BaselinePredictor(Predictor[np.ndarray]):
    """The predictor of the baseline of a `name` in `BASELINES`.

    All the work is preprocessing, so that it runs in threads.

    Example:
        >>> BaselinePredictor("centre")(np.zeros((48, 64, 3), np.uint8)).shape
        (48, 64)
    """

    def __init__(self, name: str) -> None:
        self.identity, self._method = name, BASELINES[name]
        self.sees_groups = isinstance(self._method, GroupMethod)

    def __repr__(self) -> str:
        return f"<sodlab baseline {self.identity}>"

    def _for_group(self, group: Group) -> "BaselinePredictor":
        fitted = BaselinePredictor(self.identity)
        if isinstance(self._method, GroupMethod):
            fitted._method = self._method.for_group(group)
        return fitted

    def _preprocess(self, image: np.ndarray) -> np.ndarray:
        saliency = self._method(limit_size(image))
        return resize_map(np.rint(255 * saliency).astype(np.uint8), size_of(image))

    def _predict_batch(self, batch: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(batch)
