"""The predictor of a trained network."""

import math
from collections.abc import Sequence
from functools import cached_property
from threading import Lock

import numpy as np
import torch

from sodlab.data.batches import (
    MOST_NATIVE_PIXELS,
    SHORTEST_NATIVE_SIDE,
    NetworkInput,
    images_per_prediction,
)
from sodlab.data.resizing import ImageSize, Size, as_size, size_of
from sodlab.errors import SodlabError, first_line
from sodlab.inference.predictor import Layers, Predictor
from sodlab.models import Backbone, Network
from sodlab.precision import in_float32
from sodlab.training.checkpoints import weights_digest
from sodlab.training.module import SaliencyModule, as_network_images

# Prediction sets torch's global precision, and passes side by side would only take more memory.
_one_pass_at_a_time = Lock()


class NetworkPredictor(Predictor[NetworkInput]):
    """Resizes images as in training, and runs them through a module on its device.

    Args:
        module: In evaluation mode.
        image_size: The network's input, as a side or (H, W); `None` keeps each image's own size.
        batch_size: Images per batch.

    `sodlab.load(RUN)` returns one, and `Predictor` shows its use.
    """

    def __init__(
        self, module: SaliencyModule, image_size: ImageSize | None, batch_size: int
    ) -> None:
        self._module, self._image_size = module, image_size
        self.scale, self.input_layers = module.image_scale, module.input_layers
        self._batch_size = images_per_prediction(image_size, batch_size)

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        return weights_digest(self._module.network.state_dict())

    @property
    def network(self) -> Network:
        return self._module.network

    def __repr__(self) -> str:
        return f"<sodlab {type(self._module.network).__name__} on {self._module.device}>"

    def _preprocess(self, image: np.ndarray, **layers: np.ndarray) -> NetworkInput:
        return NetworkInput.of(image, self._image_size, self._module.input_handling, layers)

    def _predict_batch(self, batch: Sequence[NetworkInput]) -> list[np.ndarray]:
        return [levels.cpu().numpy() for levels in self._module.predict_maps(batch)]

    def _predict_at(
        self, image: np.ndarray, layers: Layers, size: Size | None, scale: float
    ) -> np.ndarray:
        is_usual = size is None and scale == 1
        seen = self._image_size if is_usual else self._scaled(size, size_of(image), scale)
        network_input = NetworkInput.of(image, seen, self._module.input_handling, layers)
        try:
            with _one_pass_at_a_time:
                return self._predict_batch([network_input])[0]
        except (AssertionError, RuntimeError) as error:  # timm's refusal of a size, and torch's
            if is_usual:
                raise
            height, width = size_of(network_input.image)
            raise SodlabError(
                f"The network fails on an input of {width}×{height} ({first_line(error)}). "
                "Post-process it without another size or scale."
            ) from error

    def _features(self, image: np.ndarray, grid: int) -> np.ndarray:
        module = self._module
        backbones = [part for part in module.network.modules() if isinstance(part, Backbone)]
        if not backbones or self.input_layers:
            lack = "takes more than the image" if backbones else "has no backbone"
            raise SodlabError(
                f"A step compares a backbone's features of images, but this "
                f"{type(module.network).__name__} {lack}. Leave the step out."
            )
        pixels = torch.from_numpy(self._preprocess(image).image).to(module.device)
        with _one_pass_at_a_time, torch.no_grad(), in_float32(module.device):
            finest, *others = backbones[0](as_network_images(pixels.permute(2, 0, 1)[None]))
        *_, level = finest, *(level for level in others if min(level.shape[2:]) >= grid)
        return level[0].permute(1, 2, 0).cpu().numpy()

    def _scaled(self, size: Size | None, own_size: Size, scale: float) -> Size:
        """Scale the size that is asked for, or the usual one, within the limits of native sizes."""
        usual = as_size(self._image_size) if self._image_size else None
        height, width = size or usual or own_size
        most_scale = math.sqrt(max(MOST_NATIVE_PIXELS, math.prod(usual or ())) / (height * width))
        scale = min(scale * min(most_scale, 1), most_scale)
        rows, columns = (max(round(scale * side), SHORTEST_NATIVE_SIDE) for side in (height, width))
        return rows, columns
