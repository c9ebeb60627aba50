"""Keeping what a run is tested or validated on out of what it is trained on."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import yaml
from scipy.cluster.hierarchy import DisjointSet

from sodlab.config.search_path import BUNDLED
from sodlab.config.settings import Node, Settings, absolute
from sodlab.data.checks.cache import CheckCache
from sodlab.data.checks.duplicates import DuplicateIndex
from sodlab.data.findings import named
from sodlab.data.sets import Inventory
from sodlab.data.thumbnails import Thumbnail
from sodlab.errors import SodlabError, some_of
from sodlab.runs.record import Holdout
from sodlab.training.split import hold_out_groups, split_samples

# Of the validation split. Where its copies would cost more, they are split as one instead.
_MOST_REPEATED = 0.1

_Pictures = dict[str, Thumbnail]


class Overlap:
    """The photographs that a training set has twice, or shares with test sets.

    Args:
        training_set: With its thumbnails, as every set here.
        memory: Spares later commands the search.
    """

    def __init__(self, training_set: Inventory, memory: CheckCache) -> None:
        self._training_set, self._memory = training_set, memory
        self._pictures = _pictures_of(training_set)

    def trained_on(self, test_set: Inventory, holdout: Holdout) -> dict[str, str]:
        """Return the test images that a run has seen, each with the name of its copy."""
        return self._copies(_pictures_of(test_set), self._without(holdout.dropped))

    def settle(self, settings: Settings, test_sets: Mapping[str, Inventory]) -> Holdout:
        """Decide how a run that begins now departs from the plain split."""
        dropped: set[str] = set()
        if settings.overlap == "drop":
            for test_set in test_sets.values():
                if seen := self.trained_on(test_set, Holdout()):
                    dropped.update(
                        seen.values(), self._copies(self._pictures, _pictures_of(test_set))
                    )
            if len(dropped) == len(self._pictures):
                raise SodlabError(
                    "overlap=drop leaves no image to train on, as the test sets have them all. "
                    "Choose other folders, or set overlap=keep."
                )
        holdout = self._with_clean_validation(Holdout(dropped=sorted(dropped)), settings)
        kept = sum(len(self.trained_on(test_set, holdout)) for test_set in test_sets.values())
        return holdout.model_copy(update={"kept": kept})

    def refuse(self, settings: Settings, test_sets: Mapping[str, Inventory]) -> None:
        """Stop a run that is about to begin on test photographs, unless the user has chosen to."""
        if settings.overlap != "stop":
            return
        findings = []
        for name, test_set in test_sets.items():
            sets = ((settings.dataset, self._training_set), (settings.test_sets[name], test_set))
            # The field's scores are those of the published sets as they are.
            if all(_is_published(node, found, settings.data_root) for node, found in sets):
                continue
            if seen := self.trained_on(test_set, Holdout()):
                pairs = some_of([f"{test} = {training}" for test, training in seen.items()])
                findings.append(
                    f"{len(seen)} of the {len(test_set.samples)} images of test_sets.{name} are in "
                    f"the training set too: {pairs}."
                )
        if findings:
            raise SodlabError(
                *findings,
                "Set overlap=drop to train without them, or overlap=keep to train on them, with "
                "their count beside every score.",
            )

    def _with_clean_validation(self, holdout: Holdout, settings: Settings) -> Holdout:
        repeated, count = self._repeated(holdout, settings.val_fraction)
        if len(repeated) <= _MOST_REPEATED * count:
            return holdout.model_copy(update={"repeated": repeated})

        held = hold_out_groups(self._groups(self._without(holdout.dropped)), count)
        regrouped = holdout.model_copy(update={"regrouped": sorted(held)})
        if held and len(left := self._repeated(regrouped, settings.val_fraction)[0]) < len(held):
            return regrouped.model_copy(update={"repeated": left})
        if settings.overlap == "keep":
            return holdout
        raise SodlabError(
            "The training images are all so alike that none can be held out for validation, such "
            f"as {some_of(repeated, limit=3)}. Set val_fraction=0 checkpoint=last, or "
            "overlap=keep to validate on them all the same."
        )

    def _repeated(self, holdout: Holdout, fraction: float) -> tuple[list[str], int]:
        """Return the validation images that training has too, and how many there are in all."""
        training, validation = (
            {sample.name: self._pictures[sample.name] for sample in part}
            for part in split_samples(self._training_set.samples, fraction, holdout)
        )
        return sorted(self._copies(validation, training)), len(validation)

    def _groups(self, pictures: _Pictures) -> list[list[str]]:
        copies = DisjointSet(pictures)
        for later, earlier in self._copies(pictures, pictures).items():
            copies.merge(later, earlier)
        groups = defaultdict(list)
        for name in pictures:
            groups[copies[name]].append(name)
        return list(groups.values())

    def _without(self, names: Sequence[str]) -> _Pictures:
        left_out = set(names)
        return {name: found for name, found in self._pictures.items() if name not in left_out}

    def _copies(self, pictures: _Pictures, among: _Pictures) -> dict[str, str]:
        def search() -> list[tuple[int, int]]:
            album = DuplicateIndex(list(pictures.values()))
            return list(
                album.copies_in(album if among is pictures else DuplicateIndex([*among.values()]))
            )

        digests = [b"".join(map(b"".join, side.values())) for side in (pictures, among)]
        key = [among is pictures, *(hashlib.sha256(digest).hexdigest() for digest in digests)]
        table = self._memory.table(self._training_set.fingerprint, list[tuple[int, int]])
        positions = table.get_or_compute(key, "", search)
        names, others = list(pictures), list(among)
        return {names[position]: others[copy] for position, copy in positions}


def describe_holdout(holdout: Holdout) -> Iterator[str]:
    """Yield a sentence for each departure from the plain split."""
    if holdout.dropped:
        yield f"Test photographs that training leaves out {named(holdout.dropped)}."
    if holdout.regrouped:
        yield "The training set has many copies, so each photograph's are split as one."
    if holdout.repeated:
        yield f"Copies of training images that validation leaves out {named(holdout.repeated)}."


def _pictures_of(inventory: Inventory) -> _Pictures:
    names = (sample.name for sample in inventory.samples)
    return dict(zip(names, inventory.thumbnails, strict=True))


def _is_published(node: Node, inventory: Inventory, data_root: Path) -> bool:
    """Say whether a set is one of our presets, where the preset looks for it and no larger."""
    presets = (Path(images.replace("${data_root}", str(data_root))) for images in _preset_folders())
    is_preset = absolute(Path(str(node.get("images")))) in presets
    return is_preset and len(inventory.samples) <= (inventory.official_count or 0)


@cache
def _preset_folders() -> list[str]:
    nodes = [yaml.safe_load(file.read_bytes()) for file in BUNDLED.glob("conf/dataset/*.yaml")]
    for file in BUNDLED.glob("conf/test_sets/*.yaml"):
        nodes += yaml.safe_load(file.read_bytes()).values()
    return [node["images"] for node in nodes if "source" in node]
