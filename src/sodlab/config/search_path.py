"""Where Hydra finds configs: `conf/` and `experiments/` in the working directory, then ours."""

import json
import os
from functools import partial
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
from omegaconf._utils import get_yaml_loader

from sodlab.atomic import confined
from sodlab.config.gpus import parallel_jobs, times
from sodlab.config.groups import settle_defaults
from sodlab.config.lists import join_members, members_of
from sodlab.config.overrides import checked_override
from sodlab.config.repeating import config_to_repeat
from sodlab.config.settings import Node, absolute
from sodlab.config.spelling import tag_names
from sodlab.config.steps import park_named_step
from sodlab.config.text import parse_yaml, read_config_text
from sodlab.config.trust import own_folder
from sodlab.console import log
from sodlab.errors import SodlabError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries both folders inside the package; a checkout has them at its root.
BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]

STORED_SCHEME = "stored"
_LOADER = get_yaml_loader()  # OmegaConf's, to which 1e-3 is a number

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
        content = _parse(text, file, group)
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
        return any(place.is_dir() for place in _places(Path(self.path), config_path))

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        names = {"experiment"} if not config_path and self.is_group("experiment") else set()
        for place in _places(Path(self.path), config_path):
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
        places = _places(root, self._normalize_file_name(config_path))
        return next((place for place in places if place.is_file()), None)


def read_stored_config(file: Path) -> dict[str, Any]:
    """Return all that a stored config holds, unchecked."""
    return _parse(read_config_text(file), file, "")


def _parse(text: str, file: Path, group: str) -> dict[str, Any]:
    content = parse_yaml(text, file, _LOADER, partial(tag_names, path=[group] if group else []))
    if not isinstance(content, dict | None):
        raise SodlabError(f"{file} is not a valid YAML mapping. Write lines of `key: value`.")
    return content or {}


def _check_declared_sweep(content: Any) -> None:
    """Treat what a file has below `hydra.sweeper.params` as the overrides that it is."""
    for key in ("hydra", "sweeper", "params"):
        content = content.get(key) if isinstance(content, dict) else None
    for key, values in content.items() if isinstance(content, dict) else ():
        if isinstance(values, str):
            content[key] = as_meant(f"{key}={values}").partition("=")[2]


def _places(root: Path, config_path: str) -> tuple[Path, ...]:
    group, _, rest = config_path.partition("/")
    in_conf = root / "conf" / config_path
    places = (in_conf, root / "experiments" / rest) if group == "experiment" else (in_conf,)
    # What lies here is trusted, so a name must not lead out to a stored run.
    homes = root / "conf", root / "experiments"
    return tuple(p for p in places if any(map(Path(os.path.normpath(p)).is_relative_to, homes)))


def _roots() -> list[Path]:
    return [*filter(None, [own_folder()]), BUNDLED]


def _file_of(config_path: str) -> Path | None:
    name = f"{config_path.removesuffix('.yaml')}.yaml"
    places = (place for root in _roots() for place in _places(root, name))
    return next(filter(Path.is_file, places), None)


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


def options_of(group: str) -> set[str]:
    """Return the names of the user's and of our files in a config group."""
    places = (place for root in _roots() for place in _places(root, group))
    return {file.stem for place in places for file in place.glob("*.yaml")}


def read_choice(config_path: str) -> dict[str, Any]:
    """Return what a file such as `loss/bce` holds, or nothing if there is none."""
    file = _file_of(config_path)
    return _parse(read_config_text(file), file, config_path.rpartition("/")[0]) if file else {}


def as_meant(override: str) -> str:
    """Check an override, and return it such that Hydra keeps its names as typed."""
    key = override.partition("=")[0].lstrip("+~").partition("@")[0]
    is_group = "." not in key and 0 < len(key) < 100 and bool(options_of(key))
    return park_named_step(checked_override(override, read_choice, is_group=is_group))


def stored_config_file(config_dir: str | None, config_name: str) -> Path | None:
    """Return the file that `-cd` and `-cn` name, unless the user's or our `conf/` has that name."""
    if config_dir and not Path(config_dir).is_dir():
        raise SodlabError(f"There is no folder {config_dir}. Check --config-dir.")
    if _file_of(config_name):
        return None
    name = f"{config_name.removesuffix('.yaml')}.yaml"
    file = Path(config_dir or "conf", name)
    if not (config_dir and file.name == name and file.is_file()):
        raise SodlabError(
            f"There is no config {name} in {config_dir or 'conf'}. To repeat a run, give "
            "-cd RUN -cn config."
        )
    if (hydras := file.with_name("hydra")).exists():  # Hydra would build what those files name
        raise SodlabError(f"A stored config comes without settings for Hydra. Remove {hydras}.")
    return file.absolute()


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
