"""Several data sets as one."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from sodlab.data.checks.inventories import faults_of, size_of_set
from sodlab.data.checks.samples import check_samples
from sodlab.data.file_pairs import FilePair, ImageFile
from sodlab.data.findings import Findings
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.scales import Scale
from sodlab.data.layers.attaching import kind_of, with_layers
from sodlab.data.layers.base import Layer
from sodlab.data.sets import Inventory, SaliencySet, Sample
from sodlab.errors import SodlabError


@dataclass(frozen=True)
class JoinedSet(SaliencySet):
    """The samples of several sets, each named `MEMBER/NAME`. Their order does not matter.

    Args:
        sets: The members, by name.
        layers: What all their samples get, beside any layers of their own.

    Example:
        >>> from sodlab.data import SyntheticSet
        >>> sets = {"a": SyntheticSet(count=1, seed=0), "b": SyntheticSet(count=1, seed=1)}
        >>> [sample.name for sample in JoinedSet(sets).inspect("dataset").samples]
        ['a/scene_00000', 'b/scene_00000']
    """

    sets: Mapping[str, SaliencySet]
    layers: Mapping[str, Layer] | None = None

    def __post_init__(self) -> None:
        if not self.sets or not all(name.replace("_", "a").isalnum() for name in self.sets):
            raise SodlabError("sets needs one or more sets, named with letters, digits and _.")

    def members(self, key: str) -> dict[str, SaliencySet]:
        """Return the members by their config keys, given the key of the whole."""
        return {f"{key}.sets.{name}": self.sets[name] for name in sorted(self.sets)}

    def inspect(self, key: str) -> Inventory:
        parts: dict[str, Inventory] = {}
        faults, notes = [], []
        for own_key, member in self.members(key).items():
            name = own_key.rpartition(".")[2]
            parts[name] = part = check_samples(own_key, member.inspect(own_key))
            faults += [f"{name}: {fault}" for fault in faults_of(own_key, part)]
            notes += [f"{size_of_set(name, part)}.", *(f"{name}: {note}" for note in part.notes)]

        scales = [part.image_scale for part in parts.values()]
        scale = Scale().completed_by(scales)
        if any(own.completed_by([scale]) != scale for own in scales):
            faults.append(
                "Its members' images of more than 8 bits differ in their white, and a model keeps "
                f"only one. Give each the same {key}.sets.NAME.image_white."
            )
        first = next(iter(parts.values()))
        if not faults and len({_labelling(part) for part in parts.values()}) > 1:
            has = (f"{name} has {', '.join(_labelling(part))}" for name, part in parts.items())
            faults.append(f"Its members must be labelled alike, but {'; '.join(has)}.")
        findings = Findings(key, faults, notes)
        layers = first.layers if faults else _joined_layers(parts, findings)
        whole = Inventory(
            samples=[
                _renamed(sample, f"{name}/{sample.name}")
                for name, part in parts.items()
                for sample in part.samples
            ],
            fingerprint=fingerprint_of([(name, part.fingerprint) for name, part in parts.items()]),
            faults=faults,
            notes=notes,
            mask_forms=dict(sum((Counter(part.mask_forms) for part in parts.values()), Counter())),
            has_uniform_masks=all(part.has_uniform_masks for part in parts.values()),
            thumbnails=[small for part in parts.values() for small in part.thumbnails],
            image_scale=scale,
            layers=layers,
            has_masks=first.has_masks,
            groups={
                f"{name}/{sample}": f"{name}/{group}"
                for name, part in parts.items()
                for sample, group in part.groups.items()
            },
            has_clips=any(part.has_clips for part in parts.values()),
        )
        return with_layers(whole, self.layers, findings)


def _joined_layers(parts: Mapping[str, Inventory], findings: Findings) -> dict[str, Layer]:
    layers = dict(next(iter(parts.values())).layers)
    for name, first in layers.items():
        try:
            layers[name] = first.joined({own: part.layers[name] for own, part in parts.items()})
        except SodlabError as error:
            findings.fault(f"Its members' layers {name} cannot be joined. {error}")
    return layers


def _labelling(part: Inventory) -> tuple[str, ...]:
    layers = ("{} ({}, C = {})".format(name, *kind_of(kind)) for name, kind in part.layers.items())
    return "masks" if part.has_masks else "no masks", *sorted(layers)


@dataclass(frozen=True, slots=True)
class _RenamedSample:
    name: str
    sample: Sample
    layers: Mapping[str, Callable[[], np.ndarray]] = field(default_factory=dict, compare=False)

    def image(self) -> np.ndarray:
        return self.sample.image()

    def mask(self) -> np.ndarray:
        return self.sample.mask()

    def layer(self, name: str) -> np.ndarray:
        return self.layers[name]() if name in self.layers else cast(Any, self.sample).layer(name)


def _renamed(sample: Sample, name: str) -> Sample:
    if isinstance(sample, FilePair | ImageFile):
        return replace(sample, name=name)
    return _RenamedSample(name, sample)
