"""Scoring finished runs, checkpoints and baselines on test sets."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sodlab.atomic import given_folder
from sodlab.config.compose import compose_settings, path_override
from sodlab.config.postprocess import Pipeline, build_pipeline, check_step_overrides
from sodlab.config.settings import Settings
from sodlab.config.text import read_settings
from sodlab.console import show, warn
from sodlab.data.corruptions import CorruptedSet, with_corruptions
from sodlab.data.io.fingerprints import file_fingerprint
from sodlab.data.sets import Inventory
from sodlab.engine.attempts import record_in, refuse_changed_network
from sodlab.engine.data import check_cache_of, inspect_test_sets
from sodlab.engine.fitted import as_run
from sodlab.engine.loading import baseline_or_path, load_predictor
from sodlab.engine.results import (
    RunResults,
    TrainedOn,
    current_result,
    is_complete,
    known_count,
    print_results,
    score_test_set,
    store_result,
)
from sodlab.engine.trained import module_of
from sodlab.engine.training_sets import TrainingSets
from sodlab.errors import SodlabError, lines_of
from sodlab.runs.fitted import FittedFolder
from sodlab.runs.folder import RunFolder, runs_below
from sodlab.runs.published import PublishedFolder
from sodlab.runs.record import RunRecord
from sodlab.runs.results import read_result
from sodlab.studies.where import Where
from sodlab.training.checkpoints import read_checkpoint

_CHANGED_KEYS = ("test_sets", "protocol", "extra_scores", "batch_size", "checkpoint", "stale")
_OPEN_KEYS = (*_CHANGED_KEYS, "postprocess", "data_root", "output_root", "trainer.accelerator")


@dataclass(frozen=True)
class _Subject:
    """A `model` to score, its plain results' `folder` within the one `given`, and its `record`."""

    model: str | Path | RunFolder
    given: Path
    folder: RunFolder
    settings: Settings
    record: RunRecord | None = None


def evaluate(
    models: Sequence[str],
    overrides: Sequence[str],
    *,
    save_maps: bool,
    corruptions: Sequence[tuple[str, int]] = (),
    where: Sequence[str] = (),
) -> None:
    """Score each model on the test sets of the overrides, or else on its own, and print all.

    Each set is also scored under each of the `corruptions`, a kind with a severity. Of a folder's
    runs, only those are taken that meet every `KEY=VALUE` of `where`.

    A model that cannot be scored does not hold up the others, and is listed at the end.
    """
    chosen, changes, failures = Where(where), _Changes(overrides), _Failures()
    pipeline = build_pipeline(changes.asked.postprocess)
    found = (subject for model in models for subject in _subjects(model, chosen, changes, failures))
    subjects = {subject.folder: subject for subject in found}.values()
    # Before any scoring. The runs of a sweep have the same sets, which are read only once.
    inspected: dict[str, dict[str, Inventory]] = {}
    for subject in subjects:
        if (sets := repr(subject.settings.test_sets)) not in inspected:
            with failures.noted():
                inspected[sets] = {}
                inspected[sets] = with_corruptions(_test_sets(subject.settings), corruptions)

    training_sets = TrainingSets(changes.data_root)
    for index, subject in enumerate(subjects):
        if not (test_sets := inspected[repr(subject.settings.test_sets)]):
            continue
        with failures.noted():
            trained_on = partial(training_sets.count_in, subject.settings, subject.record)
            with given_folder(subject.given):
                _score(subject, pipeline, test_sets, trained_on, save_maps)
            if index:
                show("")
            folder = subject.folder.postprocessed(pipeline.record if pipeline else None)
            print_results(folder, test_sets)
            if save_maps:
                show(f"Maps: {folder.maps_folder('')}")
    failures.report()


class _Failures:
    """The causes for which models could not be scored."""

    def __init__(self) -> None:
        self._causes: list[str] = []

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except (SodlabError, OSError) as error:
            self._causes += lines_of(error)

    def report(self) -> None:
        if self._causes:
            raise SodlabError(*dict.fromkeys(self._causes))


class _Changes:
    """What the overrides change in how a model is tested."""

    def __init__(self, overrides: Sequence[str]) -> None:
        self._overrides, self.keys = overrides, set(map(_open_key, overrides))
        if "data_root" in self.keys and "test_sets" not in self.keys:
            raise SodlabError("With another data_root, name the sets too: 'test_sets=[ecssd]'.")
        check_step_overrides(overrides)
        self.asked = compose_settings(overrides)
        is_given = "data_root" in self.keys or "SODLAB_DATA" in os.environ
        self.data_root = self.asked.data_root if is_given else None

    def applied_to(self, stored: Settings) -> Settings:
        """Return a model's own settings with these changes."""
        asked = self.asked
        if not self.data_root:
            asked = compose_settings(
                [*self._overrides, path_override("data_root", stored.data_root)]
            )
        # The machine may be another than the one that trained, so its device is never the run's.
        trainer = stored.trainer.model_copy(update={"accelerator": asked.trainer.accelerator})
        changed = {key: getattr(asked, key) for key in _CHANGED_KEYS if key in self.keys}
        return stored.model_copy(update={**changed, "trainer": trainer})


def _open_key(override: str) -> str:
    key = override.partition("=")[0].lstrip("+")
    for open_key in _OPEN_KEYS:
        if key == open_key or key.startswith(f"{open_key}."):
            return open_key
    resizing = f"To test at that size, give 'postprocess=[size]' 'postprocess.size.{override}'."
    raise SodlabError(
        f"'{override}' is neither a file nor a setting of evaluate. "
        f"Only these can be set: {', '.join(_OPEN_KEYS)}.",
        *[resizing] * (key == "image_size"),
    )


def _subjects(
    model: str, where: Where, changes: _Changes, failures: _Failures
) -> Iterator[_Subject]:
    found, root = baseline_or_path(model), changes.asked.output_root
    if isinstance(found, str):
        yield _Subject(found, root, RunFolder(root / "baselines" / found), changes.asked)
    elif fitted := FittedFolder.at(found):
        with failures.noted():
            stored, record = as_run(fitted, changes.asked)
            folder = RunFolder(fitted.path)
            yield _Subject(fitted.path, fitted.path, folder, changes.applied_to(stored), record)
    elif (published := PublishedFolder.at(found)) or found.is_file():
        if "checkpoint" in changes.keys:
            kind = "a published model" if published else "a file"
            raise SodlabError(f"checkpoint= chooses within a run folder, but {found} is {kind}.")
        with failures.noted():
            checkpoint = read_checkpoint(found)
            settings = changes.applied_to(module_of(found, checkpoint)[1])
            # Not among its run's results, which are those of the checkpoint that the run chose.
            stem = published.path.resolve().name if published else found.stem
            name = f"{stem}-{file_fingerprint(published.config_file if published else found)[:10]}"
            folder = RunFolder(root / "checkpoints" / name)
            yield _Subject(found, root, folder, settings, record_in(checkpoint))
    else:
        for run in _finished_runs(found, where, failures):
            with failures.noted():
                yield _run_as_subject(run, found, changes)


def _run_as_subject(run: RunFolder, given: Path, changes: _Changes) -> _Subject:
    stored = read_settings(run.config_file)
    settings = changes.applied_to(stored)
    if settings.checkpoint == stored.checkpoint:
        return _Subject(run, given, run, settings, run.record())
    if settings.checkpoint == "best" and not run.record().best:
        raise SodlabError(f"{run.path} was never validated, so it has no best checkpoint.")
    return _Subject(run, given, run.other_results(settings.checkpoint), settings, run.record())


def _finished_runs(path: Path, where: Where, failures: _Failures) -> list[RunFolder]:
    runs = runs_below(path) or [RunFolder.existing(path)]
    if where:
        runs = []
        with failures.noted():
            runs = where.runs_below(path)
    finished, unfinished = [], []
    for run in runs:
        with failures.noted():
            if (status := run.record().status) == "finished":
                finished.append(run)
            else:
                unfinished.append(f"{run.path} is {status}, not finished.")
    if unfinished and not finished:
        with failures.noted():
            raise SodlabError(f"{unfinished[0]} Repeat its `sodlab train` command first.")
    else:
        for reason in unfinished:
            warn(f"{reason} It is left out.")
    return finished


def _test_sets(settings: Settings) -> dict[str, Inventory]:
    if not settings.test_sets:
        raise SodlabError("There is no test set to score. Name some, as in 'test_sets=[ecssd]'.")
    return inspect_test_sets(settings, check_cache_of(settings, read_only=True))


def _score(
    subject: _Subject,
    pipeline: Pipeline | None,
    test_sets: Mapping[str, Inventory],
    trained_on: TrainedOn,
    save_maps: bool,
) -> None:
    settings = subject.settings
    if isinstance(subject.model, RunFolder):
        _score_run(subject.model, subject, pipeline, test_sets, trained_on, save_maps)
        return
    predictor = load_predictor(
        subject.model,
        accelerator=settings.trainer.accelerator,
        batch_size=settings.batch_size,
        stale=settings.stale,
    )
    if pipeline:
        predictor = pipeline.around(predictor)
    folder = subject.folder.postprocessed(predictor.postprocess)
    with subject.folder.locked():
        had_result = {name for name in test_sets if folder.result_file(name).exists()}
        for name, test_set in test_sets.items():
            # Only a run records the code that its results came from, so a clean set is always
            # scored anew. If that gave another result, its corruptions have been archived.
            if isinstance(test_set, CorruptedSet):
                count = read_result(folder.result_file(test_set.clean_name)).trained_on
                kept = current_result(folder, name, test_set, predictor.identity, settings.protocol)
                if (
                    is_complete(kept, settings)
                    and test_set.clean_name in had_result
                    and not save_maps
                ):
                    continue
            else:
                count = known_count(trained_on(test_set), settings)
            detailed = score_test_set(
                predictor, folder, name, test_set, settings, save_maps=save_maps
            )
            store_result(folder, name, detailed, count)


def _score_run(
    run: RunFolder,
    subject: _Subject,
    pipeline: Pipeline | None,
    test_sets: Mapping[str, Inventory],
    trained_on: TrainedOn,
    save_maps: bool,
) -> None:
    # First without the lock, which a read-only folder would refuse.
    results = RunResults(run, subject.settings, trained_on, subject.folder, pipeline)
    if not (save_maps or results.unscored(test_sets) or results.uncounted(test_sets)):
        return
    with run.locked():
        if not subject.record or run.record().tracker_id != subject.record.tracker_id:
            raise SodlabError(f"{run.path} has been started over meanwhile. Repeat the command.")
        results.add_counts(test_sets)
        if due := test_sets if save_maps else results.unscored(test_sets):
            if subject.settings.stale != "keep":
                refuse_changed_network(run.path, subject.record, subject.settings)
            results.score(due, save_maps=save_maps)
