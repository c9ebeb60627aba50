"""The predictor of a trained network."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sodlab.data.batches import NetworkInput, images_per_prediction
from sodlab.data.resizing import ImageSize
from sodlab.inference.predictor import Predictor
from sodlab.models import Network
from sodlab.training.checkpoints import weights_digest
from sodlab.training.module import SaliencyModule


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
        self.scale = module.image_scale
        self._batch_size = images_per_prediction(image_size, batch_size)

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        return weights_digest(self._module.network.state_dict())

    @property
    def network(self) -> Network:
        return self._module.network

    def __repr__(self) -> str:
        return f"<sodlab {type(self._module.network).__name__} on {self._module.device}>"

    def _preprocess(self, image: np.ndarray) -> NetworkInput:
        return NetworkInput.of(image, self._image_size)

    def _predict_batch(self, batch: Sequence[NetworkInput]) -> list[np.ndarray]:
        return [levels.cpu().numpy() for levels in self._module.predict_maps(batch)]
