"""The interface that networks and baselines share, from an image to its 8-bit saliency map."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import groupby, islice
from types import MappingProxyType
from typing import Any, Generic, TypeVar

import numpy as np

from sodlab.data.io.scales import Scale
from sodlab.data.layers.base import Layer
from sodlab.data.resizing import Size, resize_input, resize_map, size_of
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError
from sodlab.inference.groups import Group
from sodlab.inference.images import ImageLike, as_image, as_layers
from sodlab.inference.size_limit import limited_size
from sodlab.runs.results import PostProcessing

Item = TypeVar("Item")
Input = TypeVar("Input")
Layers = Mapping[str, np.ndarray]
"""An image's input layers by name, as (H, W, C) float32."""


class Predictor(ABC, Generic[Input]):
    """A trained network or a baseline, which `sodlab.load` returns. Call it on an image.

    A subclass preprocesses each image alone, in threads, and then predicts in batches.

    Attributes:
        identity: A baseline's name, or the digest of a network's weights.
        scale: How images of more than 8 bits are read: as a network's training set was.
        postprocess: How results and pictures name its post-processing, if it has any.
        input_layers: The layers that it takes beside the image, by name.
        sees_groups: Whether an image's map depends on the other images of its group.

    Example:
        >>> import sodlab
        >>> predictor = sodlab.load("hc")
        >>> saliency = predictor(np.zeros((48, 64, 3), np.uint8))
        >>> saliency.shape, saliency.dtype
        ((48, 64), dtype('uint8'))
    """

    identity: str
    scale = Scale()
    postprocess: PostProcessing | None = None
    input_layers: Mapping[str, Layer] = MappingProxyType({})
    sees_groups = False
    _batch_size = 1

    @property
    def network(self) -> Any:
        """The `nn.Module`, which takes (N, 3, H, W) RGB in [0, 1] and returns `Logits`."""
        raise SodlabError(
            f"{self.identity} is a baseline, which has no network. Call it on an image, or load a "
            "run folder."
        )

    def __call__(self, image: ImageLike, **layers: np.ndarray) -> np.ndarray:
        """Return the (H, W) uint8 map that `sodlab predict` would write.

        Args:
            image: A path, a PIL image, or an (H, W), (H, W, 3) RGB or (H, W, 4) RGBA array, of
                uint8 or of floats in [0, 1].
            layers: The (H, W) or (H, W, C) values of each input layer, as its kind defines them.
        """
        pixels = as_image(image, self.scale)
        values = as_layers(layers, self.input_layers, size_of(pixels))
        return self._predict_batch([self._preprocess(pixels, **values)])[0]

    def predict_group(self, images: Iterable[ImageLike]) -> list[np.ndarray]:
        """Return an (H, W) uint8 map for each image of a group that shows a common object.

        Unless the predictor `sees_groups`, they are the maps that each image gets alone.
        """
        is_one_array = isinstance(images, np.ndarray) and images.ndim < 4
        if is_one_array or isinstance(images, str) or not isinstance(images, Iterable):
            raise SodlabError(
                f"Expected a list of images, but got one {type(images).__name__}. For a folder, "
                "pass sorted(Path(folder).iterdir())."
            )
        as_layers({}, self.input_layers, (0, 0))  # which refuses a model that needs any
        images, read = list(images), partial(as_image, scale=self.scale)
        predictor = self._for_group(Group(images, read)) if images else self
        return [saliency_map for _, saliency_map in predict_each(predictor, images, read)]

    def _for_group(self, group: Group) -> "Predictor[Input]":
        """Return the predictor for the images of this group, which keeps little of them."""
        return self

    def _features(self, image: np.ndarray, grid: int) -> np.ndarray:
        """Return what `Predict.features` does. It must be thread-safe."""
        raise SodlabError(
            f"{self.identity} is a baseline, which has no features for a step to compare. Give a "
            "run folder, or use the baseline cbcs."
        )

    @abstractmethod
    def _preprocess(self, image: np.ndarray) -> Input:
        """Return the model's input for an (H, W, 3) uint8 RGB image. It must be thread-safe.

        With `input_layers`, it gets their values as keyword arguments.
        """

    @abstractmethod
    def _predict_batch(self, batch: Sequence[Input]) -> list[np.ndarray]:
        """Return an (H, W) uint8 map per image, at the image's size."""

    def _predict_at(
        self, image: np.ndarray, layers: Layers, size: Size | None, scale: float
    ) -> np.ndarray:
        """Return an image's (H, W) uint8 map, for post-processing. It must be thread-safe.

        The model sees the image at `scale` times the `size`, or times its usual one.
        """
        height, width = limited_size(size or size_of(image))
        seen = limited_size((max(round(scale * height), 1), max(round(scale * width), 1)))
        (saliency_map,) = self._predict_batch([self._preprocess(resize_input(image, seen))])
        return resize_map(saliency_map, size_of(image))


def predict_each(
    predictor: Predictor[Input],
    items: Iterable[Item],
    read: Callable[[Item], np.ndarray | None],
    read_layers: Callable[[Item], Layers] = lambda _: {},
) -> Iterator[tuple[Item, np.ndarray]]:
    """Yield the items in order, each with its map. Memory does not grow with their number.

    Args:
        predictor: What makes the maps.
        items: One per image, such as paths or samples.
        read: Gives an item's (H, W, 3) uint8 RGB image, or `None` to leave the item out.
        read_layers: Gives its values of the predictor's `input_layers`.
    """

    def prepare(item: Item) -> tuple[Item, Input] | None:
        image = read(item)
        return None if image is None else (item, predictor._preprocess(image, **read_layers(item)))

    ready = filter(None, map_in_threads(prepare, items))
    while batch := list(islice(ready, predictor._batch_size)):
        batched_items, inputs = zip(*batch, strict=True)
        yield from zip(batched_items, predictor._predict_batch(inputs), strict=True)


def predict_in_groups(
    predictor: Predictor[Any],
    items: Iterable[Item],
    read: Callable[[Item], np.ndarray | None],
    read_layers: Callable[[Item], Layers],
    group_of: Callable[[Item], Group],
) -> Iterator[tuple[Item, np.ndarray]]:
    """Do as `predict_each`, but first show a predictor that `sees_groups` each item's group."""
    if not predictor.sees_groups:
        yield from predict_each(predictor, items, read, read_layers)
        return
    for_group = cache(predictor._for_group)  # a subfolder may come between two of a folder's images
    for group, members in groupby(items, group_of):
        yield from predict_each(for_group(group), members, read, read_layers)
