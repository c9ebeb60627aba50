"""Finding the folder of the run that some settings describe, whether or not it has begun."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from sodlab.config.identity import identity_of, label, run_identity
from sodlab.config.settings import Settings
from sodlab.errors import SodlabError
from sodlab.runs.folder import RunFolder
from sodlab.runs.record import Holdout


class Placement(NamedTuple):
    """A run's `folder`, its hash, and the `holdout` that it has if it begins there."""

    folder: RunFolder
    identity: str
    holdout: Holdout


def place_run(settings: Settings, config_hash: str, holdout: Holdout) -> Placement:
    """Return where the run with this very holdout lies, or else where it is to begin.

    Args:
        settings: The run's settings.
        config_hash: Their `identity_hash`.
        holdout: What a run that begins now would have.
    """
    identity = run_identity(settings, config_hash, holdout)
    study, seed = settings.study_folder, f"seed{settings.seed}"
    variant = RunFolder.of(study, label(settings), identity, settings.seed).path.parent
    # Then under any label, but not in a copy such as `<hash>_backup`. A run of format 1 is named
    # without regard to its devices.
    names = (f"*-{identity}", f"*-{identity}-[0-9]", f"*-{config_hash}")
    others = (folder for name in names for folder in _runs(study, f"{name}/{seed}"))
    for folder in chain(filter(RunFolder.has_record, [RunFolder(variant / seed)]), others):
        if identity_of(folder, settings) == identity:
            return Placement(folder, identity, holdout)

    for number in count(1):
        folder = RunFolder(Path(f"{variant}-{number}" if number > 1 else variant, seed))
        # A record that has appeared since the search may be this run's, from another process.
        if not folder.has_record() or identity_of(folder, settings) == identity:
            break
    return Placement(folder, identity, holdout)


def run_with_fewer_test_sets(settings: Settings, config_hash: str) -> Placement | None:
    """Return a run of this config that began free of overlap, before it got today's test sets."""
    for folder in _runs(settings.study_folder, f"*/seed{settings.seed}"):
        with suppress(SodlabError):  # a damaged neighbour is not this command's business
            record = folder.record()
            if record.holdout and not record.holdout.kept and folder.has_work():
                identity = run_identity(settings, config_hash, record.holdout)
                if record.identity == identity:
                    return Placement(folder, identity, record.holdout)
    return None


def _runs(study: Path, pattern: str) -> Iterator[RunFolder]:
    return filter(RunFolder.has_record, map(RunFolder, sorted(study.glob(pattern))))
