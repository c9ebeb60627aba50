"""A predictor with steps of post-processing around it."""

from collections.abc import Sequence
from contextlib import nullcontext
from threading import Lock
from typing import Any

import numpy as np

from sodlab.data.resizing import Size, size_of
from sodlab.errors import SodlabError
from sodlab.inference.postprocess.base import PostProcessor
from sodlab.inference.predictor import Layers, Predictor
from sodlab.runs.results import PostProcessing

# Larger images take turns, since each holds several float maps of its size.
_MOST_PIXELS_SIDE_BY_SIDE = 500_000
_ROUNDING = 1e-3


class PostProcessedPredictor(Predictor[np.ndarray]):
    """Runs each step around the model and the steps before it, and rounds to 8 bits at the end.

    All the work is preprocessing, so that it runs in threads, and no batch of images is kept.

    Args:
        model: A network's or a baseline's predictor.
        steps: From the innermost to the outermost.
        postprocess: How results and pictures name the steps.
    """

    def __init__(
        self,
        model: Predictor[Any],
        steps: Sequence[PostProcessor],
        postprocess: PostProcessing | None = None,
    ) -> None:
        self._model, self._steps, self._large_image = model, tuple(steps), Lock()
        self.scale, self.postprocess = model.scale, postprocess
        self.input_layers = model.input_layers

    @property
    def identity(self) -> str:  # type: ignore[override]
        return self._model.identity

    @property
    def network(self) -> Any:
        return self._model.network

    def __repr__(self) -> str:
        names = ", ".join(type(step).__name__ for step in self._steps)
        return f"{repr(self._model)[:-1]} with {names}>"

    def _preprocess(self, image: np.ndarray, **layers: np.ndarray) -> np.ndarray:
        height, width = size_of(image)
        with self._large_image if height * width > _MOST_PIXELS_SIDE_BY_SIDE else nullcontext():
            levels = self._run(self._steps, image, layers, None, 1.0) * 255
            return np.rint(levels, out=levels).astype(np.uint8)

    def _predict_batch(self, batch: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(batch)

    def _run(
        self,
        steps: Sequence[PostProcessor],
        image: np.ndarray,
        layers: Layers,
        outer_size: Size | None,
        outer_scale: float,
    ) -> np.ndarray:
        """Pass on what outer steps ask for, so that sizes and scales combine in either order."""
        image = np.ascontiguousarray(image).view()
        image.flags.writeable = False  # later views, and other steps, are made of it
        if not steps:
            return self._model._predict_at(image, layers, outer_size, outer_scale) / np.float32(255)
        original, (*inner, step) = image, steps

        def predict(
            image: np.ndarray,
            *,
            size: Size | None = None,
            scale: float = 1.0,
            mirrored: Sequence[int] = (),
        ) -> np.ndarray:
            _check_image(image, step)
            if layers and not np.array_equal(image, np.flip(original, tuple(mirrored))):
                raise SodlabError(
                    f"{type(step).__name__} changes the image, which would no longer fit the "
                    f"model's {' and '.join(layers)}. Leave it out."
                )
            moved = self._mirrored(layers, mirrored) if layers and mirrored else layers
            return self._run(inner, image, moved, size or outer_size, scale * outer_scale)

        return _checked_saliency(step(image, predict), size_of(image), step)

    def _mirrored(self, layers: Layers, axes: Sequence[int]) -> Layers:
        # Only now, because baselines need not wait for torch.
        from sodlab.data.layers.transforms import Mirror
        from sodlab.data.layers.values import LayerValues

        values = LayerValues.of(self.input_layers, layers)
        values.move(Mirror([axis % 2 for axis in axes]))
        return values.arrays()


def _check_image(image: object, step: PostProcessor) -> None:
    is_rgb = isinstance(image, np.ndarray) and image.shape[2:] == (3,) and image.size
    if not (is_rgb and np.asarray(image).dtype == np.uint8):
        raise SodlabError(
            f"{type(step).__name__} must give `predict` an (H, W, 3) uint8 array, but gave "
            f"{_describe(image)}."
        )


def _checked_saliency(saliency: object, size: Size, step: PostProcessor) -> np.ndarray:
    wanted = f"{type(step).__name__} must return a {size} array of floats in [0, 1]"
    if not (
        isinstance(saliency, np.ndarray) and saliency.shape == size and saliency.dtype.kind in "fb"
    ):
        raise SodlabError(f"{wanted}, but returned {_describe(saliency)}.")
    least, most = float(saliency.min()), float(saliency.max())
    if not -_ROUNDING <= least <= most <= 1 + _ROUNDING:
        raise SodlabError(f"{wanted}, but returned values from {least:g} to {most:g}.")
    saliency = saliency.astype(np.float32, copy=False)
    return saliency if least >= 0 and most <= 1 else saliency.clip(0, 1)


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.shape} {value.dtype}"
    return f"a {type(value).__name__}"
