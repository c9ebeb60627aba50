"""A set of images that are labelled with boxes, as MSRA first was (Liu et al., CVPR 2007)."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sodlab.data.boxes import Box
from sodlab.data.file_pairs import ImageFile
from sodlab.data.findings import Findings, named
from sodlab.data.image_folder import inspect_images
from sodlab.data.io.box_labels import BoxLabel, read_box_labels
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.listing import casefolded, list_pictures, stem_of
from sodlab.data.io.scales import White
from sodlab.data.layers.attaching import with_layers
from sodlab.data.layers.base import Layer
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.errors import SodlabError

# Tools differ in whether they count pixels from 0 or from 1.
_SLACK = 1


@dataclass(frozen=True, slots=True)
class BoxedImage(ImageFile):
    """An image file with each annotator's `boxes` on it."""

    boxes: tuple[tuple[Box, ...], ...] = ()

    def mask(self) -> np.ndarray:
        votes = np.zeros(self.size, np.float32)
        for own in self.boxes:
            marked = np.zeros(self.size, bool)
            for top, left, height, width in own:
                marked[max(top, 0) : top + height, max(left, 0) : left + width] = True
            votes += marked
        return np.rint(255 * votes / len(self.boxes)).astype(np.uint8)


@dataclass(frozen=True, kw_only=True)
class BoxSet(SaliencySet):
    r"""A data set whose masks are drawn from boxes.

    A pixel's level is the share of the image's annotators who have it in a box, so the foreground
    is what more than half of them marked. `docs/data.md` describes the files.

    Args:
        images: The images' folder, searched to any depth.
        boxes: A CSV file with the columns `image`, `xmin`, `ymin`, `xmax`, `ymax` and, optionally,
            `annotator`; or a folder with an XML file per image, in PASCAL VOC's format.
        skip_unlabelled: Whether images that the labels do not name are left out, or refused.
        image_white: The value that is white in images of more than 8 bits, if not their highest.
        layers: What each sample has beside its image and mask, by name.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> from PIL import Image
        >>> with TemporaryDirectory() as folder:
        ...     Image.new("RGB", (4, 1)).save(f"{folder}/cat.jpg")
        ...     boxes = Path(folder, "boxes.csv")
        ...     _ = boxes.write_text("image,xmin,ymin,xmax,ymax\ncat,1,0,3,1")
        ...     BoxSet(images=Path(folder), boxes=boxes).inspect("dataset").samples[0].mask()
        array([[  0, 255, 255,   0]], dtype=uint8)
    """

    images: Path
    boxes: Path
    skip_unlabelled: bool = False
    image_white: White | None = None
    layers: Mapping[str, Layer] | None = None

    def inspect(self, key: str) -> Inventory:
        findings = Findings(key)
        try:
            by_file = self._labels_by_file(findings)
        except SodlabError as error:
            return Inventory(faults=[str(error)])
        if not by_file:
            return Inventory(faults=findings.faults)
        files = dict(sorted((unicodedata.normalize("NFC", stem_of(f)), f) for f in by_file))
        paths = {name: self.images / file for name, file in files.items()}
        unlabelled = inspect_images(paths, findings, self.image_white)
        samples = []
        for image in unlabelled.samples:
            assert isinstance(image, ImageFile)
            samples.append(_with_boxes(image, by_file[files[image.name]], findings))
        boxes = [sample.boxes for sample in samples]
        inventory = replace(
            unlabelled,
            samples=samples,
            fingerprint=fingerprint_of([unlabelled.fingerprint, boxes]),
            faults=findings.faults,
            mask_forms={"boxes": len(samples)},
            has_uniform_masks=not any(map(any, boxes)),
            has_masks=True,
        )
        return with_layers(inventory, self.layers, findings)

    def _labels_by_file(self, findings: Findings) -> dict[str, BoxLabel]:
        """Give each label to the image with its path, or else to the only one with its name."""
        if not (self.images.is_dir() and (files := list_pictures(self.images))):
            raise SodlabError(f"No images were found in {self.images}. Check the path.")
        if not (by_name := read_box_labels(self.boxes)):
            raise SodlabError(
                f"{self.boxes} labels no image. Name a CSV file, or VOC's XML folder."
            )
        by_path, by_stem = defaultdict(list), defaultdict(list)
        for file in files:
            by_path[_key(stem_of(file))].append(file)
            by_stem[_key(stem_of(file)).rpartition("/")[2]].append(file)

        labels, unclear = {}, []
        for name, label in by_name.items():
            found = by_path[_key(name)] or by_stem[_key(name)]
            if len(found) == 1 and found[0] not in labels:
                labels[found[0]] = label
            else:
                unclear.append(f"{name:.200}")
        if unclear:
            findings.fault(
                f"Labels in {self.boxes} that name no image in {self.images}, or several, or one "
                f"that has another name there too {named(unclear)}. Give each its image's path."
            )
        elif unlabelled := [file for file in files if file not in labels]:
            lacking = f"Images without a label in {self.boxes} {named(unlabelled)}."
            if self.skip_unlabelled:
                findings.note(f"{lacking} They are left out.")
            else:
                setting = findings.setting("skip_unlabelled")
                findings.fault(f"{lacking} Label them, or leave them out with {setting}true.")
        return labels


def _key(name: str) -> str:
    """Return a name without what a file system, or the reading of a table, may change in it."""
    return " ".join(casefolded(name).split())


def _with_boxes(image: ImageFile, label: BoxLabel, findings: Findings) -> BoxedImage:
    """Label an image, and report boxes that cannot be its own."""
    height, width = image.size
    found = f"{image.image_path} is {width}×{height}"
    boxes = tuple(sorted(tuple(sorted(own)) for own in label.boxes.values()))
    beyond = [
        max(-box.top, -box.left, box.top + box.height - height, box.left + box.width - width)
        for own in boxes
        for box in own
    ]
    if label.size and label.size != image.size:
        findings.fault(
            f"{found}, but its boxes were drawn at {label.size[1]}×{label.size[0]}. Scale or turn "
            "the boxes, or use the image that was labelled."
        )
    elif max(beyond, default=0) > _SLACK:
        findings.fault(
            f"{found}, but a box of it reaches {max(beyond)} pixels beyond that. Clip the box, or "
            "use the image that was labelled."
        )
    fields = image.name, image.image_path, image.digest, image.size, image.image_scale
    return BoxedImage(*fields, boxes=boxes)
