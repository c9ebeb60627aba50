"""The bundled kinds of layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, cast

import cv2
import numpy as np

from sodlab.data.findings import Findings
from sodlab.data.io.pictures import EXTENSIONS, read_image, read_map, read_picture
from sodlab.data.io.pixels import brightness, is_grey
from sodlab.data.layers.base import Attachment, Layer
from sodlab.data.layers.polarity import Polarity, gather_evidence
from sodlab.data.resizing import Size, resize_map, size_of
from sodlab.data.sets import Sample
from sodlab.errors import SodlabError, check_within, some_of
from sodlab.metrics.conventions import FOREGROUND_ABOVE

if TYPE_CHECKING:
    from torch import Tensor

    from sodlab.data.layers.transforms import Transform

_TEXT = (".csv", ".txt")
# Middlebury's marks of a .flo file, and of a pixel whose flow is unknown.
_FLO_TAG, _UNKNOWN_FLOW = b"PIEH", 1e9
# In pixels. Less is not amplified, or a still scene's noise would fill the range.
_LEAST_MOTION = 1.0
_MOST_TAGS = 100_000


class Picture(Layer):
    """A second photograph of the scene, as (H, W, 3) RGB in [0, 1].

    Example:
        >>> Picture().channels
        3
    """

    @property
    def channels(self) -> int:
        return 3

    def read(self, path: Path, size: Size) -> np.ndarray:
        return read_image(path) / np.float32(255)


@dataclass(frozen=True, kw_only=True)
class Depth(Layer):
    """A depth map, (H, W, 1), stretched per image from 0 for the farthest to 1 for the nearest.

    Its files are grey pictures of any bit depth, or `.npy`.

    Args:
        near: How near things look in them. Copies of one set differ, so files need it. `auto`
            takes the objects for near, if the set's masks nearly all agree on how those look.

    Example:
        >>> Depth(near="dark").stretched(np.array([[500, 1500, 2500]])).tolist()
        [[1.0, 0.5, 0.0]]
    """

    near: Polarity | Literal["auto"] | None = None

    extensions = (*EXTENSIONS, ".npy")

    def attach(self, name: str, samples: Sequence[Sample], findings: Findings) -> Attachment:
        files = self.find_files(name, samples, replace(findings, faults=[], notes=[]))
        evidence = gather_evidence(replace(self, near="bright"), files, samples)
        setting = findings.setting(f"layers.{name}.near")
        if self.near == "auto" and (near := evidence.polarity):
            findings.note(f"Near is {near} in {self.folder}, as {evidence}.")
            return Layer.attach(replace(self, near=near), name, samples, findings)
        if files and self.near in (None, "auto"):
            raise SodlabError(
                f"Look at a map in {self.folder}, and say how near things look there: "
                f"{setting}bright or {setting}dark."
                + f" Of those that were compared with their masks, {evidence}."
                * any(evidence)
            )
        if evidence.polarity not in (None, self.near):
            findings.note(
                f"Near is set to {self.near}, but in {self.folder} {evidence}. Unless they lie "
                f"behind their background, set {setting}{evidence.polarity}."
            )
        return super().attach(name, samples, findings)

    def read(self, path: Path, size: Size) -> np.ndarray:
        if path.suffix.lower() == ".npy":
            return self.stretched(self.checked(_read_array(path), path))
        picture = read_picture(path)
        if (values := picture.values).ndim == 3:
            if not is_grey(picture.levels(picture.scale)):
                raise SodlabError(f"{path} is in colour, so its depth is unclear. Save it in grey.")
            values = brightness(values) if values.dtype == np.uint8 else values.mean(axis=2)
        return self.stretched(self.checked(values, path))

    def stretched(self, values: np.ndarray) -> np.ndarray:
        """Bring a file's values to [0, 1], with 1 the nearest. A flat map is all 0."""
        if self.near in (None, "auto"):
            raise SodlabError("Depth needs near=bright or near=dark to read a file.")
        nearness = values.astype(np.float32) * (1 if self.near == "bright" else -1)
        return (nearness - nearness.min()) / (np.ptp(nearness) or 1)


class Flow(Layer):
    """Optical flow, (H, W, 2): each pixel's motion to the right and downwards, in pixels.

    Its vectors are turned, mirrored and scaled with the image. Its files are `.flo` or `.npy`.

    Example:
        >>> import torch
        >>> Flow().as_input(torch.tensor([4.0, 0.0]).view(1, 2, 1, 1)).flatten().tolist()
        [1.0, 0.5]
    """

    extensions = (".flo", ".npy")

    @property
    def channels(self) -> int:
        return 2

    def read(self, path: Path, size: Size) -> np.ndarray:
        if path.suffix.lower() == ".npy":
            return _read_array(path)
        content = path.read_bytes()
        if not content.startswith(_FLO_TAG):
            raise SodlabError(f"{path} is not a Middlebury .flo file. Replace it.")
        width, height = np.frombuffer(content, "<u4", 2, offset=4).tolist()
        flow = np.frombuffer(content, "<f4", offset=12).reshape(height, width, 2)
        return np.where(np.abs(flow) > _UNKNOWN_FLOW, 0, flow)

    def moved(self, values: "Tensor", transform: "Transform") -> "Tensor":
        return transform.vectors(values)

    def as_input(self, values: "Tensor") -> "Tensor":
        """Divide by each image's greatest speed, and put rest at 0.5."""
        greatest = values.square().sum(1, keepdim=True).amax((2, 3), keepdim=True).sqrt()
        return 0.5 + 0.5 * values / greatest.clamp(min=_LEAST_MOTION)

    def shown(self, values: np.ndarray) -> np.ndarray:
        """Show the direction as hue, and the speed as saturation."""
        speed, degrees = cv2.cartToPolar(values[..., 0], values[..., 1], angleInDegrees=True)
        hsv = np.dstack([degrees, speed / max(speed.max(), _LEAST_MOTION), np.ones_like(speed)])
        return super().shown(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB))


class SoftTarget(Layer):
    """A further target, (H, W, 1) in [0, 1], such as edges. Its files are grey pictures.

    Example:
        >>> SoftTarget().shown(np.full((1, 1, 1), 0.2)).tolist()
        [[[51, 51, 51]]]
    """


class Validity(Layer):
    """Where the mask is known, (H, W, 1): 1 there, and 0 elsewhere and where a step has filled.

    Its files are white where it is known.

    Example:
        >>> Validity().channels
        1
    """

    _without_background: ClassVar[str] = "Its files must be white wherever the mask is known."

    def attach(self, name: str, samples: Sequence[Sample], findings: Findings) -> Attachment:
        found = super().attach(name, samples, findings)

        def has_background(sample: Sample) -> bool:
            valid = found.readers[sample.name]()[..., 0]
            return bool(valid[resize_map(sample.mask(), size_of(valid)) <= FOREGROUND_ABOVE].any())

        if len(found.readers) == len(samples) and not any(map(has_background, samples)):
            raise SodlabError(
                f"By the layer {name}, no background is labelled in any mask, so a network would "
                f"learn that all is object. {self._without_background}"
            )
        return found

    def read(self, path: Path, size: Size) -> np.ndarray:
        levels = read_map(path)
        return levels > (FOREGROUND_ABOVE if levels.max() > 1 else 0)


class Points(Layer):
    """Points such as fixations, as (H, W, 1) counts per pixel. Moving them blurs none.

    A file has a line `x,y` per point, in pixels from 0, or is a picture that is black but for them.

    Example:
        >>> Points.counted(np.array([[2, 0], [1.8, 0.1]]), (1, 3))[..., 0].tolist()
        [[0.0, 0.0, 2.0]]
    """

    extensions = (*EXTENSIONS, *_TEXT)

    @staticmethod
    def counted(points: np.ndarray, size: Size) -> np.ndarray:
        """Return the counts of (K, 2) x and y. A point outside counts at the nearest pixel."""
        x, y = np.rint(points).clip(0, (size[1] - 1, size[0] - 1)).astype(int).T
        counts = np.zeros((*size, 1), np.float32)
        np.add.at(counts, (y, x, 0), 1)
        return counts

    def read(self, path: Path, size: Size) -> np.ndarray:
        if path.suffix.lower() not in _TEXT:
            return _read_dots(path)
        rows = _read_rows(path)
        rows = rows[1:] if rows and [word.lower() for word in rows[0]] == ["x", "y"] else rows
        if any(len(row) != 2 for row in rows):
            raise SodlabError(f"{path} must have two numbers on each line, x and y.")
        points = np.array(rows, float).reshape(-1, 2)
        if not ((points >= -1) & (points <= size[::-1])).all():
            raise SodlabError(
                f"{path} has points outside its image of {size[1]}×{size[0]}. Put x first, and "
                "leave out those that lie beside the image."
            )
        return self.counted(points, size)

    def moved(self, values: "Tensor", transform: "Transform") -> "Tensor":
        return transform.counts(values)

    def as_input(self, values: "Tensor") -> "Tensor":
        return values.clamp(max=1)

    def shown(self, values: np.ndarray) -> np.ndarray:
        side = max(values.shape) // 128 * 2 + 1  # or a reduced picture would lose them
        return super().shown(cv2.dilate(values, np.ones((side, side), np.uint8))[..., None])


@dataclass(frozen=True, kw_only=True)
class Tags(Layer):
    """The classes that an image shows, as (1, 1, C): 1 for those, and 0 for the others.

    A file lists the classes' numbers, from 0.

    Args:
        count: How many classes there are.
        names: What they are called, in the order of their numbers, if that is known.

    Example:
        >>> Tags(count=3, names=["ant", "bee", "cat"]).caption(np.array([[[1, 0.001, 0.3]]]))
        'ant, cat 30%'
    """

    count: int
    names: Sequence[str] = ()

    extensions = _TEXT
    is_aligned: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_within("count", self.count, 1, _MOST_TAGS)
        if len(self.names) not in (0, self.count):
            raise SodlabError(f"names must have {self.count} entries, but has {len(self.names)}.")

    @property
    def channels(self) -> int:
        return self.count

    def read(self, path: Path, size: Size) -> np.ndarray:
        numbers = [int(word) for row in _read_rows(path) for word in row]
        if not all(0 <= number < self.count for number in numbers):
            raise SodlabError(f"{path} must hold numbers from 0 to {self.count - 1}.")
        return self.marking(numbers)

    def reading(self) -> list[object]:
        """Leave out the names, which change nothing that is learnt."""
        return Layer.reading(replace(self, names=()))

    def marking(self, numbers: Sequence[int]) -> np.ndarray:
        """Return the (1, 1, C) values of an image that shows these classes."""
        return np.isin(np.arange(self.count), numbers)[None, None]

    def moved(self, values: "Tensor", transform: "Transform") -> "Tensor":
        return transform.constants(values)

    def shown(self, values: np.ndarray) -> np.ndarray:
        """Show a stripe per class."""
        return super().shown(np.tile(values.reshape(1, -1, 1), (min(self.channels, 64), 1, 1)))

    def caption(self, values: np.ndarray) -> str:
        """Name the classes, with their shares where a step has mixed images."""
        names, shares = self.names or range(self.count), values.ravel().round(2)
        words = (
            f"{names[at]}" + f" {shares[at]:.0%}" * bool(shares[at] < 1)
            for at in np.flatnonzero(shares).tolist()
        )
        return ", ".join(words) or "none"

    def joined(self, members: Mapping[str, Layer]) -> Layer:
        names = {member: [*cast(Tags, layer).names] for member, layer in members.items()}
        if any(own != [*self.names] for own in names.values()):
            has = (f"{member} has {some_of(own) or 'no names'}" for member, own in names.items())
            raise SodlabError(
                f"One number would stand for several classes, as {'; '.join(has)}. Give the "
                "joined set one TagTable in their place."
            )
        return self


def _read_array(path: Path) -> np.ndarray:
    # Mapped, so that a header cannot ask for more memory than the file has bytes.
    return np.array(np.lib.format.open_memmap(path, mode="r"))


def _read_dots(path: Path) -> np.ndarray:
    levels = read_map(path)
    brightest = int(levels.max()) or 255
    dots = levels > brightest / 2  # which passes over the noise of a JPEG
    # A blurred point has as many pixels from a quarter to a half of its height as above.
    if np.count_nonzero(levels >= brightest / 4) > 1.5 * np.count_nonzero(dots):
        raise SodlabError(
            f"{path} is graded, as a blurred map is, but must be black with a bright pixel per "
            "point. Name the folder of the points themselves."
        )
    return dots


def _read_rows(path: Path) -> list[list[str]]:
    lines = path.read_text(encoding="utf-8-sig").replace('"', "").replace(",", " ").splitlines()
    return [line.split() for line in lines if line.strip()]
