"""Generated scenes with simulated fixations in place of masks. They need no download."""

from dataclasses import dataclass

import numpy as np

from sodlab.data.findings import Findings
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.layers.attaching import with_layers
from sodlab.data.layers.fixations import Fixations
from sodlab.data.sets import Inventory
from sodlab.data.synthetic import Scene, SyntheticSet

_FIXATIONS = 40
_ON_OBJECT = 0.75
# In pixels: the scatter around the object's middle, that around the image's, and a degree.
_AIM, _CENTRE_BIAS, _DEGREE = 3.5, 12, 2.5


@dataclass(frozen=True, slots=True)
class GazeScene(Scene):
    """A scene whose viewers look mostly at its object, and otherwise around its centre."""

    def mask(self) -> np.ndarray:
        return np.zeros_like(Scene.mask(self))

    def layer(self, name: str) -> np.ndarray:
        if name in self.layers:
            return Scene.layer(self, name)
        shape = Scene.mask(self)
        random = np.random.RandomState([self.seed, self.index, 1])
        on_object = random.normal(np.argwhere(shape).mean(axis=0), _AIM, (_FIXATIONS, 2))
        elsewhere = random.normal((len(shape) - 1) / 2, _CENTRE_BIAS, (_FIXATIONS, 2))
        places = np.where(random.uniform(size=(_FIXATIONS, 1)) < _ON_OBJECT, on_object, elsewhere)
        return Fixations.counted(places[:, ::-1], (len(shape), len(shape)))


@dataclass(frozen=True, kw_only=True)
class SyntheticFixations(SyntheticSet):
    """`SyntheticSet`'s (64, 64, 3) scenes, with the layer `fixations` and without masks.

    Example:
        >>> inventory = SyntheticFixations(count=2, seed=0).inspect("dataset")
        >>> int(inventory.samples[0].layer("fixations").sum()), inventory.has_masks
        (40, False)
    """

    def inspect(self, key: str) -> Inventory:
        scenes = Inventory(
            samples=[GazeScene(self.seed, index, self.condition) for index in range(self.count)],
            fingerprint=fingerprint_of(["fixations", self.count, self.seed, self.condition]),
            layers={"fixations": Fixations(sigma=_DEGREE)},
            has_masks=False,
        )
        return with_layers(scenes, self.layers, Findings(key))
