"""A predictor with steps of post-processing around it."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np

from sodlab.data.resizing import Size, size_of
from sodlab.errors import SodlabError
from sodlab.inference.groups import Group
from sodlab.inference.postprocess.base import GroupPostProcessor, PostProcessor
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
        grouping = [type(step).__name__ for step in steps if isinstance(step, GroupPostProcessor)]
        if grouping and self.input_layers:
            raise SodlabError(
                f"{grouping[0]} sees a group's images alone, but the model also takes "
                f"{' and '.join(self.input_layers)}. Leave it out."
            )
        self.sees_groups = model.sees_groups or bool(grouping)

    @property
    def identity(self) -> str:  # type: ignore[override]
        return self._model.identity

    @property
    def network(self) -> Any:
        return self._model.network

    def __repr__(self) -> str:
        names = ", ".join(type(step).__name__ for step in self._steps)
        return f"{repr(self._model)[:-1]} with {names}>"

    def _for_group(self, group: Group) -> "PostProcessedPredictor":
        """Show each step the group in turn, with the steps before it as they are for that group."""
        fitted = PostProcessedPredictor(self._model._for_group(group), (), self.postprocess)
        for step in self._steps:
            if isinstance(step, GroupPostProcessor):
                fitted._steps += (step.for_group(group, _Inner(fitted, fitted._steps, step)),)
            else:
                fitted._steps += (step,)
        return fitted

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
        size: Size | None,
        scale: float,
    ) -> np.ndarray:
        image = np.ascontiguousarray(image).view()
        image.flags.writeable = False  # later views, and other steps, are made of it
        if not steps:
            return self._model._predict_at(image, layers, size, scale) / np.float32(255)
        *inner, step = steps
        predict = _Inner(self, inner, step, image, layers, size, scale)
        return _checked_saliency(step(image, predict), size_of(image), step)

    def _mirrored(self, layers: Layers, axes: Sequence[int]) -> Layers:
        # Only now, because baselines need not wait for torch.
        from sodlab.data.layers.transforms import Mirror
        from sodlab.data.layers.values import LayerValues

        values = LayerValues.of(self.input_layers, layers)
        values.move(Mirror([axis % 2 for axis in axes]))
        return values.arrays()


@dataclass(frozen=True)
class _Inner:
    """The `Predict` that a `caller` gets: the model, with the `steps` before that one.

    It passes on what outer steps ask for, so that sizes and scales combine in either order. The
    `layers` are those of the `original` image that the caller was given.
    """

    predictor: PostProcessedPredictor
    steps: Sequence[PostProcessor]
    caller: PostProcessor
    original: np.ndarray | None = None
    layers: Layers = field(default_factory=dict)
    size: Size | None = None
    scale: float = 1.0

    def __call__(
        self,
        image: np.ndarray,
        *,
        size: Size | None = None,
        scale: float = 1.0,
        mirrored: Sequence[int] = (),
    ) -> np.ndarray:
        _check_image(image, self.caller)
        if (layers := self.layers) and self.original is not None:
            if not np.array_equal(image, np.flip(self.original, tuple(mirrored))):
                raise SodlabError(
                    f"{type(self.caller).__name__} changes the image, which would no longer fit "
                    f"the model's {' and '.join(layers)}. Leave it out."
                )
            layers = self.predictor._mirrored(layers, mirrored) if mirrored else layers
        return self.predictor._run(self.steps, image, layers, size or self.size, scale * self.scale)

    def features(self, image: np.ndarray, grid: int) -> np.ndarray:
        _check_image(image, self.caller)
        return self.predictor._model._features(np.ascontiguousarray(image), grid)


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
