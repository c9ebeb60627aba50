"""Generated scenes that have a tag in place of a mask."""

from dataclasses import dataclass

import numpy as np

from sodlab.data.findings import Findings
from sodlab.data.layers.attaching import with_layers
from sodlab.data.layers.kinds import Tags
from sodlab.data.sets import Inventory
from sodlab.data.synthetic import Scene, SyntheticSet

_HUES = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 0, 1]])
_NAMES = ("red", "yellow", "green", "cyan", "blue", "magenta")
_KEPT_COLOUR = 0.25


@dataclass(frozen=True, slots=True)
class TaggedScene(Scene):
    """A faded scene whose object is tinted in one of six hues, which is its tag."""

    has_mask: bool

    def image(self) -> np.ndarray:
        scene = Scene.image(self)
        paint = np.where(
            Scene.mask(self)[..., None] > 0,
            255 * _HUES[self.index % len(_HUES)],
            scene.mean(axis=2, keepdims=True),
        )
        return np.rint(_KEPT_COLOUR * scene + (1 - _KEPT_COLOUR) * paint).astype(np.uint8)

    def mask(self) -> np.ndarray:
        return Scene.mask(self) * np.uint8(self.has_mask)

    def layer(self, name: str) -> np.ndarray:
        if name in self.layers:
            return Scene.layer(self, name)
        return np.eye(len(_HUES))[None, None, self.index % len(_HUES)]


@dataclass(frozen=True, kw_only=True)
class TaggedScenes(SyntheticSet):
    """Generated scenes whose layer `tags` has the object's hue.

    It takes `SyntheticSet`'s arguments.

    Args:
        has_masks: Whether they have masks too, as a test set needs.

    Example:
        >>> scenes = TaggedScenes(count=4, seed=0).inspect("dataset")
        >>> scenes.has_masks, scenes.samples[1].layer("tags").tolist()
        (False, [[[0.0, 1.0, 0.0, 0.0, 0.0, 0.0]]])
    """

    has_masks: bool = False

    def inspect(self, key: str) -> Inventory:
        scenes = Inventory(
            samples=[
                TaggedScene(self.seed, index, self.condition, self.has_masks)
                for index in range(self.count)
            ],
            fingerprint=self._fingerprint("tagged", self.condition, self.has_masks),
            layers={"tags": Tags(count=len(_HUES), names=_NAMES)},
            has_masks=self.has_masks,
        )
        return with_layers(scenes, self.layers, Findings(key))
