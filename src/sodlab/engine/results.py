"""Bringing a run's stored results up to date with the test sets that are asked for."""

from collections.abc import Callable, Mapping
from typing import Any

from sodlab.config.postprocess import Pipeline
from sodlab.config.settings import Settings
from sodlab.console import log, show
from sodlab.data.corruptions import CorruptedSet
from sodlab.data.sets import Inventory
from sodlab.engine.attempts import own_checkpoint
from sodlab.engine.trained import module_of
from sodlab.inference.network import NetworkPredictor
from sodlab.inference.predictor import Predictor
from sodlab.metrics.names import extras_among
from sodlab.runs.documents import write_document
from sodlab.runs.folder import RunFolder
from sodlab.runs.results import (
    Corruption,
    DetailedResult,
    Result,
    differing_files,
    extend_result,
    read_result,
    write_result,
)
from sodlab.runs.score_table import by_family, print_scores
from sodlab.scoring.predictors import score_predictor, scorer_of, target_pictures
from sodlab.training.checkpoints import checkpoint_digest
from sodlab.training.hardware import choose_device
from sodlab.training.loggers.guard import GuardedLogger
from sodlab.training.panel import draw_panel, save_panel

TrainedOn = Callable[[Inventory], int | None]
"""Counts the images of a test set that a model was trained on; `None` if that is not known."""


class RunResults:
    """The results of one of a run's checkpoints, which is verified if it is still there.

    Args:
        run: Locked by the caller, if anything is to be written.
        settings: Name the checkpoint, and say how it is tested.
        trained_on: Counts the run's training images in a test set.
        folder: Where the results lie, if not in the run's own folder.
        pipeline: The post-processing, whose results lie in a folder of their own below that.
        verifies: False takes the record's word for the checkpoint, which is then not read.
    """

    def __init__(
        self,
        run: RunFolder,
        settings: Settings,
        trained_on: TrainedOn,
        folder: RunFolder | None = None,
        pipeline: Pipeline | None = None,
        *,
        verifies: bool = True,
    ) -> None:
        self._run, self._settings, self._trained_on = run, settings, trained_on
        self._plain_folder, self._pipeline = folder or run, pipeline
        self.folder = self._plain_folder.postprocessed(pipeline.record if pipeline else None)
        which = settings.checkpoint
        # Checkpoints are deleted to free a disk, and their results still hold.
        is_read = verifies and run.checkpoint_file(which).exists()
        self._checkpoint = own_checkpoint(run, which) if is_read else None
        self._weights = run.record().weights.get(which)
        if self._checkpoint and not self._weights:
            self._weights = checkpoint_digest(self._checkpoint)

    def unscored(self, test_sets: Mapping[str, Inventory]) -> dict[str, Inventory]:
        """Return the test sets that lack a score for these weights, files and protocol."""
        return {
            name: test_set
            for name, test_set in test_sets.items()
            if not is_complete(self._current(name, test_set), self._settings)
        }

    def uncounted(self, test_sets: Mapping[str, Inventory]) -> dict[str, Result]:
        """Return, with their count, the current results that were stored without one."""
        counted = {}
        for name, test_set in test_sets.items():
            if (result := self._current(name, test_set)) and result.trained_on is None:
                count = self._count(name, test_set)
                # A result of format 1 stays as it is, unless there is something to say.
                if count or (count == 0 and result.model):
                    counted[name] = result.model_copy(update={"trained_on": count})
        return counted

    def add_counts(self, test_sets: Mapping[str, Inventory]) -> None:
        """Store what `uncounted` finds."""
        for name, result in self.uncounted(test_sets).items():
            write_document(self.folder.result_file(name), result)

    def score(
        self,
        test_sets: Mapping[str, Inventory],
        logger: GuardedLogger | None = None,
        *,
        save_maps: bool = False,
    ) -> None:
        """Score the checkpoint on each set."""
        if not test_sets:
            return
        run, settings = self._run, self._settings
        checkpoint = self._checkpoint or own_checkpoint(run, settings.checkpoint)
        module, trained = module_of(run.checkpoint_file(settings.checkpoint), checkpoint)
        module.to(choose_device(settings.trainer.accelerator))
        network = NetworkPredictor(module, trained.image_size, settings.batch_size)
        predictor = self._pipeline.around(network) if self._pipeline else network
        updates = run.record().updates
        for name, test_set in test_sets.items():
            detailed = score_test_set(
                predictor, self.folder, name, test_set, settings, save_maps=save_maps
            )
            if self._pipeline:  # without a panel, which would show the network alone
                run.check_still_held()
                store_result(self.folder, name, detailed, self._count(name, test_set))
                continue
            panel = draw_panel(
                module, test_set.samples, trained.image_size, target_pictures(test_set)
            )
            run.check_still_held()
            if logger:  # first, as a stored result is not scored again after a kill
                scores = {f"test/{name}/{key}": v for key, v in detailed.result.scores.items()}
                logger.log_metrics(scores, updates)
                if detailed.curves:
                    logger.log_pr_curve(f"test/{name}/pr_curve", detailed.curves, updates)
                logger.log_panel(f"test/{name}/panel", panel, updates)
                logger.save()
            store_result(self.folder, name, detailed, self._count(name, test_set))
            save_panel(self.folder.panel_file(f"test/{name}"), panel)

    def _count(self, name: str, test_set: Inventory) -> int | None:
        """Count the training images in a set, unless a result on the same photographs has."""
        counted = [self._plain_folder] if self._pipeline else []
        if isinstance(test_set, CorruptedSet):
            name, test_set = test_set.clean_name, test_set.clean
            counted.append(self.folder)
        for folder in counted:
            result = current_result(folder, name, test_set, self._weights, self._settings.protocol)
            if result and result.trained_on is not None:
                return result.trained_on
        return known_count(self._trained_on(test_set), self._settings)

    def _current(self, name: str, test_set: Inventory) -> Result | None:
        return current_result(self.folder, name, test_set, self._weights, self._settings.protocol)


def current_result(
    folder: RunFolder, name: str, test_set: Inventory, model: str | None, protocol: str
) -> Result | None:
    """Return the result stored under `name`, if it is of this model, these files and protocol."""
    if not (file := folder.result_file(name)).exists():
        return None
    result, protocol = read_result(file), scorer_of(test_set, name).family.protocol or protocol
    return result if _is_of(result, model, test_set) and result.protocol == protocol else None


def is_complete(result: Result | None, settings: Settings) -> bool:
    """Say whether there is a result, with those `extra_scores` that its family has."""
    asked = set(settings.extra_scores)
    return result is not None and result.scores.keys() >= asked.intersection(result.family.extras)


def known_count(own: int | None, settings: Settings) -> int | None:
    """Return a count of training images, but never 0 for weights that learnt elsewhere first."""
    return (own or None) if settings.init_from else own


def score_test_set(
    predictor: Predictor[Any],
    folder: RunFolder,
    name: str,
    test_set: Inventory,
    settings: Settings,
    *,
    save_maps: bool,
) -> DetailedResult:
    """Score on the set called `name`, after archiving what other weights or files gave.

    The extra scores of an earlier result are taken again, so that none is lost.
    """
    file = folder.result_file(name)
    earlier = read_result(file) if file.exists() else None
    if earlier and not _is_of(earlier, predictor.identity, test_set):
        _archive(folder, name, with_maps=True)
    detailed = score_predictor(
        predictor,
        test_set,
        label=name,
        protocol=settings.protocol,
        device=choose_device(settings.trainer.accelerator),
        extra_scores=[*settings.extra_scores, *(earlier.scores if earlier else ())],
        maps_folder=folder.maps_folder(name) if save_maps else None,
    )
    if not isinstance(test_set, CorruptedSet):
        return detailed
    corruption = Corruption(
        kind=test_set.kind, severity=test_set.severity, clean_set=test_set.clean_name
    )
    return detailed._replace(result=detailed.result.model_copy(update={"corruption": corruption}))


def store_result(
    folder: RunFolder, name: str, detailed: DetailedResult, trained_on: int | None
) -> None:
    """Save a result with its count. An earlier one gains the new scores, or is archived."""
    folder.check_still_held()
    file = folder.result_file(name)
    if trained_on is None and file.exists():
        trained_on = read_result(file).trained_on
    result = detailed.result.model_copy(update={"trained_on": trained_on})
    detailed = detailed._replace(result=result)
    if file.exists() and (extended := extend_result(file, detailed)):
        detailed = extended
    elif file.exists() and differing_files(file, detailed):
        _archive(folder, name, with_maps=False)
    write_result(file, detailed)


def print_results(folder: RunFolder, test_sets: Mapping[str, Inventory]) -> None:
    """Print the stored scores, and where they are."""
    if results := {name: read_result(folder.result_file(name)) for name in test_sets}:
        for family, group in by_family(results).items():
            shared = set.intersection(*(set(result.scores) for result in group.values()))
            print_scores(group, "test set", family.headline + extras_among(shared))
        if postprocess := next(iter(results.values())).postprocess:
            show(f"Post-processing: {postprocess.label}.")
    show(f"{'Run' if folder.has_record() else 'Results'} folder: {folder.path}")


def _is_of(result: Result, model: str | None, test_set: Inventory) -> bool:
    """Say whether a result is this model's on these files. One of format 1 names no model."""
    is_models = None in (model, result.model) or result.model == model
    return is_models and result.fingerprint == test_set.fingerprint


def _archive(folder: RunFolder, name: str, *, with_maps: bool) -> None:
    # Its corruptions go first, or their drop would be taken from a result that is not theirs.
    for file in sorted(folder.result_file(name).parent.glob(f"{name}@*.json")):
        destination = folder.archive_result(file.stem, with_maps=with_maps)
        log(f"The result on {file.stem} goes with that on {name}. It is now in {destination}.")
    destination = folder.archive_result(name, with_maps=with_maps)
    log(f"The earlier result on {name} differs. It is now in {destination}.")
