"""Generated scenes in which only depth or motion tells the object from a decoy."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sodlab.data.frame_flow import FramePair
from sodlab.data.groups import clip_of
from sodlab.data.layers.kinds import Depth, Flow
from sodlab.data.sets import Inventory
from sodlab.data.synthetic import GeneratedSet, Scene

_SIDE = 64
_PLACES = np.moveaxis(np.mgrid[:_SIDE, :_SIDE], 0, -1).astype(float)
_LONGEST_AXIS = 12
_SHORTEST_CLIP, _LONGEST_CLIP = 3, 6


class _Surface(NamedTuple):
    """A `colour` under three (3, 2) `waves` of brightness, by which optical flow can follow it."""

    colour: np.ndarray
    waves: np.ndarray

    @classmethod
    def drawn(cls, colour: np.ndarray, random: np.random.RandomState) -> "_Surface":
        angles = random.uniform(0, np.pi) + np.arange(3) * np.pi / 3
        return cls(colour, random.uniform(0.4, 0.8, (3, 1)) * _direction(angles).T)

    def pixels(self, places: np.ndarray) -> np.ndarray:
        """Return the (..., 3) colours at (..., 2) places."""
        phases = (places @ self.waves.T).astype(np.float32)  # whose sine is several times as fast
        return self.colour + np.sin(phases) @ np.full((3, 1), 0.04)


class _Ellipse(NamedTuple):
    """An ellipse with its centre in each frame, (frames, 2), and its (2, 2) `axes`' inverses."""

    track: np.ndarray
    axes: np.ndarray
    surface: _Surface

    @classmethod
    def drawn(cls, frames: int, random: np.random.RandomState) -> "_Ellipse":
        step = random.uniform(1.5, 3) * _direction(random.uniform(0, 2 * np.pi))
        times = np.arange(frames)[:, None] - (frames - 1) / 2
        angles = random.uniform(0, np.pi) + np.array([0, np.pi / 2])
        vivid = random.permutation([0.1, 0.9, random.uniform(0.1, 0.9)])
        return cls(
            random.uniform(13, _SIDE - 13, size=2) + times * step,
            _direction(angles) / random.uniform(7, _LONGEST_AXIS, size=2),
            _Surface.drawn(vivid, random),
        )

    def inside(self, frame: int) -> np.ndarray:
        return np.square((_PLACES - self.track[frame]) @ self.axes) @ np.ones(2) <= 1


class _Stage(NamedTuple):
    """The object and its decoy, which are drawn alike, on a dull background."""

    target: _Ellipse
    decoy: _Ellipse
    background: _Surface

    @classmethod
    def drawn(cls, frames: int, random: np.random.RandomState) -> "_Stage":
        while True:
            target, decoy = (_Ellipse.drawn(frames, random) for _ in range(2))
            gaps = np.linalg.norm(target.track[:, None] - decoy.track, axis=-1)
            if gaps.min() > 2 * _LONGEST_AXIS:
                break
        # It rests somewhere on a track like the object's, so that no place gives either away.
        decoy = decoy._replace(track=decoy.track[[random.randint(frames)] * frames])
        dull = random.uniform(0.3, 0.6) + random.uniform(0, 0.1, size=3)
        return cls(target, decoy, _Surface.drawn(dull, random))

    def image(self, frame: int, noise: np.random.RandomState) -> np.ndarray:
        scene = self.background.pixels(_PLACES)
        for ellipse in (self.target, self.decoy):
            inside = ellipse.inside(frame)
            scene[inside] = ellipse.surface.pixels(_PLACES[inside] - ellipse.track[frame])
        scene += noise.uniform(-0.02, 0.02, size=scene.shape)
        return np.rint(scene.clip(0, 1) * 255).astype(np.uint8)

    def mask(self, frame: int) -> np.ndarray:
        return self.target.inside(frame).astype(np.uint8) * np.uint8(255)


@dataclass(frozen=True, slots=True)
class DepthScene(Scene):
    """Two ellipses before a slanted wall. The object is the nearer one."""

    def image(self) -> np.ndarray:
        random = self._random()
        return _Stage.drawn(1, random).image(0, random)

    def mask(self) -> np.ndarray:
        return _Stage.drawn(1, self._random()).mask(0)

    def layer(self, name: str) -> np.ndarray:
        random = self._random()
        stage = _Stage.drawn(1, random)
        nearness = (_PLACES / _SIDE - 0.5) @ random.uniform(-0.3, 0.3, size=2)
        nearness[stage.decoy.inside(0)] += random.uniform(0, 0.3)
        nearness[stage.target.inside(0)] = random.uniform(0.7, 1)
        return Depth(near="bright").stretched(nearness + random.normal(0, 0.03, nearness.shape))


@dataclass(frozen=True, slots=True)
class ClipScene(Scene):
    """One `frame` of a clip with two ellipses. The object is the one that moves."""

    frame: int
    length: int

    @property
    def name(self) -> str:
        return f"clip_{self.index:04d}/{self.frame:02d}"

    def image(self) -> np.ndarray:
        random = self._random()
        stage = _Stage.drawn(self.length, random)
        random.seed([self.seed, self.index, self.frame])
        return stage.image(self.frame, random)

    def mask(self) -> np.ndarray:
        return _Stage.drawn(self.length, self._random()).mask(self.frame)

    def with_flow(self) -> "ClipScene":
        is_next = self.frame + 1 < self.length
        neighbour = replace(self, frame=self.frame + (1 if is_next else -1))
        return replace(self, layers={"flow": FramePair(self, neighbour, is_next)})


class SyntheticDepth(GeneratedSet):
    """Generated 64×64 scenes with the layer `depth`, which alone tells the object from a decoy.

    Args:
        count: The number of scenes.
        seed: Chooses the scenes. Sets with different seeds share no scene.

    Example:
        >>> (scene,) = SyntheticDepth(count=1, seed=0).inspect("dataset").samples
        >>> bool(scene.layer("depth")[scene.mask() > 0].min() > 0.5)
        True
    """

    def inspect(self, key: str) -> Inventory:
        return Inventory(
            samples=[DepthScene(self.seed, index, "clean") for index in range(self.count)],
            fingerprint=self._fingerprint("depth scenes"),
            layers={"depth": Depth()},
        )


class SyntheticClips(GeneratedSet):
    """Generated clips of three to six 64×64 frames, in which the object moves and a decoy rests.

    Their layer `flow` is computed from the frames, as `FrameFlow` does it.

    Args:
        count: The number of clips.
        seed: Chooses the clips. Sets with different seeds share no clip.

    Example:
        >>> SyntheticClips(count=2, seed=0).inspect("dataset").clip_numbers()
        [0, 0, 0, 1, 1, 1, 1]
    """

    def inspect(self, key: str) -> Inventory:
        lengths = range(_SHORTEST_CLIP, _LONGEST_CLIP + 1)
        frames = [
            ClipScene(self.seed, index, "clean", frame, length).with_flow()
            for index in range(self.count)
            for length in [lengths[index % len(lengths)]]
            for frame in range(length)
        ]
        return Inventory(
            samples=frames,
            fingerprint=self._fingerprint("clips"),
            layers={"flow": Flow()},
            groups={frame.name: clip_of(frame.name) for frame in frames},
            has_clips=True,
        )


def _direction(angles: float | np.ndarray) -> np.ndarray:
    return np.array([np.sin(angles), np.cos(angles)])
