"""A set of images and masks in folders."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from sodlab.data.checks.cache import collector_paused
from sodlab.data.checks.files import UnequalSizes, check_files, check_sizes
from sodlab.data.checks.revisions import set_fingerprint
from sodlab.data.file_pairs import FilePair
from sodlab.data.findings import Findings
from sodlab.data.io.exposure import scale_of_set
from sodlab.data.io.listing import casefolded, stem_of
from sodlab.data.io.masks.census import MaskCensus
from sodlab.data.io.masks.diagnosis import MaskDiagnosis
from sodlab.data.io.masks.reading import MaskEncoding, MaskForeground, MaskOnes, MaskReading
from sodlab.data.io.pairing.folders import PairedFolders
from sodlab.data.io.scales import Scale, White
from sodlab.data.layers.attaching import with_layers
from sodlab.data.layers.base import Layer
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.errors import SodlabError


@dataclass(frozen=True, kw_only=True)
class FolderSet(PairedFolders, SaliencySet):
    """A data set of image and mask files, paired by name.

    Samples keep their own size, as (H, W, 3) uint8 images and (H, W) uint8 masks. `docs/data.md`
    has the further arguments that choose the files, and the rules for reading them.

    Args:
        images: The images' folder, searched to any depth.
        masks: The masks' folder, which may be the same.
        mask_encoding: How to read masks whose values are ambiguous.
        mask_foreground: The objects' values or colours, or whether they are `light` or `dark`.
        mask_ones: What masks of 0 and 1 among brighter ones are, if not as the encoding says.
        image_white: The value that is white in images of more than 8 bits, if not their highest.
        unequal_sizes: What becomes of a pair whose image and mask differ in size.
        erratum: What the set's authors say about such pairs, which is shown with them.
        official_count: How many pairs the published set has; another count is shown.
        hide_f: Whether tables leave out the F family.
        layers: What each sample has beside its image and mask, by name.

    Example:
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> from PIL import Image
        >>> with TemporaryDirectory() as folder:
        ...     root = Path(folder)
        ...     Image.new("RGB", (40, 30), "red").save(root / "cat.jpg")
        ...     Image.new("L", (40, 30)).save(root / "cat.png")
        ...     (sample,) = FolderSet(images=root, masks=root).inspect("dataset").samples
        ...     sample.name, sample.image().shape, sample.mask().shape
        ('cat', (30, 40, 3), (30, 40))
    """

    mask_encoding: MaskEncoding = "auto"
    mask_foreground: MaskForeground | None = None
    mask_ones: MaskOnes | None = None
    image_white: White | None = None
    unequal_sizes: UnequalSizes = "error"
    erratum: str = ""
    official_count: int | None = None
    hide_f: bool = False
    layers: Mapping[str, Layer] | None = None

    def inspect(self, key: str) -> Inventory:
        findings = Findings(key)
        try:
            reading = MaskReading.of(self.mask_encoding, self.mask_foreground, self.mask_ones)
            with collector_paused():
                pairs = (located := self.located(findings)).find_pairs(findings)
        except SodlabError as error:
            return Inventory(faults=[*findings.faults, str(error)], notes=findings.notes)

        pairs, census = check_files(pairs, MaskCensus(reading, findings.setting), findings)
        pairs = check_sizes(pairs, self.unequal_sizes, self.erratum, findings)
        stats = {p.name: (p.metadata.image_scale, p.metadata.exposure) for p in pairs if p.metadata}
        scale = scale_of_set(stats, self.image_white, findings)
        if (census.reading, scale) != (reading, Scale()):
            pairs = [replace(p, mask_reading=census.reading, image_scale=scale) for p in pairs]
        findings.notes.extend(MaskDiagnosis(census).notes())
        if not pairs and not findings.faults:
            chosen = f" that {self.split} lists" if self.split else ""
            findings.fault(f"No pair of {self.images} and {self.masks}{chosen} is left to use.")
        inventory = Inventory(
            samples=pairs,
            fingerprint=set_fingerprint(pairs, census),
            faults=findings.faults,
            notes=findings.notes,
            mask_forms=census.forms(),
            has_uniform_masks=census.is_uniform(),
            official_count=self.official_count,
            hide_f=self.hide_f,
            image_scale=scale,
        )
        return with_layers(inventory, located.layers, findings)

    def located(self, findings: Findings | None = None) -> Self:
        """In another layout, a layer that is missing beside `images` is sought beside those."""
        found = super().located(findings)
        layers = dict(self.layers or {})
        for name, layer in layers.items():
            folder, is_moved = layer.folder, found.images != self.images
            if is_moved and folder and folder.parent == self.images.parent and not folder.exists():
                layers[name] = replace(layer, folder=_sibling(found.images, folder.name))
        return replace(found, layers=layers or None)

    def find_pairs(self, findings: Findings) -> list[FilePair]:
        """Pair the files by their names alone, and return the pairs in the order of their names."""
        pairs: dict[str, FilePair] = {}
        reading = MaskReading.of(self.mask_encoding, self.mask_foreground, self.mask_ones)
        for image, masks in self.find_masks(findings).items():
            name = unicodedata.normalize("NFC", stem_of(image))
            first, *further = (self.masks / mask for mask in masks)
            pair = FilePair(name, self.images / image, first, reading, tuple(further))
            if (earlier := pairs.setdefault(name, pair)) is not pair:
                clash = f"{earlier.image_path} and {pair.image_path}"
                findings.fault(f"{clash} have the same name. Rename one.")
        return [pairs[name] for name in sorted(pairs)]


def _sibling(folder: Path, name: str) -> Path:
    """Return the one folder beside another that is called `depth`, `Depth` or `test_depth`."""
    beside = folder.parent.iterdir()
    alike = [
        path for path in beside if f"_{casefolded(path.name)}".endswith(f"_{casefolded(name)}")
    ]
    return alike[0] if len(alike) == 1 else folder.parent / name
