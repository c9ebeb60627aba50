"""What the libraries' steps share: building a transform by name, anew for each epoch."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from sodlab.augment.schedules import Epoch, Schedule, schedules_in
from sodlab.errors import SodlabError, suggest

_REFUSED = {
    name: reason
    for reason, names in {
        "the network normalises its input itself": "Normalize Denormalize ToFloat FromFloat",
        "sodlab makes the tensors itself": "ToTensorV2 ToTensor3D",
        "it draws on files or on further images": (
            "FDA HistogramMatching PixelDistributionAdaptation Mosaic OverlayElements TextImage"
        ),
        "it needs bounding boxes": (
            "AtLeastOneBBoxRandomCrop BBoxSafeRandomCrop RandomCropNearBBox RandomSizedBBoxSafeCrop"
        ),
        "kornia cannot apply it to saliency masks": (
            "PatchMix RandomCutMixV2 RandomJigsaw RandomMixUpV2 RandomMosaic RandomTransplantation"
        ),
        "it downloads and runs a diffusion model": "RandomDissolving",
        "it calls any function": "Lambda",
    }.items()
    for name in names.split()
}


class LibraryStep(ABC):
    """A library's `transform`, by its class's name. Any number in `arguments` may be a schedule."""

    def __init__(self, transform: str, arguments: dict[str, Any] | None = None) -> None:
        self.transform, self.arguments = transform, arguments or {}
        self._latest: dict[bool, tuple[Epoch, Any]] = {}
        if transform in _REFUSED:
            raise SodlabError(f"{transform} cannot be a step: {_REFUSED[transform]}. Remove it.")
        if transform not in (known := self._classes()):
            raise SodlabError(
                f"{type(self).__name__} has no transform '{transform}' for images with masks. "
                f"{suggest(transform, known.keys() - _REFUSED.keys())}"
            )
        takes = inspect.signature(known[transform].__init__).parameters  # type: ignore[misc]
        if unknown := sorted(self.arguments.keys() - takes.keys()):
            offer = suggest(unknown[0], takes.keys() - {"self"})
            raise SodlabError(f"{transform} takes no argument '{unknown[0]}'. {offer}")
        self.checked_transforms()  # so that a bad value does not wait for its epoch

    def checked_transforms(self) -> list[Any]:
        """Build the library's transform for each epoch at which its schedules are checked."""
        schedules = [schedule for _, schedule in schedules_in(self.arguments)]
        epochs = {Epoch(0, 2)}.union(*(schedule.checked_epochs() for schedule in schedules))
        return [*map(self._built, epochs)]

    @abstractmethod
    def _classes(self) -> dict[str, type]:
        """Return what may be built."""

    @abstractmethod
    def _with_masks(self, transform: Any) -> Any:
        """Wrap a transform in what applies it to image and mask alike."""

    @abstractmethod
    def _with_layers(self, transform: Any) -> Any:
        """Wrap it in what moves planes of floats as it moves masks, but always linearly."""

    def _built(self, epoch: Epoch) -> Any:
        with self._errors_named():
            return self._classes()[self.transform](**self._resolve(self.arguments, epoch))

    def _resolve(self, value: Any, epoch: Epoch) -> Any:
        if isinstance(value, Schedule):
            number = value.at(epoch)
            # The libraries take an integer for pixels or a count, and a float up to 1 for a share.
            return int(number) if number == int(number) and abs(number) > 1 else number
        if isinstance(value, type(self)):
            return value._built(epoch)
        if isinstance(value, dict):
            return {name: self._resolve(inner, epoch) for name, inner in value.items()}
        if isinstance(value, list | tuple):
            return self._as_argument([self._resolve(inner, epoch) for inner in value])
        return value

    def _as_argument(self, items: list[Any]) -> Any:
        """Return a config's list in the form that the transform takes."""
        return tuple(items)

    def _pipeline(self, epoch: Epoch, *, for_layers: bool = False) -> Any:
        if for_layers not in self._latest or self._latest[for_layers][0] != epoch:
            wrap = self._with_layers if for_layers else self._with_masks
            self._latest[for_layers] = epoch, wrap(self._built(epoch))
        return self._latest[for_layers][1]

    @contextmanager
    def _errors_named(self, remedy: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each transform fails in its own way
            cause = " ".join(_cause_of(error).split())[:300] or type(error).__name__
            remedy = remedy or "Check its arguments."
            raise SodlabError(f"{self.transform} fails ({cause}). {remedy}") from error


def subclasses_in(library: Any, *bases: type) -> dict[str, type]:
    """Return, by name, the classes of a module that derive from these."""
    classes = {name: kind for name, kind in vars(library).items() if isinstance(kind, type)}
    return {name: kind for name, kind in classes.items() if issubclass(kind, bases)}


def _cause_of(error: Exception) -> str:
    """Return a library's message, or the argument that albumentations' schema has refused."""
    if not isinstance(error.__cause__, ValidationError):
        return str(error)
    first, *others = error.__cause__.errors()
    # An argument of several possible types has a fault for each.
    faults = [first, *(fault for fault in others if fault["loc"][:1] == first["loc"][:1])]
    messages = (fault["msg"].removeprefix("Value error, ").rstrip(".") for fault in faults)
    cause = "; ".join(dict.fromkeys(messages))
    if any(fault["type"] == "int_from_float" for fault in faults):
        cause += "; of the schedules, only StepSchedule keeps it whole"
    return f"{first['loc'][0]} has {first['input']!r}: {cause}" if first["loc"] else cause
