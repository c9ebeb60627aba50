"""Where Hydra finds configs: `conf/` and `experiments/` in the working directory, then ours."""

from pathlib import Path

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf

from sodlab.config.gpus import parallel_jobs
from sodlab.config.text import read_config_text
from sodlab.console import tell
from sodlab.errors import SodlabError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries both folders inside the package; a checkout has them at its root.
BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]

_announced: set[Path] = set()


class _ProjectSource(FileConfigSource):
    """A folder's `conf/`, with its `experiments/` as the group `experiment`."""

    @staticmethod
    def scheme() -> str:
        return "sodlab"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return any(place.is_dir() for place in _places(Path(self.path), config_path))

    def is_config(self, config_path: str) -> bool:
        return self._file(Path(self.path), config_path) is not None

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
        assert file, "Hydra asks is_config first"
        if self._file(BUNDLED, config_path) not in (None, file) and file not in _announced:
            _announced.add(file)
            tell(f"Using {file} in place of sodlab's own.")

        # Hydra's own reader would take a header behind a byte order mark for a comment.
        text = read_config_text(file)
        header = self._get_header_dict(text)
        if config_path.startswith("experiment/") and header["package"] is None:
            header["package"] = "_global_"
        try:
            config = OmegaConf.create(text)
        except (yaml.YAMLError, AssertionError) as error:
            raise SodlabError(f"{file} is not a valid YAML mapping. {error}") from None
        if not OmegaConf.is_dict(config):
            raise SodlabError(f"{file} is not a valid YAML mapping. Write lines of `key: value`.")
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)

    def _file(self, root: Path, config_path: str) -> Path | None:
        places = _places(root, self._normalize_file_name(config_path))
        return next((place for place in places if place.is_file()), None)


def _places(root: Path, config_path: str) -> tuple[Path, ...]:
    group, _, rest = config_path.partition("/")
    in_conf = root / "conf" / config_path
    return (in_conf, root / "experiments" / rest) if group == "experiment" else (in_conf,)


class _ProjectsFirst(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        # Before Hydra's own, so that `conf/hydra/` replaces its defaults.
        search_path.prepend("sodlab", f"{_ProjectSource.scheme()}://{BUNDLED}")
        search_path.prepend("user", f"{_ProjectSource.scheme()}://{Path.cwd().resolve()}")


def options_of(group: str) -> set[str]:
    """Return the names of the user's and of our files in a config group."""
    places = (place for root in (Path.cwd(), BUNDLED) for place in _places(root, group))
    return {file.stem for place in places for file in place.glob("*.yaml")}


def register_search_path() -> None:
    """Make the configs known to Hydra. Calling this again does nothing."""
    Plugins.instance().register(_ProjectSource)
    Plugins.instance().register(_ProjectsFirst)
    OmegaConf.register_new_resolver("path", lambda text: Path(str(text)).expanduser(), replace=True)
    OmegaConf.register_new_resolver("parallel_jobs", parallel_jobs, replace=True)
