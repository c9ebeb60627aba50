"""Completing what is known of runs, for a comparison."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from sodlab.compare.study import StoredResult
from sodlab.config.targets import resolve_target, stable_name
from sodlab.errors import SodlabError
from sodlab.studies.postprocessing import PostProcessingLabels
from sodlab.studies.runs import RunResult, StoredRun

_WITH_DEFAULTS = ("backbone", "model", "module", "optimizer", "scheduler")


def stored_results(run: StoredRun, label: str) -> list[StoredResult]:
    """Return a run's results under its variant's label, which `with_suffix` completes."""
    return [
        StoredResult(
            label, run.seed, own.set_name, own.file, own.result, run.folder, own.other_checkpoint
        )
        for own in run.results
    ]


def with_suffix(stored: StoredResult, label_of: PostProcessingLabels) -> StoredResult:
    """Add a result's post-processing and other checkpoint to its label: `hflip+crf@last`."""
    stored = stored._replace(postprocess=label_of(stored.result))
    return stored._replace(label=stored.label + stored.view.suffix)


def with_counts(runs: Sequence[StoredRun]) -> list[StoredRun]:
    """Fill in each missing `trained_on` from a run with the same training and test images."""

    def key(run: StoredRun, stored: RunResult) -> tuple[object, ...]:
        data = map(run.settings.get, ("data_fingerprint", "holdout", "init_from"))
        share = run.settings["train_fraction"]
        split = share, share < 1 and run.settings["val_fraction"], repr(run.settings["val_set"])
        return *data, *split, stored.result.fingerprint

    def counted(run: StoredRun, stored: RunResult) -> RunResult:
        if stored.result.trained_on is not None:
            return stored
        count = {"trained_on": known.get(key(run, stored))}
        return stored._replace(result=stored.result.model_copy(update=count))

    known = {
        key(run, stored): stored.result.trained_on
        for run in runs
        for stored in run.results
        if stored.result.trained_on is not None
    }
    return [run._replace(results=[counted(run, s) for s in run.results]) for run in runs]


def with_defaults(variants: Mapping[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Fill in a class's default for each argument that another variant sets on another class."""
    filled = {name: dict(settings) for name, settings in variants.items()}
    for key in _WITH_DEFAULTS:
        nodes = [settings[key] for settings in variants.values()]
        for settings in filled.values():
            own = settings[key]
            others = [node for node in nodes if node.get("_target_") != own.get("_target_")]
            if wanted := {name for node in others for name in node} - own.keys():
                defaults = _defaults(str(own.get("_target_")))
                settings[key] = own | {name: defaults[name] for name in defaults if name in wanted}
    return filled


def _defaults(target: str) -> dict[str, Any]:
    """Return a built-in class's default arguments. Nobody else's code is imported for this."""
    if stable_name(target) != target:
        with suppress(SodlabError):  # a class of another release
            return {
                name: list(default) if isinstance(default, tuple) else default
                for name, parameter in inspect.signature(resolve_target(target)).parameters.items()
                if (default := parameter.default) is not parameter.empty
            }
    return {}
