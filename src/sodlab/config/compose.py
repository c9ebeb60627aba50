"""Composing settings with Hydra, and wording its errors for the user."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import hydra
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from sodlab.config.search_path import options_of, register_search_path
from sodlab.config.settings import Settings, checked_settings
from sodlab.errors import SodlabError, suggest

_PRIMARY_CONFIG = "train"
_HYDRA_BEHAVIOUR = "1.3"
_LAUNCHER_PLUGINS = ("hydra/launcher/joblib", "hydra/launcher/submitit_slurm")


def compose_settings(overrides: Sequence[str]) -> Settings:
    """Return the settings that `sodlab train` would have with these overrides."""
    return settings_of(_composed(overrides))


def compose_sweep(overrides: Sequence[str]) -> list[Settings]:
    """Return the settings of each job that `sodlab train -m` would run with these overrides."""
    jobs = []
    for job in _each_job(overrides):
        declared = _composed(job).hydra.sweeper.params or {}
        jobs += _each_job([*(f"{key}={values}" for key, values in declared.items()), *job])
    return [compose_settings(job) for job in jobs]


def path_override(key: str, path: Path) -> str:
    """Return the override that sets a key to a path, whatever characters that has."""
    return "{}='{}'".format(key, str(path).replace("'", r"\'"))


def launch(job: Callable[[DictConfig], None]) -> None:
    """Let Hydra read `sys.argv`, and call `job` once, or for each config of a sweep."""
    register_search_path()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra would print errors itself
    with _plain_errors():
        hydra.main(None, _PRIMARY_CONFIG, _HYDRA_BEHAVIOUR)(job)()


def settings_of(config: DictConfig) -> Settings:
    """Resolve and check a composed config."""
    with _plain_errors():
        ours = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        resolved = OmegaConf.to_container(ours, resolve=True, throw_on_missing=True)
    # A policy with composites has taken its copy by now, and no other run depends on it.
    cast(dict[str, Any], resolved).pop("inpainter", None)
    return checked_settings(resolved)


def _composed(overrides: Sequence[str]) -> DictConfig:
    register_search_path()
    with _plain_errors(), hydra.initialize(version_base=_HYDRA_BEHAVIOUR):
        config = hydra.compose(_PRIMARY_CONFIG, list(overrides), return_hydra_config=True)
        HydraConfig.instance().set_config(config)
        return config


def _each_job(overrides: Sequence[str]) -> list[list[str]]:
    with _plain_errors():
        parsed = OverridesParser.create().parse_overrides(list(overrides))
        return BasicSweeper.split_arguments(parsed, max_batch_size=None)[0]


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise SodlabError(_reworded(error)) from None


def _reworded(error: Exception) -> str:
    cause = error.__cause__
    if isinstance(error, OverrideParseException):
        key, equals, value = error.override.partition("=")
        if not equals:
            return f"'{error.override}' is not an override. Write KEY=VALUE, such as epochs=5."
        return (
            f"Hydra cannot read {error.override}. Quote a value that has characters such as "
            f"~, é or brackets, and keep the shell off the quotes: \"{key}='{value}'\""
        )
    if isinstance(error, MissingConfigException) and error.missing_cfg_file in _LAUNCHER_PLUGINS:
        return (
            "This launcher needs a Hydra plugin. "
            "Run: pip install hydra-joblib-launcher hydra-submitit-launcher"
        )
    if isinstance(error, MissingConfigException):
        group, _, option = str(error.missing_cfg_file).rpartition("/")
        if group and (options := error.options or options_of(group)):
            return f"There is no {group} '{option}'. {suggest(option, options)}"
    if ambiguous := re.match("Ambiguous value for argument '(.*)'", str(error)):
        key, _, values = ambiguous[1].partition("=")
        return (
            f"{key} is given several values. To sweep over them, use `sodlab train -m`. "
            f"For a list, write '{key}=[{values}]'."
        )
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} is not set. Add {error.full_key}=... to the command."
    if isinstance(cause, OmegaConfBaseException) and "not in struct" in str(cause):
        known = [*map(str, cause.parent_node), *(["experiment"] * (cause.full_key == cause.key))]
        return (
            f"There is no setting '{cause.full_key}'. {suggest(str(cause.key), known)} "
            "To pass an argument that a config file leaves out, put + before it."
        )
    message = str(error).partition("\n\nConfig search path")[0].partition("\n    object_type")[0]
    return f"{message}\n{str(cause).splitlines()[0]}" if cause else message
