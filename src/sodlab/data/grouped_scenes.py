"""Generated groups of scenes, in which only the group tells the common object from a decoy."""

import colorsys
import hashlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sodlab.data.sets import Inventory, SaliencySet
from sodlab.data.synthetic import Scene, draw_ellipse, draw_ramp
from sodlab.errors import check_within

Marked = Literal["common", "both"]

_MOST_GROUPS = _LARGEST_GROUP = 1000
_GREATEST_SEED = 2**32 - 1
_LEAST_HUE_GAP = 1 / 6


@dataclass(frozen=True, slots=True)
class GroupedScene(Scene):
    """Two vivid ellipses on a dull ramp. One has the hue of its group, and the other any other."""

    group: int
    marked: Marked

    @property
    def name(self) -> str:
        return f"group_{self.group:03d}/scene_{self.index:03d}"

    def mask(self) -> np.ndarray:
        common, decoy = _two_apart(self._random())
        return (common | decoy if self.marked == "both" else common).astype(np.uint8) * 255

    def image(self) -> np.ndarray:
        random = self._random()
        objects = _two_apart(random)
        hue = np.random.RandomState([self.seed, self.group]).uniform() + random.normal(0, 0.01)
        hues = hue, hue + random.uniform(_LEAST_HUE_GAP, 1 - _LEAST_HUE_GAP)
        ends = random.uniform(0.2, 0.7, (2, 1)) + random.uniform(0, 0.15, (2, 3))
        scene = draw_ramp(ends, random)
        for inside, own_hue in zip(objects, hues, strict=True):
            scene[inside] = colorsys.hsv_to_rgb(own_hue % 1, *random.uniform(0.8, 1, size=2))
        scene += random.normal(0, 0.02, size=scene.shape)
        return np.rint(scene.clip(0, 1) * 255).astype(np.uint8)

    def _random(self) -> np.random.RandomState:
        return np.random.RandomState([self.seed, self.group, self.index])


@dataclass(frozen=True, kw_only=True)
class SyntheticGroups(SaliencySet):
    """Groups of generated 64×64 scenes. Each has the group's common object, and a decoy.

    The two are drawn alike, so no model can tell them apart in one scene.

    Args:
        groups: The number of groups, up to 1,000.
        group_size: The scenes in each, up to 1,000.
        seed: Chooses the scenes. Sets with different seeds share no scene.
        marked: Whether masks hold the `common` object, or `both` as a saliency set's would.

    Example:
        >>> scenes = SyntheticGroups(groups=2, group_size=3, seed=0).inspect("dataset").samples
        >>> len(scenes), scenes[-1].name
        (6, 'group_001/scene_002')
    """

    groups: int
    group_size: int
    seed: int
    marked: Marked = "common"

    def __post_init__(self) -> None:
        ranges = (
            ("groups", 1, _MOST_GROUPS),
            ("group_size", 1, _LARGEST_GROUP),
            ("seed", 0, _GREATEST_SEED),
        )
        for key, least, most in ranges:
            check_within(key, getattr(self, key), least, most)

    def inspect(self, key: str) -> Inventory:
        recipe = f"groups {self.groups} {self.group_size} {self.seed} {self.marked}"
        return Inventory(
            samples=[
                GroupedScene(self.seed, index, "clean", group, self.marked)
                for group in range(self.groups)
                for index in range(self.group_size)
            ],
            fingerprint=hashlib.sha256(recipe.encode()).hexdigest(),
        )


def _two_apart(random: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
    while True:
        first, second = draw_ellipse(random), draw_ellipse(random)
        if not (first & second).any():
            return first, second
