"""Generated scenes: an ellipse on a colour ramp. They need no download."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from sodlab.data.findings import Findings
from sodlab.data.layers.attaching import with_layers
from sodlab.data.layers.base import Layer
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.errors import check_within

Condition = Literal["clean", "clutter", "camouflage"]

_MOST_SCENES = 1_000_000
_GREATEST_SEED = 2**32 - 1
_SIDE = 64
_LEAST_CONTRAST = 0.35
_NOISE = 0.02
_ROWS, _COLUMNS = np.mgrid[:_SIDE, :_SIDE]


@dataclass(frozen=True, slots=True)
class Scene:
    """One 64×64 scene, drawn anew from its key whenever it is asked for."""

    is_generated: ClassVar[bool] = True

    seed: int
    index: int
    condition: Condition
    layers: Mapping[str, Callable[[], np.ndarray]] = field(
        default_factory=dict, compare=False, repr=False, kw_only=True
    )

    @property
    def name(self) -> str:
        return f"scene_{self.index:05d}"

    def mask(self) -> np.ndarray:
        return draw_ellipse(self._random()).astype(np.uint8) * np.uint8(255)

    def image(self) -> np.ndarray:
        random = self._random()
        inside = draw_ellipse(random)
        ends = random.uniform(size=(2, 3))
        colour = random.uniform(size=3)
        while np.linalg.norm(ends - colour, axis=1).min() < _LEAST_CONTRAST:
            colour = random.uniform(size=3)

        scene = draw_ramp(ends, random)
        if self.condition == "clutter":
            for _ in range(25):
                scene[_rectangle(2, 3, random)] = random.permutation([0, 1, random.uniform()])
        elif self.condition == "camouflage":
            scene[_rectangle(20, 39, random)] = colour + random.normal(0, 0.05, size=3)
        scene[inside] = colour
        scene += random.normal(0, _NOISE, size=scene.shape)
        return np.rint(scene.clip(0, 1) * 255).astype(np.uint8)

    def layer(self, name: str) -> np.ndarray:
        return self.layers[name]()

    def _random(self) -> np.random.RandomState:
        # RandomState's stream is frozen across NumPy versions, so the fingerprint stays true.
        return np.random.RandomState([self.seed, self.index])


@dataclass(frozen=True, kw_only=True)
class GeneratedSet(SaliencySet):
    """The base class of sets that draw `count` scenes from a `seed`."""

    count: int
    seed: int

    def __post_init__(self) -> None:
        check_within("count", self.count, 1, _MOST_SCENES)
        check_within("seed", self.seed, 0, _GREATEST_SEED)

    def _fingerprint(self, kind: str, *settings: object) -> str:
        recipe = " ".join(map(str, [kind, self.count, self.seed, *settings]))
        return hashlib.sha256(recipe.encode()).hexdigest()


@dataclass(frozen=True, kw_only=True)
class SyntheticSet(GeneratedSet):
    """A set of generated scenes: (64, 64, 3) uint8 images, with (64, 64) masks of 0 and 255.

    Args:
        count: The number of scenes, up to a million.
        seed: Chooses the scenes. Sets with different seeds share no scene.
        condition: `clutter` adds vivid specks, `camouflage` a patch of nearly the object's colour.
        layers: What each scene has beside its image and mask, by name.

    Example:
        >>> scenes = SyntheticSet(count=4, seed=0, condition="clutter").inspect("dataset").samples
        >>> len(scenes), np.unique(scenes[0].mask()).tolist()
        (4, [0, 255])
    """

    condition: Condition = "clean"
    layers: Mapping[str, Layer] | None = None

    def inspect(self, key: str) -> Inventory:
        scenes = Inventory(
            samples=[Scene(self.seed, index, self.condition) for index in range(self.count)],
            fingerprint=self._fingerprint("synthetic", self.condition),
        )
        return with_layers(scenes, self.layers, Findings(key))


def draw_ellipse(random: np.random.RandomState) -> np.ndarray:
    """Return a (64, 64) bool array that is true within a random ellipse."""
    centre_y, centre_x = random.uniform(14, 50, size=2)
    first_axis, second_axis = random.uniform(6, 16, size=2)
    angle = random.uniform(0, np.pi)
    y, x = _ROWS - centre_y, _COLUMNS - centre_x
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    return (along / first_axis) ** 2 + (across / second_axis) ** 2 <= 1


def draw_ramp(ends: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Return a (64, 64, 3) blend of two colours, along a random direction."""
    angle = random.uniform(0, 2 * np.pi)
    position = _COLUMNS * np.cos(angle) + _ROWS * np.sin(angle)
    share = ((position - position.min()) / np.ptp(position))[..., None]
    return (1 - share) * ends[0] + share * ends[1]


def _rectangle(shortest: int, longest: int, random: np.random.RandomState) -> tuple[slice, slice]:
    sides = random.randint(shortest, longest + 1, size=2)
    middle = random.uniform(0, _SIDE, size=2)
    top, left = np.rint(middle - sides / 2).astype(int).clip(0, _SIDE - sides)
    return slice(top, top + sides[0]), slice(left, left + sides[1])
