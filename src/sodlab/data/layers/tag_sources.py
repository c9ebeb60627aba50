"""Tags by name: from a table, from the images' folders, or from ImageNet's file names."""

import csv
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sodlab.data.findings import Findings, named
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.listing import stem_of
from sodlab.data.layers.base import Attachment, Layer
from sodlab.data.layers.kinds import Tags
from sodlab.data.sets import Sample
from sodlab.errors import SodlabError, describe

_IMAGENET_NAME = re.compile(r"(?:.*/)?(n\d{8})_[^/]*")


class _TagSource(Layer, ABC):
    """Gives a set the layer `Tags`, with a class for each tag that it has, in sorted order."""

    @abstractmethod
    def tags_of(self, names: Sequence[str]) -> Mapping[str, Collection[str]]:
        """Return the tags of those samples that it knows."""

    @abstractmethod
    def describe_lack(self, names: str, findings: Findings) -> str:
        """Say what is wrong with the other samples, and how to mend it."""

    def attach(self, name: str, samples: Sequence[Sample], findings: Findings) -> Attachment:
        tags = self.tags_of([sample.name for sample in samples])
        if missing := [sample.name for sample in samples if sample.name not in tags]:
            raise SodlabError(self.describe_lack(named(missing), findings))
        if len({frozenset(own) for own in tags.values()}) < 2:
            raise SodlabError(
                f"All images have the same tags in the layer {name}, so they would teach nothing. "
                "Add images of other classes."
            )
        classes = {tag: at for at, tag in enumerate(sorted(set().union(*tags.values())))}
        numbers = {sample: sorted(classes[tag] for tag in own) for sample, own in tags.items()}
        layer = Tags(count=len(classes), names=tuple(classes))
        readers = {sample: partial(layer.marking, own) for sample, own in numbers.items()}
        findings.note(f"The layer {name} has {len(classes)} different tags.")
        return Attachment(layer, readers, fingerprint_of(["Tags", numbers]))


@dataclass(frozen=True, kw_only=True)
class TagTable(_TagSource):
    """`Tags` from a CSV file, whose rows are an image's name and then any number of tags.

    A name is the path below the images' folder, with or without its extension, and may have several
    rows. Rows that name no image of the set, such as a header, are passed over.

    Args:
        file: The table, in UTF-8.

    Example:
        `sodlab train model=wss dataset=tag_table dataset.images=DIR dataset.layers.tags.file=CSV`
    """

    file: Path

    def tags_of(self, names: Sequence[str]) -> Mapping[str, Collection[str]]:
        try:
            with self.file.open(encoding="utf-8-sig", newline="") as table:
                rows = [row for row in csv.reader(table, skipinitialspace=True, strict=True) if row]
        except (OSError, UnicodeError, csv.Error) as error:
            raise SodlabError(
                f"The tags in {self.file} cannot be read ({describe(error)}). "
                "Name a CSV file in UTF-8."
            ) from None
        known, tags = set(names), defaultdict[str, set[str]](set)
        for row in rows:
            file, *own = (unicodedata.normalize("NFC", cell.strip()) for cell in row)
            if (name := file if file in known else stem_of(file)) in known:
                tags[name].update(filter(None, own))
        return {name: tags[name] for name in names if name in tags}

    def describe_lack(self, names: str, findings: Findings) -> str:
        return f"Images that {self.file} lacks {names}. Give each a row such as NAME,TAG,TAG."


class FolderTags(_TagSource):
    """`Tags` of one class an image: the folder in which it lies, below the set's own.

    Example:
        >>> FolderTags().tags_of(["cat/1", "dog/7"])
        {'cat/1': ['cat'], 'dog/7': ['dog']}
    """

    def tags_of(self, names: Sequence[str]) -> Mapping[str, Collection[str]]:
        return {name: [name.rpartition("/")[0]] for name in names if "/" in name}

    def describe_lack(self, names: str, findings: Findings) -> str:
        return f"Images that lie in no subfolder {names}. Move each into the folder of its tag."


class ImageNetTags(_TagSource):
    """`Tags` of one class an image: the ImageNet synset with which its file's name begins.

    Example:
        >>> ImageNetTags().tags_of(["n03445777_147", "ILSVRC2012_test_00000004"])
        {'n03445777_147': ['n03445777']}
    """

    def tags_of(self, names: Sequence[str]) -> Mapping[str, Collection[str]]:
        return {name: [found[1]] for name in names if (found := _IMAGENET_NAME.fullmatch(name))}

    def describe_lack(self, names: str, findings: Findings) -> str:
        return (
            f"Images whose names begin with no ImageNet class {names}. "
            f"""Leave them out with '{findings.setting("image_pattern")}"n[0-9]*"'."""
        )
