"""Step 1: making a background of an image, by painting its object away."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import cv2
import numpy as np
import torch

from sodlab.data.io.fingerprints import file_fingerprint, pictures_fingerprint
from sodlab.data.io.listing import list_pictures, stem_of
from sodlab.data.io.pictures import read_image
from sodlab.data.resizing import Size, resize_input, size_of
from sodlab.errors import SodlabError, check_within, first_line
from sodlab.onnx_session import open_session


class Hole(NamedTuple):
    """Where an object was.

    Attributes:
        mask: (H, W) uint8, 1 where the image is to be filled.
        weight: (H, W) float32, the filled image's share in the background.
    """

    mask: np.ndarray
    weight: np.ndarray

    @classmethod
    def around(cls, foreground: np.ndarray, margin: int, merge_margin: int, feather: int) -> "Hole":
        """Grow an (H, W) bool mask by `margin`. The weight is grown further, and box-blurred."""
        mask = cv2.dilate(foreground.view(np.uint8), _square(margin))
        merged = cv2.dilate(mask, _square(merge_margin)).astype(np.float32)
        return cls(mask, cv2.blur(merged, _square(feather).shape))

    def resized_mask(self, size: Size) -> np.ndarray:
        """Return the hole at another size, as bool, with every pixel that resizing mixes in."""
        return resize_input(self.mask * 255, size) > 0

    def merge(self, image: np.ndarray, filled: np.ndarray) -> np.ndarray:
        """Return `filled` around the hole and `image` elsewhere. All are (H, W, 3) uint8."""
        return cv2.blendLinear(filled, image, self.weight, 1 - self.weight)


class Scene(NamedTuple):
    """What an inpainter is given: a sample's `name`, its (H, W, 3) uint8 RGB `image` and `hole`."""

    name: str
    image: np.ndarray
    hole: Hole


class Inpainter(ABC):
    """A source of backgrounds. Several threads call it at once."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Return text that changes whenever the backgrounds would. It keys their cache."""

    @abstractmethod
    def background(self, name: str, image: np.ndarray, hole: Hole) -> np.ndarray:
        """Return the (H, W, 3) uint8 RGB background of the sample called `name`."""

    def batch_size(self, size: Size) -> int:
        """Return how many images of this size `backgrounds` takes at once."""
        return 1

    def backgrounds(self, scenes: Sequence[Scene]) -> list[np.ndarray]:
        """Return the backgrounds of one or more scenes of equal size."""
        return [self.background(*scene) for scene in scenes]

    @contextmanager
    def loaded(self, choose_device: Callable[[], torch.device]) -> Iterator[None]:
        """Hold what making backgrounds needs, for the length of the block."""
        yield


class DeviceInpainter(Inpainter):
    """An inpainter with a network, which is on the CPU unless it is `loaded` on a CUDA device."""

    _device = torch.device("cpu")

    @contextmanager
    def loaded(self, choose_device: Callable[[], torch.device]) -> Iterator[None]:
        self._unload()
        try:
            if (device := choose_device()).type == "cuda":
                vars(self)["_device"] = device  # no field, which would enter the hash
            _ = self._network  # or several threads would each load one
            yield
        finally:
            self._unload()
            torch.cuda.empty_cache()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_network"}

    @cached_property
    def _network(self) -> Any:
        return self._network_on(self._device)

    @abstractmethod
    def _network_on(self, device: torch.device) -> Any: ...

    def _unload(self) -> None:
        for name in ("_network", "_device"):
            vars(self).pop(name, None)


@dataclass(frozen=True)
class OpenCVInpainter(Inpainter):
    """Telea's fast marching (2004), which smears the colours within `radius` into the hole.

    Example:
        >>> image, foreground = np.full((9, 9, 3), 7, np.uint8), np.eye(9, dtype=bool)
        >>> OpenCVInpainter(radius=3).background("a", image, Hole.around(foreground, 0, 0, 0)).shape
        (9, 9, 3)
    """

    radius: int = 3

    def __post_init__(self) -> None:
        check_within("radius", self.radius, 1, 100)

    def fingerprint(self) -> str:
        return f"telea {self.radius}"

    def background(self, name: str, image: np.ndarray, hole: Hole) -> np.ndarray:
        return hole.merge(image, cv2.inpaint(image, hole.mask, self.radius, cv2.INPAINT_TELEA))


@dataclass(frozen=True, kw_only=True)
class OnnxInpainter(DeviceInpainter):
    """An inpainting network with one output, (1, 3, H, W).

    Attributes:
        file: The model on disk.
        hub_file: Or the model on Hugging Face, as `owner/repository/file.onnx`.
        side: The side of its square input; `None` keeps each image's own size.
        image_input: The name of its (1, 3, H, W) input, in [0, 1].
        mask_input: The name of its (1, 1, H, W) input, which is 1 in the hole.
        output_white: The output's value for white.
        bgr: Whether it takes and gives channels in OpenCV's order.

    Example:
        >>> inpainter = OnnxInpainter(file=Path("lama.onnx"), side=512)  # opened on its first use
    """

    file: Path | None = None
    hub_file: str | None = None
    side: int | None = 512
    image_input: str = "image"
    mask_input: str = "mask"
    output_white: float = 255.0
    bgr: bool = False

    def __post_init__(self) -> None:
        if (self.file is None) == (self.hub_file is None):
            raise SodlabError("Set one of file and hub_file.")
        if self.hub_file is not None and self.hub_file.count("/") < 2:
            raise SodlabError(f"hub_file='{self.hub_file}' must be OWNER/REPOSITORY/FILE.onnx.")
        if self.output_white <= 0 or not (self.side is None or 8 <= self.side <= 4096):
            raise SodlabError(
                "output_white must be above 0, and side null or within [8, 4096], "
                f"not {self.output_white} and {self.side}."
            )

    def fingerprint(self) -> str:
        use = (self.side, self.image_input, self.mask_input, self.output_white, self.bgr)
        return f"onnx {file_fingerprint(self._path)} {use}"

    def background(self, name: str, image: np.ndarray, hole: Hole) -> np.ndarray:
        size = (self.side, self.side) if self.side else size_of(image)
        order = slice(None, None, -1 if self.bgr else 1)
        pixels = resize_input(image, size).transpose(2, 0, 1)[None, order] / np.float32(255)
        mask = hole.resized_mask(size).astype(np.float32)[None, None]
        session = self._network
        try:
            output = session.run(None, {self.image_input: pixels, self.mask_input: mask})[0]
        except Exception as error:  # onnxruntime's errors share no other base
            inputs = ", ".join(f"{port.name} {port.shape}" for port in session.get_inputs())
            raise SodlabError(
                f"{self._path} fails on {name} ({first_line(error)}). It takes: {inputs}. "
                "Check inpainter.side, inpainter.image_input and inpainter.mask_input."
            ) from error

        if output.shape != pixels.shape or not np.isfinite(output).all():
            raise SodlabError(
                f"{self._path} must give finite values of shape {pixels.shape}, but does not on "
                f"{name}: the shape is {output.shape}. Choose another model."
            )
        levels = output[0, order].transpose(1, 2, 0) * (255 / self.output_white)
        if levels.max() > 4 * 255 or (levels.max() < 2 and image[hole.mask == 0].max() > 32):
            raise SodlabError(
                f"{self._path} gives values up to {output.max():.3g} on {name}, which does not fit "
                f"inpainter.output_white={self.output_white:g}. Set it to the model's white."
            )
        filled = np.rint(levels.clip(0, 255)).astype(np.uint8)
        return hole.merge(image, resize_input(filled, size_of(image)))

    @cached_property
    def _path(self) -> Path:
        if self.file:
            return self.file
        from huggingface_hub import hf_hub_download

        owner, repository, file = str(self.hub_file).split("/", 2)
        try:
            return Path(hf_hub_download(f"{owner}/{repository}", file))
        except Exception as error:  # the hub's client raises whatever its HTTP library does
            raise SodlabError(
                f"{self.hub_file} cannot be downloaded ({first_line(error)}). Download it on "
                "another machine, and set inpainter.file=FILE inpainter.hub_file=null."
            ) from error

    def _network_on(self, device: torch.device) -> Any:
        file, gpu = self._path, device.index if device.type == "cuda" else None
        try:
            return open_session(file, gpu=gpu, threads=1)  # the images are shared among threads
        except ImportError:
            raise SodlabError("This inpainter needs ONNX. Run: pip install onnxruntime") from None
        except Exception as error:
            raise SodlabError(
                f"{file} cannot be loaded as an ONNX model ({first_line(error)}). "
                "Check inpainter.file."
            ) from error


@dataclass(frozen=True)
class FolderInpainter(Inpainter):
    """Backgrounds that were made elsewhere, each named as its image and used as it is.

    Attributes:
        folder: Holds a picture for each training image.

    Example:
        >>> inpainter = FolderInpainter(Path("deepfill_backgrounds"))  # listed on its first use
    """

    folder: Path

    def fingerprint(self) -> str:
        return f"folder {pictures_fingerprint(self.folder)}"

    def background(self, name: str, image: np.ndarray, hole: Hole) -> np.ndarray:
        if len(files := self._files.get(name, [])) != 1:
            found = f"several: {', '.join(files)}" if files else "none"
            raise SodlabError(
                f"{self.folder} must hold one background for each training image, under its name. "
                f"For {name} it has {found}. Mend the folder, or check inpainter.folder."
            )
        return read_image(self.folder / files[0])

    @cached_property
    def _files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for file in list_pictures(self.folder):
            files.setdefault(normalize("NFC", stem_of(file)), []).append(file)
        return files


def _square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
