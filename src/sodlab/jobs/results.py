"""Bringing a run's stored results up to date with the test sets that are asked for."""

from collections.abc import Mapping
from typing import Any

from sodlab.config.settings import Settings
from sodlab.config.targets import trusted_packages
from sodlab.console import show, tell, warn
from sodlab.data.sets import Inventory
from sodlab.jobs.trained import load_trained
from sodlab.prediction.predictor import Predictor
from sodlab.report.score_table import print_scores
from sodlab.runs.folder import RunFolder
from sodlab.runs.provenance import code_fingerprint
from sodlab.runs.results import DetailedResult, read_result, write_result
from sodlab.training import Tracker
from sodlab.training.hardware import choose_device
from sodlab.training.panel import draw_panel
from sodlab.training.predictor import NetworkPredictor
from sodlab.training.testing import score_on


def unscored(
    folder: RunFolder, test_sets: Mapping[str, Inventory], protocol: str
) -> dict[str, Inventory]:
    """Return the test sets without a result for these very files and this protocol."""
    return {
        name: test_set
        for name, test_set in test_sets.items()
        if not _is_scored(folder, name, test_set, protocol)
    }


def score_run(
    folder: RunFolder,
    test_sets: Mapping[str, Inventory],
    settings: Settings,
    tracker: Tracker,
    *,
    save_maps: bool = False,
) -> None:
    """Score the run's chosen checkpoint on each set, in a folder that the caller has locked."""
    if not test_sets:
        return
    device = choose_device(settings.trainer.accelerator)
    module, trained = load_trained(folder.checkpoint_file(settings.checkpoint))
    predictor = NetworkPredictor(module.to(device), trained.image_size, settings.batch_size)
    updates = folder.record().updates
    for name, test_set in test_sets.items():
        detailed = score_and_store(predictor, folder, name, test_set, settings, save_maps=save_maps)
        scores = detailed.result.scores
        tracker.log({f"test/{name}/{score}": value for score, value in scores.items()}, updates)
        tracker.log_pr_curve(f"test/{name}/pr_curve", detailed.curves, updates)
        panel = draw_panel(module, test_set.samples, trained.image_size)
        tracker.log_panel(f"test/{name}/panel", panel, updates)


def score_and_store(
    predictor: Predictor[Any],
    folder: RunFolder,
    name: str,
    test_set: Inventory,
    settings: Settings,
    *,
    save_maps: bool,
) -> DetailedResult:
    """Score on the set called `name`. An earlier result that differs is kept aside."""
    detailed = score_on(
        predictor,
        test_set,
        label=name,
        protocol=settings.protocol,
        device=choose_device(settings.trainer.accelerator),
        maps_folder=folder.maps_folder(name) if save_maps else None,
    )
    file = folder.result_file(name)
    if file.exists() and read_result(file) != detailed.result:
        shelf = folder.supersede_result(name)
        tell(f"The earlier result on {name} differs. It is now in {shelf}.")
    write_result(file, detailed)
    return detailed


def warn_if_code_changed(folder: RunFolder) -> None:
    """Say so if the run was begun with other code than is running now."""
    record = folder.record()
    begun_with = {**record.trusted_code, "sodlab": record.code_fingerprint}
    for package in sorted(begun_with.keys() & {"sodlab", *trusted_packages()}):
        if begun_with[package] != code_fingerprint(package):
            warn(f"{package}'s code has changed since this run began. fresh=true trains it anew.")


def print_results(folder: RunFolder, test_sets: Mapping[str, Inventory]) -> None:
    """Print the stored scores, and where they are."""
    if test_sets:
        print_scores(
            {name: read_result(folder.result_file(name)) for name in test_sets}, "test set"
        )
    show(f"{'Run' if folder.has_record() else 'Results'} folder: {folder.path}")


def _is_scored(folder: RunFolder, name: str, test_set: Inventory, protocol: str) -> bool:
    if not folder.result_file(name).exists():
        return False
    result = read_result(folder.result_file(name))
    return (result.fingerprint, result.protocol) == (test_set.fingerprint, protocol)
