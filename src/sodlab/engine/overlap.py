"""Keeping what a run is tested or validated on out of what it is trained on."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import yaml
from scipy.cluster.hierarchy import DisjointSet

from sodlab.config.files import BUNDLED
from sodlab.config.settings import Node, Settings, absolute
from sodlab.data.checks.cache import CheckCache
from sodlab.data.checks.duplicates import DuplicateIndex
from sodlab.data.companion import is_companion
from sodlab.data.findings import named
from sodlab.data.groups import group_of, numbered, with_whole_groups
from sodlab.data.sets import Inventory
from sodlab.data.thumbnails import Thumbnail
from sodlab.errors import SodlabError, some_of
from sodlab.runs.record import Holdout
from sodlab.training.split import hold_out_groups, split_samples

# Of the validation split. Where its copies would cost more, they are split as one instead.
_MOST_REPEATED = 0.1

_Pictures = dict[str, Thumbnail]


class Overlap:
    """The photographs that a training set has twice, or shares with a `val_set` or test sets.

    Those of a `Companion`'s set count as training images.

    Args:
        training_set: With its thumbnails, as every set here.
        val_set: The user's own validation set, if any.
        memory: Spares later commands the search.
    """

    def __init__(
        self, training_set: Inventory, val_set: Inventory | None, memory: CheckCache
    ) -> None:
        self._training_set, self._memory = training_set, memory
        self._pictures = _pictures_of(training_set)
        self._companions = {
            f"{key}/{name}": picture
            for key, found in training_set.second_sets().items()
            for name, picture in _pictures_of(found).items()
        }
        self._val_pictures = _pictures_of(val_set) if val_set else {}
        # A frame that has a copy elsewhere takes its clip with it, as the others are nearly copies.
        self._clips, self._val_clips = (
            found.groups if found and found.has_clips else {} for found in (training_set, val_set)
        )

    def trained_on(
        self, test_set: Inventory, settings: Settings, holdout: Holdout
    ) -> dict[str, str]:
        """Return the test images that a run is trained or validated on, each with its copy."""
        pictures = _pictures_of(test_set)
        validated = self._copies(pictures, _without(self._val_pictures, holdout.val_dropped))
        return validated | self._copies(pictures, self._used(settings, holdout))

    def settle(self, settings: Settings, test_sets: Mapping[str, Inventory]) -> Holdout:
        """Decide how a run that begins now departs from the plain split."""
        holdout = self._dropping(test_sets) if settings.overlap == "drop" else Holdout()
        holdout = self.with_clean_validation(holdout, settings)
        if self._companions and settings.overlap != "keep":
            holdout = self._dropping_companions(holdout, settings, test_sets)
        kept = sum(len(self.trained_on(found, settings, holdout)) for found in test_sets.values())
        validation = _without(self._val_pictures, holdout.val_dropped)
        kept += len(self._copies(validation, self._used(settings, holdout)))
        return holdout.model_copy(update={"kept": kept})

    def refuse(
        self, settings: Settings, test_sets: Mapping[str, Inventory], holdout: Holdout
    ) -> None:
        """Stop a run that would begin on shared photographs, unless the user has chosen to."""
        if settings.overlap != "stop":
            return
        used = self._used(settings, holdout)
        of_training: list[str] = []
        of_validation = [*self._findings("val_set", self._val_pictures, "the training set", used)]
        for name, test_set in test_sets.items():
            key, pictures = f"test_sets.{name}", _pictures_of(test_set)
            of_validation += self._findings(key, pictures, "val_set", self._val_pictures)
            sets = ((settings.dataset, self._training_set), (settings.test_sets[name], test_set))
            # The field's scores are those of the published sets as they are.
            is_one_set = settings.dataset.get("images") == settings.test_sets[name].get("images")
            among = _without(self._companions, holdout.dropped)
            if is_one_set or not all(_is_published(*own, settings.data_root) for own in sets):
                among = used
            of_training += self._findings(key, pictures, "the training set", among)
        if of_validation:
            raise SodlabError(
                *of_training,
                *of_validation,
                "Set overlap=drop to leave test photographs out of training and validation, and "
                "those of val_set out of training. Or set overlap=keep to use them all, with the "
                "count of test photographs beside every score.",
            )
        if of_training:
            raise SodlabError(
                *of_training,
                "Set overlap=drop to train without them, or overlap=keep to train on them, with "
                "their count beside every score.",
            )

    def with_clean_validation(self, holdout: Holdout, settings: Settings) -> Holdout:
        """Add what keeps copies of training images out of the share that is held out."""
        repeated, count = self._repeated(holdout, settings.held_out_fraction)
        if len(repeated) <= _MOST_REPEATED * count:
            return holdout.model_copy(update={"repeated": repeated})

        held = hold_out_groups(self._groups(_without(self._pictures, holdout.dropped)), count)
        regrouped = holdout.model_copy(update={"regrouped": sorted(held)})
        if held and len(left := self._repeated(regrouped, settings.held_out_fraction)[0]) < len(
            held
        ):
            return regrouped.model_copy(update={"repeated": left})
        if settings.overlap == "keep":
            return holdout
        raise SodlabError(
            "The training images are all so alike that none can be held out for validation, such "
            f"as {some_of(repeated, limit=3)}. Set val_fraction=0 checkpoint=last, or "
            "overlap=keep to validate on them all the same."
        )

    def _dropping(self, test_sets: Mapping[str, Inventory]) -> Holdout:
        tested = [_pictures_of(test_set) for test_set in test_sets.values()]
        shared = self._shared(self._pictures, [*tested, self._val_pictures])
        dropped = with_whole_groups(shared, self._clips)
        if len(dropped) == len(self._pictures):
            others = "the test sets" + " and val_set" * bool(self._val_pictures)
            raise SodlabError(
                f"overlap=drop leaves no image to train on, as {others} have them all. "
                "Choose other folders, or set overlap=keep."
            )
        val_dropped = with_whole_groups(self._shared(self._val_pictures, tested), self._val_clips)
        if val_dropped and len(val_dropped) == len(self._val_pictures):
            raise SodlabError(
                "overlap=drop leaves no image of val_set, as the test sets have them all. "
                "Choose another val_set, or other test sets."
            )
        return Holdout(dropped=dropped, val_dropped=val_dropped)

    def _dropping_companions(
        self, holdout: Holdout, settings: Settings, test_sets: Mapping[str, Inventory]
    ) -> Holdout:
        """Add their copies of the held-out share, and under `drop` those of the other sets."""
        _, held = split_samples(self._training_set, settings.held_out_fraction, holdout)
        others = [{sample.name: self._pictures[sample.name] for sample in held}]
        if settings.overlap == "drop":
            others += [self._val_pictures, *map(_pictures_of, test_sets.values())]
        # Edge sets hold copies at any angle, which look like no other, under one file name.
        files = {name.rpartition("/")[2] for name in self._shared(self._companions, others)}
        dropped = [name for name in self._companions if name.rpartition("/")[2] in files]
        for key in self._training_set.second_sets():
            if not any(name.startswith(f"{key}/") for name in _without(self._companions, dropped)):
                raise SodlabError(
                    f"No image of dataset.{key} is left to train on, as testing or validation has "
                    "them all. Choose other sets, or set overlap=keep."
                )
        return holdout.model_copy(update={"dropped": [*holdout.dropped, *dropped]})

    def _shared(self, pictures: _Pictures, others: Sequence[_Pictures]) -> list[str]:
        """Return the names of all `pictures` that have a copy in one of the other sets."""
        names: set[str] = set()
        for other in others:
            if seen := self._copies(other, pictures):
                names.update(seen.values(), self._copies(pictures, other))
        return sorted(names)

    def _findings(
        self, key: str, pictures: _Pictures, where: str, among: _Pictures
    ) -> Iterator[str]:
        if seen := self._copies(pictures, among):
            pairs = some_of([f"{name} = {copy}" for name, copy in seen.items()])
            yield f"{len(seen)} of the {len(pictures)} images of {key} are in {where} too: {pairs}."

    def _used(self, settings: Settings, holdout: Holdout) -> _Pictures:
        """Return the training set's pictures that a run is trained or validated on."""
        companions = _without(self._companions, holdout.dropped)
        if settings.train_fraction == 1:
            return _without(self._pictures, holdout.dropped) | companions
        splits = split_samples(
            self._training_set, settings.held_out_fraction, holdout, settings.train_fraction
        )
        names = (sample.name for part in splits for sample in part)
        return {name: self._pictures[name] for name in names} | companions

    def _repeated(self, holdout: Holdout, fraction: float) -> tuple[list[str], int]:
        """Return the validation images that training has too, and how many there are in all."""
        training, validation = (
            {sample.name: self._pictures[sample.name] for sample in part}
            for part in split_samples(self._training_set, fraction, holdout)
        )
        return with_whole_groups(self._copies(validation, training), self._clips), len(validation)

    def _groups(self, pictures: _Pictures) -> list[list[str]]:
        copies = DisjointSet(pictures)
        for later, earlier in self._copies(pictures, pictures).items():
            copies.merge(later, earlier)
        firsts: dict[str, str] = {}
        for name in pictures:
            copies.merge(name, firsts.setdefault(group_of(name, self._training_set.groups), name))
        groups = defaultdict(list)
        for name in pictures:
            groups[copies[name]].append(name)
        return list(groups.values())

    def _copies(self, pictures: _Pictures, among: _Pictures) -> dict[str, str]:
        if not (pictures and among):
            return {}

        def search() -> list[tuple[int, int]]:
            clips = numbered(group_of(name, self._clips) for name in pictures)
            album = DuplicateIndex(list(pictures.values()), clips)
            return list(
                album.copies_in(album if among is pictures else DuplicateIndex([*among.values()]))
            )

        digests = [b"".join(map(b"".join, side.values())) for side in (pictures, among)]
        key = [among is pictures, *(hashlib.sha256(digest).hexdigest() for digest in digests)]
        table = self._memory.table(self._training_set.fingerprint, list[tuple[int, int]])
        positions = table.get_or_compute(key, "", search)
        names, others = list(pictures), list(among)
        return {names[position]: others[copy] for position, copy in positions}


def describe_holdout(holdout: Holdout, settings: Settings) -> Iterator[str]:
    """Yield a sentence for each departure from the plain split."""
    if holdout.dropped:
        is_either = settings.val_set is not None or any(map(is_companion, holdout.dropped))
        kind = "Test or validation" if is_either else "Test"
        yield f"{kind} photographs that training leaves out {named(holdout.dropped)}."
    if holdout.val_dropped:
        yield f"Test photographs that validation leaves out {named(holdout.val_dropped)}."
    if holdout.regrouped:
        yield "The training set has many copies, so each photograph's are split as one."
    if holdout.repeated:
        yield f"Copies of training images that validation leaves out {named(holdout.repeated)}."


def _without(pictures: _Pictures, names: Sequence[str]) -> _Pictures:
    left_out = set(names)
    return {name: found for name, found in pictures.items() if name not in left_out}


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
