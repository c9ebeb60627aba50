"""Dividing a set into its training and validation splits."""

import hashlib
from collections.abc import Sequence

from sodlab.data.groups import Groups, group_of
from sodlab.data.sets import Inventory, Sample
from sodlab.runs.record import Holdout


def split_samples(
    training_set: Inventory, fraction: float, holdout: Holdout, train_fraction: float = 1.0
) -> tuple[list[Sample], list[Sample]]:
    """Return the samples that a run is trained on, and those that it is validated on.

    Where the set has groups, both fractions count those, and none is divided.
    """
    dropped, repeated, regrouped = map(set, (holdout.dropped, holdout.repeated, holdout.regrouped))
    used = [sample for sample in training_set.samples if sample.name not in dropped]
    training, validation = hold_out(used, fraction, training_set.groups)
    if regrouped:
        training = [sample for sample in used if sample.name not in regrouped]
        validation = [sample for sample in used if sample.name in regrouped]
    return _share_of(training, train_fraction, training_set.groups), [
        sample for sample in validation if sample.name not in repeated
    ]


def hold_out(
    samples: Sequence[Sample], fraction: float, groups: Groups | None = None
) -> tuple[list[Sample], list[Sample]]:
    """Divide samples into training and validation by a digest of their names, not by a seed.

    A fraction above 0 holds out at least one sample, with the rest of its group.
    """
    held = _first_by_digest(samples, fraction, groups or {}) if fraction else set()
    return [s for s in samples if s.name not in held], [s for s in samples if s.name in held]


def hold_out_groups(groups: Sequence[Sequence[str]], count: int) -> list[str]:
    """Choose whole groups of names for validation: up to `count` names, or the smallest group.

    Of a single group, nothing can be held out.
    """
    ordered = sorted(groups, key=lambda group: min(map(_digest, group)))
    held: list[str] = []
    for group in ordered:
        if len(held) + len(group) <= count:
            held += group
    smallest = min(ordered, key=len)
    return held or ([*smallest] if len(groups) > 1 else [])


def _share_of(samples: list[Sample], fraction: float, groups: Groups) -> list[Sample]:
    """Return at least one sample, by a digest of their names, so that larger shares hold it too."""
    if fraction == 1:
        return samples
    # Not validation's digest, by which another val_fraction would move the whole share.
    chosen = _first_by_digest(samples, fraction, groups, salt="train/")
    return [sample for sample in samples if sample.name in chosen]


def _first_by_digest(
    samples: Sequence[Sample], fraction: float, groups: Groups, salt: str = ""
) -> set[str]:
    """Return the names of the samples in a fraction of the groups, or in at least one."""
    own = {sample.name: group_of(sample.name, groups) for sample in samples}
    ordered = sorted(set(own.values()), key=lambda group: _digest(salt + group))
    chosen = set(ordered[: max(round(fraction * len(ordered)), 1)])
    return {name for name, group in own.items() if group in chosen}


def _digest(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="surrogateescape")).digest()
