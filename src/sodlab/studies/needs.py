"""Which checkpoints other runs and jobs need: to start from, or as the judge of their filter."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, get_args

from sodlab.config.identity import deciding_settings
from sodlab.config.prerequisites import prerequisite_settings
from sodlab.config.settings import Settings, absolute
from sodlab.config.trees import checked_values
from sodlab.errors import SodlabError
from sodlab.runs.override_values import comparable
from sodlab.runs.record import Which
from sodlab.studies.arguments import flat_arguments
from sodlab.studies.entries import Entry
from sodlab.studies.listing import list_study
from sodlab.studies.runs import StoredRun
from sodlab.studies.short_names import is_path

# A judge and the run that it serves may differ in these as they are stored.
_BESIDE_A_JUDGE = ("dataset", "epoch_size", "trainer.devices", "trainer.num_nodes")
_USUAL_DEPTH = 2  # of a study below its output root, as in `paper/losses`


def with_neighbours(entries: Sequence[Entry]) -> list[Entry]:
    """Add to some entries all others of their studies, and of the studies beside those."""
    studies, roots, deepest = set(), set(), _USUAL_DEPTH
    for entry in entries:
        if entry.run:
            real, config = entry.path.resolve(), entry.run.config
            name = PurePath(config.study).parts
            roots.add(config.output_root)
            deepest = max(deepest, len(name))
            if real.name == f"seed{config.seed}":  # or else it was copied out of its study
                studies.add(study := real.parent.parent)
                roots.update(study.parents[: len(name)][-1:])  # as it may have been moved
    for root in roots:
        for depth in ("/".join("*" * count) for count in range(1, deepest + 1)):
            with suppress(OSError):
                studies |= {file.parents[2] for file in root.glob(f"{depth}/*/seed*/run.json")}
                studies |= {folder.parent for folder in root.glob(f"{depth}/.jobs")}
    found = {entry.path.resolve(): entry for entry in entries}
    for study in sorted({study.resolve() for study in studies}):
        with suppress(SodlabError, OSError):
            found = {entry.path.resolve(): entry for entry in list_study(study).entries} | found
    return list(found.values())


def needed_checkpoints(runs: Sequence[StoredRun], users: Sequence[Entry]) -> dict[Path, Entry]:
    """Return each checkpoint file of the runs that one of the `users` needs, with such a user."""
    by_place, by_end, by_seed = {}, defaultdict(list), defaultdict(list)
    for run in runs:
        real = run.folder.path.resolve()
        names = {real: run.folder.checkpoint_file(run.config.checkpoint)}
        for which in get_args(Which):
            file = run.folder.checkpoint_file(which)
            names[real / file.relative_to(run.folder.path)] = file
        for place, file in names.items():
            by_place[place] = file
            by_end[_end_of(place)].append(file)
        by_seed[real.parent.parent, run.seed].append(run)

    needed = {}
    for user in users:
        for path in _named_paths(user):
            with suppress(SodlabError, OSError, RuntimeError):
                if (real := (place := absolute(path)).resolve()) in by_place:
                    needed[by_place[real]] = user
                # A moved or copied run still names the old place, whatever lies there today.
                if not (real in by_place or place.exists()) or _is_moved(user):
                    needed |= dict.fromkeys(by_end[_end_of(place)], user)
        if user.config and (judge := _judge_of(user.config)):
            study = user.jobs[-1].file.study if user.jobs else user.study
            for run in by_seed[study.resolve(), user.config.seed]:
                if _agree(judge, deciding_settings(run.config)):
                    needed[run.folder.checkpoint_file(run.config.checkpoint)] = user
    return needed


def _is_moved(entry: Entry) -> bool:
    """Say whether a run or job lies outside the output root that it was launched in."""
    root = entry.config.output_root.resolve() if entry.config else None
    return root is not None and not entry.path.resolve().is_relative_to(root)


def _end_of(path: Path) -> tuple[str, ...]:
    """Return a run's or a checkpoint's path from its variant's folder on."""
    return path.parts[-4 if path.parent.name == "checkpoints" else -2 :]


def _named_paths(entry: Entry) -> Iterator[Path]:
    """Yield whatever may be a path in its settings. A class of one's own may take a run too."""
    if entry.config:
        values = checked_values(entry.config.model_dump(mode="json"))
        yield from (Path(str(value)) for value in values if is_path(value))
    for key, value in entry.settings.items():
        if key.endswith(("init_from", ".judge")) or (is_path(value) and not entry.config):
            yield Path(value.strip("'\""))


def _judge_of(settings: Settings) -> dict[str, Any] | None:
    """Return the deciding settings of the run that a filter names by its policy."""
    composites = settings.augment.get("composites")
    if not (isinstance(composites, dict) and isinstance(composites.get("judge"), dict)):
        return None
    return deciding_settings(prerequisite_settings(settings, "composites.judge"))


def _agree(wanted: Mapping[str, Any], found: Mapping[str, Any]) -> bool:
    """Say whether two configs may be one run's. In doubt they are, so that nothing is lost."""
    theirs = dict(flat_arguments(found, ""))
    return all(
        comparable(value) == comparable(theirs[key])
        for key, value in flat_arguments(wanted, "")
        if key in theirs and not key.startswith(_BESIDE_A_JUDGE) and not is_path(theirs[key])
    )
