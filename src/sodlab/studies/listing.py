"""The one reader of studies: every run and waiting job, where it stands, and what sets it apart."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from sodlab.config.identity import deciding_settings, hash_in_name
from sodlab.config.settings import Settings, checked_settings
from sodlab.config.staleness import staleness
from sodlab.config.user_code import digest_from_source, trained_targets
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.errors import SodlabError, describe
from sodlab.runs.folder import RunFolder, runs_below
from sodlab.runs.provenance import RESULTS_VERSION
from sodlab.runs.pruning import is_pruned
from sodlab.runs.record import Origin, RunRecord
from sodlab.studies.arguments import as_number, config_key, leaves, plain_key
from sodlab.studies.factors import Differences, Recipe
from sodlab.studies.jobs import JobFile, JobRecord, is_launch_alive, jobs_below, jobs_of
from sodlab.studies.labels import label_variants, natural_order, printable
from sodlab.studies.runs import Run, read_run
from sodlab.studies.variants import Variants, group_runs

STATES = (
    *("finished", "stale", "running", "queued", "interrupted", "dead", "failed", "refused"),
    "unreadable",
)


class RecordedJob(NamedTuple):
    """A job's `record`, and its `file`."""

    file: JobFile
    record: JobRecord

    @property
    def path(self) -> Path:
        """Its run's folder, begun or not, or else its own file."""
        return self.file.study / self.record.run if self.record.run else self.file.path


@dataclass
class Entry:
    """A run, or a job whose run has not begun.

    Attributes:
        path: The run's folder, begun or not. A job that has none yet has its own file.
        state: One of `STATES`.
        cause: Why it is stale, failed, refused or unreadable.
        run: The run, if it has begun and can be read.
        record: Its `run.json`, if that can be read.
        config: Its settings, unless they are faulty.
        jobs: The recorded jobs that lead to it, the latest last.
        is_launched: Whether the command of one of those is still running.
        is_pruned: Whether `sodlab prune` has freed any of it.
        label: Its variant's.
        factors: Its value of each of the study's factors that it has.
        kinds: The name of each of its components, such as `{"loss": "hybrid"}`.
    """

    path: Path
    state: str
    cause: str = ""
    run: Run | None = None
    record: RunRecord | None = None
    config: Settings | None = None
    jobs: list[RecordedJob] = field(default_factory=list)
    is_launched: bool = False
    is_pruned: bool = False
    label: str = ""
    factors: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)

    @property
    def origins(self) -> list[Origin]:
        """The command lines that led to it."""
        own = [self.record.origin] if self.record and self.record.origin else []
        return [*own, *(job.record.origin for job in self.jobs)]

    @property
    def seed(self) -> int | None:
        if self.config:
            return self.config.seed
        typed = as_number(self.settings.get("seed", ""))
        return typed if isinstance(typed, int) else self.record.seed if self.record else None

    @cached_property
    def settings(self) -> dict[str, str]:
        """Every setting as text, by its `plain_key`. A faulty job has only what was typed."""
        if not self.config:
            typed = [pair for origin in self.origins for pair in origin.overrides.items()]
            return {plain_key(key): value for key, value in typed}
        config = self.config.model_dump(mode="json")
        return {"test_sets": f"[{','.join(config['test_sets'])}]"} | dict(leaves(config, ""))

    def key_of(self, typed: str) -> str:
        """Return what a key from a command line is called in `settings`."""
        return config_key(typed, vars(self.config)) if self.config else plain_key(typed)

    def value(self, key: str) -> str | None:
        """Return its value of a factor, a config group or a setting; `None` if it has none."""
        if key in self.factors or key in self.kinds:
            return self.factors.get(key) or self.kinds.get(key)
        if (value := self.settings.get(self.key_of(key))) is not None:
            return value
        # Such as `experiment`. An inpainter that its policy never uses is none of the run's.
        options = {origin.choices.get(key) for origin in self.origins}
        return options.pop() if len(options) == 1 and key != "inpainter" else None


class Listing(NamedTuple):
    """Some runs and jobs.

    Attributes:
        entries: In the order of their labels and seeds.
        factors: The keys that were swept, or that set variants apart, without `seed`.
        variants: The runs in their groups, but not imported weights.
        labels: By the key of each variant.
    """

    entries: list[Entry]
    factors: list[str]
    variants: Variants
    labels: dict[str, str]


def list_study(path: Path, *, with_debug_runs: bool = True) -> Listing:
    """List the runs and jobs at or below a path. One that is damaged is listed as `unreadable`."""
    entries = _entries_below(path)
    if not with_debug_runs:
        entries = [entry for entry in entries if not (entry.config and entry.config.debug)]
    return _described(entries)


def list_each_study(path: Path) -> dict[Path, Listing]:
    """List the same by study folder, each with factors and labels of its own."""
    by_study = defaultdict(list)
    for entry in _entries_below(path):
        # Two levels up from a run, as from a job's file.
        by_study[entry.path.resolve().parent.parent].append(entry)
    studies = sorted(by_study.values(), key=lambda entries: entries[0].path)
    return {_study_as_given(entries[0].path): _described(entries) for entries in studies}


def list_runs(runs: Sequence[Run]) -> Listing:
    """List runs that have been read already."""
    entries = list(map(_entry_of, runs))
    _without_runs(entries, _jobs_in(_studies_of(entries)), [])
    return _described(entries)


def _study_as_given(run: Path) -> Path:
    real = run.resolve().parent.parent
    return run.parent.parent if run.parent.parent.resolve() == real else real


def _entries_below(path: Path) -> list[Entry]:
    if not path.is_dir():
        raise SodlabError(f"There is no folder {path}. Name a study, such as outputs/quickstart.")
    entries = list(map(_read_entry, runs_below(path)))
    inner = list(jobs_below(path))
    jobs, damaged = _read_jobs(inner)
    # A variant's or a run's folder has its jobs in the study above.
    real, known = path.resolve(), {file.study.resolve() for file in inner}
    outer = _jobs_in({*real.parents[:2], *_studies_of(entries)} - known)
    below = [job for job in outer if job.record.run and job.path.is_relative_to(real)]
    entries += _without_runs(entries, [*jobs, *outer], [*jobs, *below]) + damaged
    if not entries:
        raise SodlabError(f"There is no run below {path}.")
    return entries


def _read_entry(folder: RunFolder) -> Entry:
    try:
        return _entry_of(read_run(folder))
    except (SodlabError, OSError) as error:
        entry = Entry(folder.path, "unreadable", describe(error))
    with suppress(SodlabError, OSError):
        entry.record = folder.record()
    return entry


def _entry_of(run: Run) -> Entry:
    record, folder = run.record, run.folder
    entry = Entry(folder.path, record.status, record.error or "", run, record, run.config)
    # In another user's folder, the lock cannot be tried.
    with suppress(SodlabError, OSError):
        if record.status == "running" and not folder.is_locked():
            status = folder.record().status  # the run may have ended since
            entry.state = "dead" if status == "running" else status
        entry.is_pruned = is_pruned(folder)
    return entry


def _studies_of(entries: Iterable[Entry]) -> set[Path]:
    return {entry.path.resolve().parent.parent for entry in entries}


def _jobs_in(studies: Iterable[Path]) -> list[RecordedJob]:
    files: list[JobFile] = []
    for study in sorted(studies):
        with suppress(OSError):
            files += jobs_of(study)
    return _read_jobs(files)[0]


def _read_jobs(files: Iterable[JobFile]) -> tuple[list[RecordedJob], list[Entry]]:
    """Return the jobs in the order of their launches, and an entry for each damaged file."""
    jobs, damaged = [], []
    for file in files:
        try:
            jobs.append(RecordedJob(file, file.read()))
        except (SodlabError, OSError) as error:
            fault = describe(error).partition(" Restore it")[0]
            cause = f"{fault} Remove it. Repeating its sweep writes it anew."
            damaged.append(Entry(file.path, "unreadable", cause))
    return sorted(jobs, key=lambda job: job.record.origin.launched_at), damaged


def _without_runs(
    entries: Sequence[Entry], jobs: Sequence[RecordedJob], own: Sequence[RecordedJob]
) -> list[Entry]:
    """Give the entries their `jobs`, and return new ones for those of the `own` that have none."""
    by_place: dict[object, Entry] = {}
    for entry in entries:
        by_place[real := entry.path.resolve()] = entry
        if entry.run and entry.run.identity:  # which outlasts a renamed folder
            by_place.setdefault((real.parent.parent, entry.run.identity, entry.run.seed), entry)

    waiting, wanted = [], {job.file for job in own}
    for job in jobs:
        real = job.path.resolve()
        renamed = real.parent.parent, hash_in_name(real), (job.record.config or {}).get("seed")
        found = by_place.get(real) or (isinstance(renamed[2], int) and by_place.get(renamed))
        if not found and job.file in wanted:
            found = by_place[real] = Entry(job.path, "queued")
            waiting.append(found)
        if found:
            found.jobs.append(job)
    for entry in waiting:
        record = entry.jobs[-1].record
        if record.refusal:
            entry.state, entry.cause = "refused", record.refusal
        with suppress(SodlabError):
            entry.config = checked_settings(record.config)
    return waiting


def _described(entries: list[Entry]) -> Listing:
    """Label the entries, and settle the states that depend on code and launches."""
    runs = [entry.run for entry in entries if entry.run and not entry.run.record.imported_sha256]
    variants = group_runs(runs, {entry.path: entry.origins for entry in entries})
    keys, recipes = dict(variants.keys), dict(variants.recipes)
    for entry, key, recipe in _planned_variants(entries, variants):
        keys[entry.path] = key
        recipes.setdefault(key, recipe)

    differences = Differences(recipes)
    labels, factors = label_variants(differences), differences.factors().independent
    digest, is_alive = cache(digest_from_source), cache(_is_alive)
    swept = set()
    for entry in entries:
        if key := keys.get(entry.path, ""):
            entry.label = labels[key]
            entry.factors = {name: values[key] for name, values in factors.items() if key in values}
            entry.kinds = {name: own[key] for name, own in differences.kinds.items() if key in own}
        elif entry.run:
            entry.label = printable(entry.path.resolve().name)
        for typed in {typed for origin in entry.origins for typed in origin.swept} - {"seed"}:
            if entry.config or ".steps." not in typed:  # only a config names a step's position
                swept.add(differences.as_typed(entry.key_of(typed)))
        entry.is_launched = any(is_alive(job.file.study, job.record.launch) for job in entry.jobs)
        _settle_state(entry, digest, is_alive)

    entries.sort(key=lambda e: (not e.label, natural_order(e.label), e.seed or 0, str(e.path)))
    return Listing(entries, [*factors, *sorted(swept - factors.keys())], variants, labels)


def _planned_variants(
    entries: Sequence[Entry], variants: Variants
) -> Iterator[tuple[Entry, str, Recipe]]:
    """Yield each job without a run, with its variant. What only a run records is guessed."""
    begun = [recipe.settings for recipe in variants.recipes.values()]
    data = {_place_of(settings["dataset"]): settings["data_fingerprint"] for settings in begun}
    by_folder = defaultdict(list)
    for path, key in variants.keys.items():
        by_folder[path.parent.name].append(key)
    for entry in entries:
        if entry.run or not entry.config:
            continue
        settings = deciding_settings(entry.config)
        place = _place_of(settings["dataset"])
        key = hash_in_name(entry.path) or fingerprint_of(settings)[:10]
        key = max(by_folder[entry.path.parent.name], default=key)
        guessed = {"data_fingerprint": data.get(place, place), "results_version": RESULTS_VERSION}
        # Last, so that the runs' labels are those of a command that reads no waiting job.
        yield entry, key, Recipe(settings | guessed, entry.origins, math.inf)


def _place_of(dataset: dict[str, Any]) -> str:
    """Return a digest of where a set lies, which is the same in a job's config and in a run's."""
    images = dataset.get("images")
    return fingerprint_of(str(Path(str(images)).parts[-2:]) if images else dataset.get("count"))


def _is_alive(study: Path, launch: str) -> bool:
    try:
        return is_launch_alive(study, launch)
    except OSError:  # another user's folder
        return True


def _settle_state(
    entry: Entry, digest: Callable[[str], str | None], is_alive: Callable[[Path, str], bool]
) -> None:
    if not (run := entry.run):
        return
    record = run.record
    if not record.imported_sha256:
        targets = record.user_code or [
            target
            for target in (trained_targets(run.settings) if record.trusted_code else ())
            if target.partition(".")[0] in record.trusted_code
        ]
        code = {target: found for target in targets if (found := digest(target))}
        if reason := staleness(record, run.config, code):
            entry.state = "stale" if entry.state == "finished" else entry.state
            entry.cause = entry.cause or f"It is stale, as {reason}."
    if not entry.jobs or entry.state == "running":
        return
    file, job = entry.jobs[-1]
    if job.launch in (record.launch, record.resumed_by):
        return
    config = job.config or {}
    is_done = entry.state == "finished" or (entry.state, config.get("stale")) == ("stale", "keep")
    if job.refusal:
        entry.cause = job.refusal
    elif is_alive(file.study, job.launch) and (config.get("fresh") or not is_done):
        entry.state, entry.cause = "queued", ""
