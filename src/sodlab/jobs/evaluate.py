"""Scoring finished runs on further test sets."""

import os
from collections.abc import Sequence
from pathlib import Path

from sodlab.config.assembly import data_sets
from sodlab.config.compose import compose_settings
from sodlab.config.settings import Settings
from sodlab.config.text import read_settings
from sodlab.data.sets import Inventory
from sodlab.errors import SodlabError
from sodlab.jobs.inventories import take_inventories
from sodlab.jobs.results import print_results, score_run, unscored, warn_if_code_changed
from sodlab.runs.folder import RunFolder
from sodlab.training import Tracker

_OPEN_KEYS = ("test_sets", "data_root", "protocol", "workers", "trainer.accelerator")


def evaluate(runs: Sequence[Path], overrides: Sequence[str], *, save_maps: bool) -> None:
    """Score each run on the test sets of the overrides, or else on its own, and print all."""
    folders = [RunFolder.existing(run) for run in runs]
    for folder in folders:
        if (status := folder.record().status) != "finished":
            raise SodlabError(
                f"{folder.path} is {status}, not finished. Repeat its `sodlab train` command first."
            )
    all_settings = [_settings_for(folder, overrides) for folder in folders]

    inspected: dict[str, dict[str, Inventory]] = {}
    for folder, settings in zip(folders, all_settings, strict=True):
        # The runs of a sweep have the same sets, which are read through only once.
        if (sets := repr(settings.test_sets)) not in inspected:
            found = take_inventories(data_sets(settings, training=False))
            inspected[sets] = {name: found[f"test_sets.{name}"] for name in settings.test_sets}
        test_sets = inspected[sets]
        with folder.locked():
            if due := test_sets if save_maps else unscored(folder, test_sets, settings.protocol):
                warn_if_code_changed(folder)
            score_run(folder, due, settings, Tracker(), save_maps=save_maps)
            print_results(folder, test_sets)
        if save_maps:
            print(f"Maps: {folder.maps_folder('')}")


def _settings_for(folder: RunFolder, overrides: Sequence[str]) -> Settings:
    """Return the run's settings, changed in how it is tested."""
    given = {_open_key(override) for override in overrides}
    stored = read_settings(folder.config_file)
    if "test_sets" not in given and "data_root" in given:
        raise SodlabError("With another data_root, name the sets too, as in test_sets=[ecssd].")
    if "data_root" not in given and "SODLAB_DATA" not in os.environ:
        overrides = [*overrides, "data_root='{}'".format(str(stored.data_root).replace("'", r"\'"))]
    asked = compose_settings(overrides)

    # The machine may be another than the one that trained, so its settings are never the run's.
    trainer = stored.trainer.model_copy(update={"accelerator": asked.trainer.accelerator})
    changes = {key: getattr(asked, key) for key in given & {"test_sets", "protocol"}}
    settings = stored.model_copy(update={**changes, "workers": asked.workers, "trainer": trainer})
    if not settings.test_sets:
        raise SodlabError("There is no test set to score. Name some, as in test_sets=[ecssd].")
    return settings


def _open_key(override: str) -> str:
    key = override.partition("=")[0].lstrip("+")
    for open_key in _OPEN_KEYS:
        if key == open_key or key.startswith(f"{open_key}."):
            return open_key
    raise SodlabError(
        f"'{override}' cannot be set for a trained run. Only these can: {', '.join(_OPEN_KEYS)}."
    )
