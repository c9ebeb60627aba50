"""A picture of a few predictions."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from sodlab.atomic import open_atomically
from sodlab.data.batches import NetworkInput
from sodlab.data.file_pairs import image_for_model
from sodlab.data.layers.base import load_layers
from sodlab.data.resizing import ImageSize, resize_input
from sodlab.data.sets import Sample
from sodlab.training.module import SaliencyModule

_COLUMNS = 6
_TILE = (160, 160)
_GAP = 2

TargetPicture = Callable[[Sample], np.ndarray]
"""Gives a sample's mask, or a picture of what stands in its place."""


def draw_panel(
    module: SaliencyModule,
    samples: Sequence[Sample],
    image_size: ImageSize | None,
    target_of: TargetPicture,
) -> np.ndarray:
    """Return (H, W, 3) uint8: a column per sample, with its inputs, target and prediction."""
    columns = []
    for sample in samples[:_COLUMNS]:
        image = image_for_model(sample, module.image_scale)
        layers = load_layers(module.input_layers, sample)
        network_input = NetworkInput.of(image, image_size, module.input_handling, layers)
        (prediction,) = module.predict_maps([network_input])
        inputs = [module.input_layers[name].shown(values) for name, values in layers.items()]
        pictures = (image, *inputs, target_of(sample), prediction.cpu().numpy())
        columns.append(np.concatenate([_tile(picture) for picture in pictures]))
    return np.concatenate(columns, axis=1)


def save_panel(file: Path, panel: np.ndarray) -> None:
    """Keep a panel as a picture."""
    with open_atomically(file) as stream:
        Image.fromarray(panel).save(stream, format="JPEG", quality=90)


def _tile(picture: np.ndarray) -> np.ndarray:
    tile = np.broadcast_to(np.atleast_3d(resize_input(picture, _TILE)), (*_TILE, 3))
    return np.pad(tile, ((_GAP, _GAP), (_GAP, _GAP), (0, 0)), constant_values=128)
