"""Finding and reading config files: the user's `conf/` and `experiments/`, then the bundled."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from omegaconf._utils import get_yaml_loader

from sodlab.config.overrides import checked_override
from sodlab.config.spelling import tag_names
from sodlab.config.steps import park_named_step
from sodlab.config.text import parse_yaml, read_config_text
from sodlab.config.trust import own_folder
from sodlab.errors import SodlabError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries both folders inside the package; a checkout has them at its root.
BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]

_LOADER = get_yaml_loader()  # OmegaConf's, to which 1e-3 is a number


def options_of(group: str) -> set[str]:
    """Return the names of the user's and of our files in a config group."""
    places = (place for root in _roots() for place in places_of(root, group))
    return {file.stem for place in places for file in place.glob("*.yaml")}


def read_choice(config_path: str) -> dict[str, Any]:
    """Return what a file such as `loss/bce` holds, or nothing if there is none."""
    file = _file_of(config_path)
    return (
        parse_config(read_config_text(file), file, config_path.rpartition("/")[0]) if file else {}
    )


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


def read_stored_config(file: Path) -> dict[str, Any]:
    """Return all that a stored config holds, unchecked."""
    return parse_config(read_config_text(file), file, "")


def parse_config(text: str, file: Path, group: str) -> dict[str, Any]:
    """Return the mapping in the text of a group's file, with its names as typed."""
    content = parse_yaml(text, file, _LOADER, partial(tag_names, path=[group] if group else []))
    if not isinstance(content, dict | None):
        raise SodlabError(f"{file} is not a valid YAML mapping. Write lines of `key: value`.")
    return content or {}


def places_of(root: Path, config_path: str) -> tuple[Path, ...]:
    """Return where a project's folder may have a config or a group."""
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
    places = (place for root in _roots() for place in places_of(root, name))
    return next(filter(Path.is_file, places), None)
