"""Finding what the arguments of `sodlab profile` name: configs, runs and model files."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sodlab.baselines import BASELINES
from sodlab.config.compose import compose_settings, multiply_out
from sodlab.config.files import options_of
from sodlab.config.settings import Settings
from sodlab.console import warn
from sodlab.errors import SodlabError, suggest
from sodlab.runs.fitted import FittedFolder
from sodlab.runs.folder import RunFolder, runs_below
from sodlab.runs.pruning import refuse_deleted
from sodlab.runs.published import PublishedFolder

_NAMED_GROUPS = ("model", "experiment")
_OPEN_KEYS = ("image_size", "batch_size", "trainer.precision", "trainer.accelerator", "stale")


class Subject(NamedTuple):
    """A network to profile.

    Attributes:
        name: Its row's.
        asked: The settings that its overrides give.
        typed: The keys of those overrides.
        path: Where it is stored. A config has none.
    """

    name: str
    asked: Settings
    typed: frozenset[str]
    path: Path | None = None


def find_subjects(arguments: Sequence[str]) -> list[Subject]:
    """Return a subject per model and per combination of the overrides' values."""
    # Not Path.exists, which raises on an override that is longer than a file name can be.
    overrides = [
        word
        for word in arguments
        if ("=" in word or word.startswith("~")) and not os.path.lexists(_expanded(word))
    ]
    models = [word for word in arguments if word not in overrides]
    if not models:
        return list(_configs(overrides))
    return [subject for model in models for subject in _subjects_of(model, overrides)]


def _subjects_of(model: str, overrides: Sequence[str]) -> Iterator[Subject]:
    path = _expanded(model)
    if FittedFolder.at(path):
        raise SodlabError(f"{model} is a fitted baseline. Only a network can be profiled.")
    if stored := _models_at(path):
        for config in _configs(overrides):
            if closed := sorted(config.typed.difference(_OPEN_KEYS)):
                raise SodlabError(
                    f"{closed[0]} cannot be changed in a stored model, such as {model}. "
                    f"Only these can be set: {', '.join(_OPEN_KEYS)}."
                )
            for place in stored:
                yield config._replace(name=f"{place} {config.name}".strip(), path=place)
    elif group := next((group for group in _NAMED_GROUPS if model in options_of(group)), None):
        if group in map(_key, overrides):
            raise SodlabError(f"'{model}' means {group}={model}. Leave out the other {group}=.")
        yield from _configs([f"{group}={model}", *overrides])
    else:
        raise _no_such_model(model, path)


def _configs(overrides: Sequence[str]) -> Iterator[Subject]:
    for job in multiply_out(overrides, with_declared=False):
        yield Subject(" ".join(job), compose_settings(job), frozenset(map(_key, job)))


def _models_at(path: Path) -> list[Path]:
    """Return a model's own path, or the finished runs below a folder."""
    if path.is_file() or PublishedFolder.at(path) or RunFolder(path).has_record():
        return [path]
    runs = runs_below(path)
    finished = [run.path for run in runs if run.record().status == "finished"]
    if runs and not finished:
        raise SodlabError(f"No run below {path} is finished. Give one's own folder, or a config.")
    if left_out := len(runs) - len(finished):
        warn(f"Unfinished runs below {path} are left out: {left_out}.")
    return finished


def _no_such_model(model: str, path: Path) -> SodlabError:
    refuse_deleted(path)
    if model in (*BASELINES, *options_of("baseline")):
        return SodlabError(f"{model} is a baseline, which has no network to profile.")
    if model in options_of("backbone"):
        return SodlabError(f"{model} is a backbone. Give a model too, as in: unet backbone={model}")
    names = {name for group in _NAMED_GROUPS for name in options_of(group)}
    hint = suggest(model.lower(), names) if len(path.parts) == 1 else ""
    return SodlabError(f"There is no model, experiment, run or checkpoint {model}. {hint}".strip())


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _expanded(word: str) -> Path:
    return Path(os.path.expanduser(word))  # noqa: PTH111 (pathlib's fails on `~name`)
