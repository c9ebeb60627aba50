"""A set of images that have layers, and no masks."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from sodlab.console import Progress
from sodlab.data.checks.cache import active_cache
from sodlab.data.checks.files import ImageMetadata, inspect_image
from sodlab.data.file_pairs import ImageFile
from sodlab.data.findings import Findings
from sodlab.data.io.exposure import scale_of_set
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.listing import list_pictures, stem_of
from sodlab.data.io.pairing.split_list import read_split
from sodlab.data.io.scales import White
from sodlab.data.io.stamps import file_stamp
from sodlab.data.layers.attaching import with_layers
from sodlab.data.layers.base import Layer
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError, describe


@dataclass(frozen=True, kw_only=True)
class ImageFolder(SaliencySet):
    """A data set of image files without masks, for targets such as fixations or tags.

    Samples keep their own size, as (H, W, 3) uint8 images. Their masks are all 0.

    Args:
        images: The images' folder, searched to any depth.
        layers: What the images are labelled with, by name.
        split: A list of names that chooses part of the set.
        image_pattern: A shell pattern that an image's path below `images` must match.
        image_white: The value that is white in images of more than 8 bits, if not their highest.
        official_count: How many images the published set has; another count is shown.
        source: Where the set comes from, in words.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> from PIL import Image
        >>> with TemporaryDirectory() as folder:
        ...     Image.new("RGB", (40, 30), "red").save(f"{folder}/cat.jpg")
        ...     inventory = ImageFolder(images=Path(folder)).inspect("dataset")
        >>> inventory.samples[0].name, inventory.has_masks
        ('cat', False)
    """

    images: Path
    layers: Mapping[str, Layer] | None = None
    split: Path | None = None
    image_pattern: str = "*"
    image_white: White | None = None
    official_count: int | None = None
    source: str | None = None

    def inspect(self, key: str) -> Inventory:
        findings = Findings(key)
        try:
            paths = self.find_images(findings)
        except SodlabError as error:
            return Inventory(faults=[*findings.faults, str(error)], has_masks=False)
        inventory = inspect_images(paths, findings, self.image_white)
        inventory = replace(inventory, official_count=self.official_count)
        return with_layers(inventory, self.layers, findings)

    def find_images(self, findings: Findings) -> dict[str, Path]:
        """Return each image's file, in the order of their names."""
        remedy = f"Check {findings.key}.images." + f" Source: {self.source}" * bool(self.source)
        if not self.images.is_dir():
            raise SodlabError(f"There is no folder {self.images}. {remedy}")
        files = list_pictures(self.images, self.image_pattern)
        if files and self.split:
            files = list(read_split(self.split, files, [], findings))
        if not files:
            raise SodlabError(f"No image in {self.images} is left to use. {remedy}")
        paths: dict[str, Path] = {}
        for file in files:
            name, path = unicodedata.normalize("NFC", stem_of(file)), self.images / file
            if (earlier := paths.setdefault(name, path)) != path:
                findings.fault(f"{earlier} and {path} have the same name. Rename one.")
        return dict(sorted(paths.items()))


def inspect_images(
    paths: Mapping[str, Path], findings: Findings, white: White | None = None
) -> Inventory:
    """Decode each named file once, and return the readable ones as a set without masks."""
    table = active_cache().table(str(next(iter(paths.values())).parent), ImageMetadata)

    def inspect(path: Path) -> ImageMetadata | str:
        try:
            return table.get_or_compute(str(path), file_stamp(path), lambda: inspect_image(path))
        except (SodlabError, OSError) as error:
            return describe(error)

    readable = {}
    with Progress(f"Checking {findings.key}", len(paths)) as progress:
        for name, found in zip(paths, map_in_threads(inspect, paths.values()), strict=True):
            if isinstance(found, str):
                findings.fault(found)
            else:
                readable[name] = found
            progress.advance()
    stats = {name: (found.scale, found.exposure) for name, found in readable.items()}
    scale = scale_of_set(stats, white, findings)
    digests = {name: found.digest for name, found in readable.items()}
    return Inventory(
        samples=[
            ImageFile(name, paths[name], found.digest, found.size, scale)
            for name, found in readable.items()
        ],
        fingerprint=fingerprint_of([digests, scale]),
        faults=findings.faults,
        notes=findings.notes,
        thumbnails=[found.thumbnail for found in readable.values()],
        image_scale=scale,
        has_masks=False,
    )
