"""Composing settings with Hydra."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import hydra
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.utils import create_config_search_path
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import JobRuntime, setup_globals
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from sodlab.config.files import as_meant, read_stored_config
from sodlab.config.hydra_errors import malformed_configs, plain_errors
from sodlab.config.lists import put_batch_steps_last
from sodlab.config.meant_for import drop_foreign_arguments
from sodlab.config.overrides import check_sweep_size
from sodlab.config.search_path import STORED_SCHEME, register_search_path
from sodlab.config.settings import Settings, check_limits, checked_settings
from sodlab.config.steps import apply_named_steps
from sodlab.config.targets import targets_in, trust_targets
from sodlab.config.trees import check_interpolations, checked_values
from sodlab.errors import SodlabError

PRIMARY_CONFIG = "train"
HYDRA_BEHAVIOUR = "1.3"
# The primary config offers these to every class, and a user's need not take them.
_UNSET_IF_NULL = (
    ("backbone", "freeze"),
    ("backbone", "freeze_norms"),
    ("backbone", "layer_decay"),
    ("backbone", "gradient_checkpointing"),
    ("backbone", "detail"),
    ("module", "backbone_lr_scale"),
)


def compose_settings(overrides: Sequence[str]) -> Settings:
    """Return the settings that `sodlab train` would have with these overrides.

    Unlike a run's, they may choose a `baseline`.
    """
    register_search_path()
    with plain_errors(), malformed_configs(), hydra.initialize(version_base=HYDRA_BEHAVIOUR):
        config = hydra.compose(
            PRIMARY_CONFIG, [*map(as_meant, overrides)], return_hydra_config=True
        )
        HydraConfig.instance().set_config(config)
    return _resolved_settings(config)


def compose_sweep(overrides: Sequence[str]) -> list[Settings]:
    """Return the settings of each job that `sodlab train -m` would run with these overrides."""
    return [compose_settings(job) for job in multiply_out(overrides)]


def multiply_out(overrides: Sequence[str], *, with_declared: bool = True) -> list[list[str]]:
    """Return each job's overrides, with or without the sweep that an experiment declares."""
    register_search_path()
    with plain_errors(), malformed_configs():
        return Sweep(PRIMARY_CONFIG, [*map(as_meant, overrides)], with_declared=with_declared).jobs


def path_override(key: str, path: Path) -> str:
    """Return the override that sets a key to a path, whatever characters that has."""
    return f"{key}={QuotedString(str(path), Quote.single).with_quotes()}"


def settings_of(config: DictConfig) -> Settings:
    """Return the settings of a run, given its composed config."""
    settings = _resolved_settings(config)
    if settings.baseline:
        raise SodlabError(
            "A baseline is fitted, not trained, as in: sodlab fit-baseline drfi --out DIR"
        )
    return settings


def _resolved_settings(config: DictConfig) -> Settings:
    """Resolve and check a composed config, and trust the classes that the user has named."""
    with plain_errors(), malformed_configs():
        ours = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        check_interpolations(OmegaConf.to_container(ours))
        resolved = OmegaConf.to_container(ours, resolve=True, throw_on_missing=True)
    resolved = cast(dict[str, Any], resolved)
    # A policy with composites has taken its copy by now, and no other run depends on it.
    resolved.pop("inpainter", None)
    for group, key in _UNSET_IF_NULL:
        if isinstance(node := resolved.get(group), dict) and node.get(key) is None:
            node.pop(key, None)
    apply_named_steps(resolved)
    trust_targets(_named_by_user(targets_in(resolved)))
    put_batch_steps_last(resolved.get("augment"))
    drop_foreign_arguments(resolved, HydraConfig.get().overrides.task)
    settings = checked_settings(resolved)
    check_limits(settings)
    return settings


def _named_by_user(targets: set[str]) -> set[str]:
    """Leave out the classes that a stored config names, unless an override does so too."""
    job = HydraConfig.get()
    files = [source.path for source in job.runtime.config_sources if source.schema == STORED_SCHEME]
    typed = re.findall(r"""_target_\s*[=:]\s*['"]?([\w.]+)""", " ".join(job.overrides.task))
    # Any text, since the user's files may take a class from any key, as in `_target_: ${key}`.
    stored = {
        str(value) for file in files for value in checked_values(read_stored_config(Path(file)))
    }
    return targets - stored.difference(typed)


class Sweep:
    """A command's overrides, with those that its experiment declares, checked and multiplied out.

    Attributes:
        loader: Hydra's, with the configs.
        config: What every job starts from, with Hydra's own part.
        swept: The keys that have several values, as they were typed.
        jobs: Each job's overrides. A search has none, as its sweeper picks them on the way.
        is_search: Whether a sweeper plug-in is chosen.
    """

    def __init__(
        self, config_name: str, overrides: list[str], *, with_declared: bool = True
    ) -> None:
        version.setbase(HYDRA_BEHAVIOUR)
        setup_globals()
        JobRuntime().set("name", "sodlab")
        self.loader = ConfigLoaderImpl(create_config_search_path(None))
        self.config = self.loader.load_configuration(config_name, overrides, RunMode.MULTIRUN)
        check_interpolations(OmegaConf.to_container(self.config))
        declared = (with_declared and self.config.hydra.sweeper.get("params")) or {}
        lines = [as_meant(f"{key}={values}") for key, values in declared.items()]
        parsed = OverridesParser.create(self.loader).parse_overrides([*lines, *overrides])
        self.is_search = not self.config.hydra.sweeper._target_.endswith(".BasicSweeper")
        if self.is_search and with_declared:
            searched = (override for override in parsed if override.is_sweep_override())
            self.swept = list(dict.fromkeys(override.get_key_element() for override in searched))
            self.jobs: list[list[str]] = []
            return
        check_sweep_size(parsed)
        parsed = [override for override in parsed if not override.is_hydra_override()]
        (self.jobs,) = BasicSweeper.split_arguments(parsed, max_batch_size=None)
        self.swept = [
            values[0].partition("=")[0]
            for values in zip(*self.jobs, strict=True)
            if len(set(values)) > 1
        ]
