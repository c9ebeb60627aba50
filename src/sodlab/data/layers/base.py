"""The base class of layers: how one is found, read, checked, moved and shown."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, cast

import numpy as np
from pydantic_core import core_schema

from sodlab.console import Progress
from sodlab.data.checks.cache import active_cache
from sodlab.data.file_pairs import check_unchanged, image_size_of
from sodlab.data.findings import Findings, named
from sodlab.data.io.fingerprints import fingerprint_of, picture_fingerprint
from sodlab.data.io.listing import casefolded, list_pictures, stem_of
from sodlab.data.io.pictures import EXTENSIONS, read_map
from sodlab.data.io.stamps import file_stamp
from sodlab.data.keys import SampleKey
from sodlab.data.resizing import Size, size_of
from sodlab.data.sets import Inventory, Sample
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError, describe

if TYPE_CHECKING:
    from torch import Tensor

    from sodlab.data.layers.transforms import Transform

Reader = Callable[[], np.ndarray]
"""Gives one sample's values of a layer. It must pickle, to reach loader workers."""


class Attachment(NamedTuple):
    """The `layer` as a set offers it, its `readers` by sample name, and a digest of its content."""

    layer: "Layer"
    readers: Mapping[str, Reader]
    fingerprint: str


@dataclass(frozen=True, kw_only=True)
class Layer:
    """What a sample has beside its image and mask. A subclass is a kind, such as depth.

    Values are (H, W, C) float32 at the image's size, and (N, C, H, W) in a batch. Unless a
    subclass says otherwise, they are a grey picture in [0, 1], which moves with the image.

    Args:
        folder: Holds a file for each image, under the image's name. For a lone image, it may be
            that file.
        suffix: What those files' names add to their images', such as `_depth`.
        unequal_sizes: Whether a file of another size than its image is refused or stretched.

    Attributes:
        channels: C.
        extensions: Of the files that `read` takes, in lower case.
        is_aligned: Whether the values lie on the image's pixels. Tags do not.
        slices: Of how many pictures of one kind the channels consist, as a focal stack's do.
        is_independent: Whether they owe nothing to the image, so that any policy may change that.

    Example:
        >>> class Thermal(Layer):
        ...     extensions = (".npy",)
        ...
        ...     def read(self, path, size):
        ...         return np.load(path) / 100
        >>> Thermal().checked(np.zeros((4, 6)), "cat.npy", (4, 6)).shape
        (4, 6, 1)
    """

    folder: Path | None = None
    suffix: str = ""
    unequal_sizes: Literal["error", "resize"] = "error"

    extensions: ClassVar[tuple[str, ...]] = EXTENSIONS
    is_aligned: ClassVar[bool] = True
    slices = 1
    is_independent: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        # Only fields enter a fingerprint, so sets that are read differently would pass for one.
        if "__init__" in vars(cls) and "__dataclass_fields__" not in vars(cls):
            raise SodlabError(
                f"The layer {cls.__name__} cannot have an __init__. Make its arguments the fields "
                "of a @dataclass(frozen=True, kw_only=True)."
            )

    @property
    def channels(self) -> int:
        return 1

    @property
    def second_set(self) -> Inventory | None:
        """The checked set whose images the values are, if they are not the sample's own."""
        return None

    def read(self, path: Path, size: Size) -> np.ndarray:
        """Return a file's (H, W) or (H, W, C) values. `size` is its image's."""
        return read_map(path) / np.float32(255)

    def moved(self, values: "Tensor", transform: "Transform") -> "Tensor":
        """Return (N, C, H, W) values as a step has moved their images, and 0 where it filled."""
        return transform.planes(values)

    def as_input(self, values: "Tensor") -> "Tensor":
        """Return (N, C, H, W) values as a network takes them, in [0, 1]."""
        return values

    def shown(self, values: np.ndarray) -> np.ndarray:
        """Return a picture of (H, W, C) values, as uint8 RGB."""
        colours = values[..., :3] if values.shape[2] >= 3 else values[..., [0, 0, 0]]
        return np.rint(255 * colours.clip(0, 1)).astype(np.uint8)

    def caption(self, values: np.ndarray) -> str:
        """Return the words that go with that picture, if it needs any."""
        return ""

    def joined(self, members: Mapping[str, "Layer"]) -> "Layer":
        """Return the layer of a joined set, given each member's. This one is the first.

        Each member's files are read by its own layer. A kind whose arguments matter after that
        overrides this, and raises a `SodlabError` if they do not go together.
        """
        return self

    def attach(self, name: str, samples: Sequence[Sample], findings: Findings) -> Attachment:
        """Find and check each sample's file. A layer that comes from elsewhere overrides this."""
        files = self.find_files(name, samples, findings)
        table = active_cache().table(str(self.folder), str)

        def inspect(sample: Sample) -> LayerFile | str:
            path, size = files[sample.name], image_size_of(sample)

            def checked_digest() -> str:
                file = LayerFile(self, path, picture_fingerprint(path), size)
                file()
                return file.digest

            try:
                key = [str(path), repr(self), size]
                return LayerFile(
                    self, path, table.get_or_compute(key, file_stamp(path), checked_digest), size
                )
            except (SodlabError, OSError) as error:
                return describe(error)

        found, readers = [sample for sample in samples if sample.name in files], {}
        with Progress(f"Checking {findings.key}.layers.{name}", len(found)) as progress:
            for sample, file in zip(found, map_in_threads(inspect, found), strict=True):
                if isinstance(file, str):
                    findings.fault(file)
                else:
                    readers[sample.name] = file
                progress.advance()
        digests = {sample: file.digest for sample, file in readers.items()}
        return Attachment(self, readers, fingerprint_of([self.reading(), digests]))

    def find_files(
        self, name: str, samples: Sequence[Sample], findings: Findings
    ) -> dict[str, Path]:
        """Return the file of each sample that has one, and report the others."""
        if len(samples) == 1 and self.folder and self.folder.is_file():
            return {samples[0].name: self.folder}
        folder, by_stem = self.existing_folder(name, findings), defaultdict(list)
        for file in (listed := list_pictures(folder, extensions=self.extensions)):
            by_stem[casefolded(stem_of(file))].append(folder / file)
        files, missing, several = {}, [], []
        for sample in samples:
            image = getattr(sample, "image_path", None)
            match [
                path for path in by_stem[casefolded(sample.name + self.suffix)] if path != image
            ]:
                case []:
                    missing.append(f"{sample.name}{self.suffix}.*")
                case [path]:
                    files[sample.name] = path
                case paths:
                    several.append(" = ".join(path.name for path in paths))
        if missing:
            example = f"Its files are named like {listed[0]}. " if listed and not files else ""
            findings.fault(
                f"Files of the layer {name} that {self.folder} lacks {named(missing)}. {example}"
                f"Add them, or set {findings.setting(f'layers.{name}.suffix')}SUFFIX."
            )
        if several:
            findings.fault(
                f"Files in {self.folder} that have one name {named(several)}. Keep one of each."
            )
        return files

    def existing_folder(self, name: str, findings: Findings) -> Path:
        """Return the `folder`, or say how to set it."""
        if not (self.folder and self.folder.is_dir()):
            lack = f"There is no folder {self.folder}" if self.folder else "No folder is given"
            remedy = f"Set {findings.setting(f'layers.{name}.folder')}FOLDER."
            raise SodlabError(f"{lack} for the layer {name}. {remedy}")
        return self.folder

    def reading(self) -> list[object]:
        """Return the class and the arguments that change what a file means, for a fingerprint."""
        places = {field.name for field in fields(Layer)}
        changed = {
            field.name: repr(value)
            for field in fields(self)
            if field.name not in places
            and (value := getattr(self, field.name)) != field.default
            and not isinstance(value, Path)
        }
        return [type(self).__name__, changed]

    def load(self, sample: Sample, name: str) -> np.ndarray:
        """Return the (H, W, C) float32 values that a sample has under this name."""
        return self.checked(cast(Any, sample).layer(name), f"The layer {name} of {sample.name}")

    def draw(self, sample: Sample, name: str, key: SampleKey, seed: int) -> np.ndarray:
        """Return those values for training. An override may choose them by the key and the seed."""
        return self.load(sample, name)

    def checked(self, values: Any, source: object, size: Size | None = None) -> np.ndarray:
        """Return values as (H, W, C) float32, or refuse them. `size` is their image's."""
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
            raise SodlabError(f"{source} holds no array of numbers.")
        planes = values[..., None] if values.ndim == 2 else values
        if planes.ndim != 3 or planes.shape[2] != self.channels or not planes.size:
            raise SodlabError(
                f"{source} has the shape {values.shape}, but {type(self).__name__} needs "
                f"(H, W, {self.channels})."
            )
        is_binding = self.is_aligned and self.unequal_sizes == "error"
        if size is not None and is_binding and size_of(planes) != size:
            raise SodlabError(
                f"{source} is {planes.shape[1]}×{planes.shape[0]}, but its image is "
                f"{size[1]}×{size[0]}. Mend it, or give its layer unequal_sizes=resize."
            )
        planes = np.require(planes, np.float32, ["C", "W"])
        if not np.isfinite(planes).all():
            raise SodlabError(f"{source} holds NaN or infinity. Fill those in.")
        return planes

    def checked_input(self, values: Any, name: str, size: Size) -> np.ndarray:
        """Do the same for an array that a caller hands a model, which may be on the wrong scale."""
        planes = self.checked(values, name, size)
        if type(self).as_input is Layer.as_input and not 0 <= planes.min() <= planes.max() <= 1:
            raise SodlabError(
                f"{name} must lie in [0, 1], but has values from {planes.min():g} to "
                f"{planes.max():g}. {type(self).__name__}'s method `read` gives those of a file."
            )
        return planes

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        """Keep a node without `_target_` from passing for this base class."""
        return core_schema.is_instance_schema(cls)


def load_layers(layers: Mapping[str, Layer], sample: Sample) -> dict[str, np.ndarray]:
    """Return a sample's (H, W, C) float32 values of each of these layers."""
    return {name: layer.load(sample, name) for name, layer in layers.items()}


@dataclass(frozen=True, slots=True)
class LayerFile:
    """The `Reader` of a file, which fails if that has changed since it was checked."""

    layer: Layer
    path: Path
    digest: str
    image_size: Size

    def __call__(self) -> np.ndarray:
        try:
            values = self.layer.read(self.path, self.image_size)
        except SodlabError:
            raise
        except (EOFError, OSError, ValueError) as error:
            raise SodlabError(f"{self.path} cannot be read ({error!s:.200}).") from error
        check_unchanged(self.path, self.digest)
        return self.layer.checked(values, self.path, self.image_size)
