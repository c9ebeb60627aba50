"""Converting a path, a PIL image or an array to 8-bit RGB, and checking the layers beside it."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from sodlab.data.io.pictures import MAX_PIXELS, from_pillow, read_image
from sodlab.data.io.scales import Scale
from sodlab.data.layers.base import Layer
from sodlab.data.resizing import Size
from sodlab.errors import SodlabError

ImageLike = str | os.PathLike[str] | Image.Image | np.ndarray


def as_image(image: ImageLike, scale: Scale) -> np.ndarray:
    """Return an image as a viewer shows it, (H, W, 3) uint8 RGB. `scale` is for over 8 bits."""
    if isinstance(image, str | os.PathLike):
        if not (path := Path(image).expanduser()).is_file():
            raise SodlabError(f"There is no file {path}.")
        return read_image(path, scale)
    if isinstance(image, np.ndarray):
        return from_pillow(_from_array(image), "The array").as_image(scale)
    if isinstance(image, Image.Image):
        _check_size(image.height, image.width)
        return from_pillow(image, "The image").as_image(scale)
    raise SodlabError(
        f"Expected one image as a path, a PIL image or a NumPy array, but got a "
        f"{type(image).__name__}."
    )


def as_layers(
    given: Mapping[str, np.ndarray], wanted: Mapping[str, Layer], size: Size
) -> dict[str, np.ndarray]:
    """Return each layer that a model wants as (H, W, C) float32, for an image of this size."""
    if given.keys() != wanted.keys():
        call = ", ".join(["image", *(f"{name}=array" for name in wanted)])
        raise SodlabError(f"This model is called as model({call}).")
    return {name: layer.checked_input(given[name], name, size) for name, layer in wanted.items()}


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise SodlabError(
            f"Expected one image as (H, W), (H, W, 3) or (H, W, 4), but got {array.shape}. "
            "Channels come last."
        )
    _check_size(*array.shape[:2])
    return Image.fromarray(_to_uint8(array[..., 0] if array.shape[2:] == (1,) else array))


def _check_size(height: int, width: int) -> None:
    if not 0 < height * width <= MAX_PIXELS:
        raise SodlabError(f"Expected 1 to {MAX_PIXELS:,} pixels, but got {width}×{height}.")


def _to_uint8(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind != "f":
        raise SodlabError(f"Expected uint8, or floats in [0, 1], but got {array.dtype}.")
    levels = np.rint(array.astype(np.float32) * 255)
    if not 0 <= levels.min() <= levels.max() <= 255:
        raise SodlabError(
            f"Expected floats in [0, 1], but got values from {array.min():g} to {array.max():g}. "
            "Pass the image before any normalisation, and 0-255 values as uint8."
        )
    return levels.astype(np.uint8)
