"""A set of images that are labelled with boxes, as MSRA first was (Liu et al., CVPR 2007)."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sodlab.console import Progress
from sodlab.data.boxes import Box
from sodlab.data.checks.cache import active_cache
from sodlab.data.findings import Findings, named
from sodlab.data.io.box_labels import BoxLabel, read_box_labels
from sodlab.data.io.fingerprints import fingerprint_of, picture_fingerprint
from sodlab.data.io.listing import casefolded, list_pictures, stem_of
from sodlab.data.io.pictures import read_image, read_picture
from sodlab.data.io.stamps import file_stamp
from sodlab.data.resizing import Size, size_of
from sodlab.data.sets import Inventory, SaliencySet
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError, describe

# Tools differ in whether they count pixels from 0 or from 1.
_SLACK = 1


@dataclass(frozen=True, slots=True)
class BoxedImage:
    """An image file with that `digest` and `size`, and each annotator's `boxes` on it."""

    name: str
    path: Path
    digest: str
    size: Size
    boxes: tuple[tuple[Box, ...], ...]

    def image(self) -> np.ndarray:
        if picture_fingerprint(self.path) != self.digest:
            raise SodlabError(f"{self.path} has changed since it was checked. Repeat the command.")
        return read_image(self.path)

    def mask(self) -> np.ndarray:
        votes = np.zeros(self.size, np.float32)
        for own in self.boxes:
            marked = np.zeros(self.size, bool)
            for top, left, height, width in own:
                marked[max(top, 0) : top + height, max(left, 0) : left + width] = True
            votes += marked
        return np.rint(255 * votes / len(self.boxes)).astype(np.uint8)


class _ImageFacts(NamedTuple):
    digest: str
    size: Size
    is_deep: bool
    was_turned: bool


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

    def inspect(self, key: str) -> Inventory:
        findings = Findings(key)
        try:
            labels = self._labels_by_file(findings)
        except SodlabError as error:
            return Inventory(faults=[str(error)])
        table = active_cache().table(str(self.images), _ImageFacts)

        def check(file: str) -> tuple[BoxedImage, bool] | str:
            path = self.images / file
            try:
                facts = table.get_or_compute(str(path), file_stamp(path), lambda: _facts_of(path))
                _check_fit(path, facts, labels[file])
            except (SodlabError, OSError) as error:
                return describe(error)
            name = unicodedata.normalize("NFC", stem_of(file))
            boxes = tuple(sorted(tuple(sorted(own)) for own in labels[file].boxes.values()))
            return BoxedImage(name, path, facts.digest, facts.size, boxes), facts.was_turned

        checked = []
        with Progress(f"Checking {key}", len(labels)) as progress:
            for found in map_in_threads(check, sorted(labels)):
                if isinstance(found, str):
                    findings.fault(found)
                else:
                    checked.append(found)
                progress.advance()
        if turned := [sample.name for sample, was_turned in checked if was_turned]:
            findings.note(
                f"Images turned upright by their EXIF tag {named(turned)}. "
                "Their boxes must be drawn on the upright image."
            )
        samples = [sample for sample, _ in checked]
        return Inventory(
            samples=samples,
            fingerprint=fingerprint_of([[own.name, own.digest, own.boxes] for own in samples]),
            faults=findings.faults,
            notes=findings.notes,
            mask_forms={"boxes": len(samples)},
            has_uniform_masks=not any(own for sample in samples for own in sample.boxes),
        )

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
            by_path[casefolded(stem_of(file))].append(file)
            by_stem[casefolded(stem_of(file)).rpartition("/")[2]].append(file)

        labels, unclear = {}, []
        for name, label in by_name.items():
            found = by_path[casefolded(name)] or by_stem[casefolded(name)]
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


def _facts_of(path: Path) -> _ImageFacts:
    digest, picture = picture_fingerprint(path), read_picture(path)
    is_deep = picture.values.dtype.itemsize > 1
    return _ImageFacts(digest, size_of(picture.values), is_deep, picture.was_turned)


def _check_fit(path: Path, facts: _ImageFacts, label: BoxLabel) -> None:
    height, width = facts.size
    if facts.is_deep:
        raise SodlabError(f"{path} has more than 8 bits, which only masks go with. Convert it.")
    if label.size and label.size != facts.size:
        raise SodlabError(
            f"{path} is {width}×{height}, but its boxes were drawn at {label.size[1]}×"
            f"{label.size[0]}. Scale or turn the boxes, or use the image that was labelled."
        )
    for box in (box for own in label.boxes.values() for box in own):
        beyond = -box.top, -box.left, box.top + box.height - height, box.left + box.width - width
        if max(beyond) > _SLACK:
            raise SodlabError(
                f"{path} is {width}×{height}, but a box of it reaches {max(beyond)} pixels beyond "
                "that. Clip the box, or use the image that was labelled."
            )
