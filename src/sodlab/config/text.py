"""Config files as text: reading any, and saving a resolved one."""

from pathlib import Path
from typing import Any

import yaml

from sodlab.atomic import write_atomically
from sodlab.config.settings import Settings, checked_settings
from sodlab.errors import SodlabError


def read_config_text(path: Path) -> str:
    """Read a YAML file as any system saves it."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SodlabError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_settings(path: Path) -> Settings:
    """Load a resolved config as plain data: Hydra never sees it, so nothing in it is run."""
    try:
        return checked_settings(yaml.safe_load(read_config_text(path)))
    except (yaml.YAMLError, RecursionError) as error:
        raise SodlabError(f"{path} is not valid YAML. {error}") from None
    except SodlabError as error:
        raise SodlabError(f"{path}: {error}") from None


def write_config(path: Path, config: dict[str, Any]) -> None:
    """Save a resolved config."""
    write_atomically(path, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
