"""How far each variant's score drops from a clean test set to its corrupted copies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sodlab.compare.caveats import Caveat, join_names, labels_by_value
from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.study import SeedScores, StoredResult
from sodlab.metrics.names import higher_is_better
from sodlab.studies.labels import printable


class Condition(NamedTuple):
    """A `test_set` under a `kind` of corruption, at a `severity`."""

    test_set: str
    kind: str
    severity: int


class Drop(NamedTuple):
    """The `clean` score of a variant's seeds, and the `drop` of each. A positive drop is worse."""

    clean: SeedScores
    drop: SeedScores


Drops = dict[Condition, dict[str, Drop]]


def drops_of(analysis: Analysis, corrupted: Sequence[StoredResult]) -> tuple[Drops, list[Caveat]]:
    """Return the primary score's drops by condition and label, and what they leave out."""
    study, score = analysis.study, analysis.primary
    clean = {
        (stored.label, stored.seed, stored.set_name): (name, stored.result)
        for name in study.sets_showing(score, list(study.sets))
        for stored in study.on_set(name)
    }
    compared = {set_name for *_, set_name in clean}
    pairs: dict[Condition, dict[str, dict[int | None, tuple[float, float]]]]
    pairs = defaultdict(lambda: defaultdict(dict))
    images: dict[Condition, str] = {}
    faults = []
    for stored in corrupted:
        result, corruption = stored.result, stored.result.corruption
        if not corruption or (clean_set := printable(corruption.clean_set)) not in compared:
            continue
        name, before = clean.get((stored.label, stored.seed, clean_set), ("", None))
        condition = Condition(name, printable(corruption.kind), corruption.severity)
        if not (before and score in before.scores and score in result.scores):
            faults.append((stored.label, f"without {score} on the clean set"))
        elif any(
            getattr(result, key) != getattr(before, key) for key in ("rules", "mask_fingerprint")
        ) or (before.model and result.model != before.model):
            faults.append((stored.label, "of another protocol, masks or weights than the clean"))
        elif images.setdefault(condition, result.fingerprint) != result.fingerprint:
            faults.append((stored.label, "on other corrupted images than the first variant's"))
        else:
            pairs[condition][stored.label][stored.seed] = before.scores[score], result.scores[score]

    def drop(by_seed: dict[int | None, tuple[float, float]]) -> Drop:
        before, after = np.array(list(by_seed.values())).T
        seeds = tuple(seed for seed in by_seed if seed is not None)
        change = before - after if higher_is_better(score) else after - before
        return Drop(SeedScores(before, None, seeds), SeedScores(change, None, seeds))

    sets = list(study.sets)
    drops = {
        condition: {k: drop(own[k]) for k in analysis.labels if k in own}
        for condition, own in sorted(pairs.items(), key=lambda p: (sets.index(p[0][0]), p[0]))
    }
    advice = "Score both again with `sodlab evaluate --corrupt`."
    return drops, [
        Caveat(f"{join_names(labels)}: corrupted results {fault} are left out.", advice, labels)
        for fault, labels in labels_by_value(faults).items()
    ]
