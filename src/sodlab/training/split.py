"""Dividing a set into its training and validation splits."""

import hashlib
from collections.abc import Sequence

from sodlab.data.sets import Sample
from sodlab.runs.record import Holdout


def split_samples(
    samples: Sequence[Sample], fraction: float, holdout: Holdout, train_fraction: float = 1.0
) -> tuple[list[Sample], list[Sample]]:
    """Return the samples that a run is trained on, and those that it is validated on."""
    dropped, repeated, regrouped = map(set, (holdout.dropped, holdout.repeated, holdout.regrouped))
    used = [sample for sample in samples if sample.name not in dropped]
    training, validation = hold_out(used, fraction)
    if regrouped:
        training = [sample for sample in used if sample.name not in regrouped]
        validation = [sample for sample in used if sample.name in regrouped]
    return _share_of(training, train_fraction), [
        sample for sample in validation if sample.name not in repeated
    ]


def hold_out(samples: Sequence[Sample], fraction: float) -> tuple[list[Sample], list[Sample]]:
    """Divide samples into training and validation by a digest of their names, not by a seed.

    A fraction above 0 holds out at least one sample.
    """
    count = max(round(fraction * len(samples)), 1) if fraction else 0
    held = set(sorted((sample.name for sample in samples), key=_digest)[:count])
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


def _share_of(samples: list[Sample], fraction: float) -> list[Sample]:
    """Return at least one sample, by a digest of their names, so that larger shares hold it too."""
    if fraction == 1:
        return samples
    # Not validation's digest, by which another val_fraction would move the whole share.
    names = sorted((sample.name for sample in samples), key=lambda name: _digest(f"train/{name}"))
    chosen = set(names[: max(round(fraction * len(samples)), 1)])
    return [sample for sample in samples if sample.name in chosen]


def _digest(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="surrogateescape")).digest()
