"""The plug-ins through which Hydra reads our config files, a stored config and lists."""

import json
from pathlib import Path
from typing import Any, ClassVar, cast

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import OmegaConf

from sodlab.atomic import confined
from sodlab.config.files import (
    BUNDLED,
    as_meant,
    parse_config,
    places_of,
    read_choice,
    read_stored_config,
)
from sodlab.config.gpus import parallel_jobs, times
from sodlab.config.groups import settle_defaults
from sodlab.config.lists import join_members, members_of
from sodlab.config.repeating import config_to_repeat
from sodlab.config.settings import Node, absolute
from sodlab.config.text import read_config_text
from sodlab.config.trust import own_folder
from sodlab.console import log
from sodlab.errors import SodlabError

STORED_SCHEME = "stored"

_announced: set[Path] = set()


class _CheckedSource(FileConfigSource):
    """A folder of configs, which are read within the limits and with their names as typed."""

    @staticmethod
    def scheme() -> str:
        return "checked"

    def is_config(self, config_path: str) -> bool:
        return self._file(Path(self.path), config_path) is not None

    def load_config(self, config_path: str) -> ConfigResult:
        file = self._file(Path(self.path), config_path)
        assert file, "Hydra asks is_config first"
        # Hydra's own reader would take a header behind a byte order mark for a comment.
        text = read_config_text(file)
        header = self._get_header_dict(text)
        if config_path.startswith("experiment/") and header["package"] is None:
            header["package"] = "_global_"
        group = "" if header["package"] == "_global_" else config_path.rpartition("/")[0]
        content = parse_config(text, file, group)
        settle_defaults(config_path, content, read_choice)
        _check_declared_sweep(content)
        config = OmegaConf.create(content)
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)

    def _file(self, root: Path, config_path: str) -> Path | None:
        file = root / self._normalize_file_name(config_path)
        return file if file.exists() else None


class _StoredSource(_CheckedSource):
    """The one file that `-cd` and `-cn` name together, which is read as a stored config."""

    @staticmethod
    def scheme() -> str:
        return STORED_SCHEME

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return False

    def load_config(self, config_path: str) -> ConfigResult:
        file = Path(self.path)
        config = OmegaConf.create(config_to_repeat(read_stored_config(file), file))
        header: dict[str, str | None] = {"package": "_global_"}
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)

    def _file(self, root: Path, config_path: str) -> Path | None:
        return root if self._normalize_file_name(config_path) == root.name else None


class _ProjectSource(_CheckedSource):
    """A folder's `conf/`, with its `experiments/` as the group `experiment`."""

    @staticmethod
    def scheme() -> str:
        return "sodlab"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return any(place.is_dir() for place in places_of(Path(self.path), config_path))

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        names = {"experiment"} if not config_path and self.is_group("experiment") else set()
        for place in places_of(Path(self.path), config_path):
            names |= {path.name for path in place.glob("*")}
        found: list[str] = []
        for name in names:
            self._list_add_result(found, f"{config_path}/{name}".lstrip("/"), name, results_filter)
        return sorted(set(found))

    def load_config(self, config_path: str) -> ConfigResult:
        file = self._file(Path(self.path), config_path)
        if file and self._file(BUNDLED, config_path) not in (None, file) and file not in _announced:
            _announced.add(file)
            log(f"Using {file} in place of sodlab's own.")
        return super().load_config(config_path)

    def _file(self, root: Path, config_path: str) -> Path | None:
        places = places_of(root, self._normalize_file_name(config_path))
        return next((place for place in places if place.is_file()), None)


def _check_declared_sweep(content: Any) -> None:
    """Treat what a file has below `hydra.sweeper.params` as the overrides that it is."""
    for key in ("hydra", "sweeper", "params"):
        content = content.get(key) if isinstance(content, dict) else None
    for key, values in content.items() if isinstance(content, dict) else ():
        if isinstance(values, str):
            content[key] = as_meant(f"{key}={values}").partition("=")[2]


class _ListSource(ConfigSource):
    """The choices that lists stand for, such as `augment/gridmask+hflip`.

    Its path holds the search path of the members, as a cluster's node runs none of our plug-ins.
    """

    @staticmethod
    def scheme() -> str:
        return "lists"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return False

    def is_config(self, config_path: str) -> bool:
        return bool(members_of(config_path))

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return []

    def load_config(self, config_path: str) -> ConfigResult:
        group = config_path.partition("/")[0]
        members = [(choice, self._node(group, choice)) for choice in members_of(config_path)]
        config = OmegaConf.create(join_members(group, members))
        return ConfigResult(self.provider, self.full_path(), config, {"package": None})

    def _node(self, group: str, choice: str) -> Node:
        """Compose one member alone, and leave its interpolations for the whole config."""
        override = f"+{group}={QuotedString(choice, Quote.single).with_quotes()}"
        search_path = ConfigSearchPathImpl()
        for provider, path in [*json.loads(self.path), ("schema", "structured://")]:
            search_path.append(provider, path)
        config = ConfigLoaderImpl(search_path).load_configuration(None, [override], RunMode.RUN)
        content = cast(Node, OmegaConf.to_container(config))
        if content.keys() != {"hydra", group} or not isinstance(node := content[group], dict):
            raise SodlabError(
                f"{group}: {choice} cannot be in a list, as it must set keys below {group} and no "
                "others. Move the others to an experiment."
            )
        return node


class _ProjectsFirst(SearchPathPlugin):
    config_dir: ClassVar[str | None] = None
    stored: ClassVar[Path | None] = None

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        # Before Hydra's own, so that `conf/hydra/` replaces its defaults.
        search_path.prepend("sodlab", f"{_ProjectSource.scheme()}://{BUNDLED}")
        if own := own_folder():
            search_path.prepend("user", f"{_ProjectSource.scheme()}://{own.resolve()}")
        if self.stored:
            after_hydras = SearchPathQuery(provider="hydra")  # and so before the reader of `-cp`
            search_path.append("stored", f"{STORED_SCHEME}://{self.stored}", after_hydras)
        if self.config_dir:
            # Hydra adds the folder too, but after this, so that its own reader never sees a file.
            folder = Path(self.config_dir).absolute()
            search_path.append("command-line", f"{_CheckedSource.scheme()}://{folder}")
        members = json.dumps([(entry.provider, entry.path) for entry in search_path.get_path()])
        search_path.append("sodlab-lists", f"{_ListSource.scheme()}://{members}")


def register_search_path(config_dir: str | None = None, stored: Path | None = None) -> None:
    """Make the configs known to Hydra, with its `--config-dir` and the `stored_config_file`."""
    _ProjectsFirst.config_dir, _ProjectsFirst.stored = config_dir, stored
    for plugin in (_CheckedSource, _StoredSource, _ProjectSource, _ListSource, _ProjectsFirst):
        Plugins.instance().register(plugin)
    OmegaConf.register_new_resolver("sweeps_in", _sweeps_in, replace=True)
    for resolver in (parallel_jobs, times):
        OmegaConf.register_new_resolver(resolver.__name__, resolver, replace=True)


def _sweeps_in(output_root: object) -> Path:
    return confined(absolute(Path(str(output_root))) / ".sweeps")
