"""Config files as text: reading any within the limits, and saving a resolved one."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from sodlab.atomic import write_atomically
from sodlab.config import trees
from sodlab.config.settings import Settings, checked_settings
from sodlab.errors import SodlabError, first_line, lines_of
from sodlab.runs.limits import check_file

_MOST_BYTES = 1_000_000


def read_config_text(path: Path) -> str:
    """Read a YAML file as any system saves it."""
    check_file(path, _MOST_BYTES, "Restore it from a copy, or choose another.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SodlabError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def parse_yaml(
    text: str,
    path: Path,
    loader: type = yaml.SafeLoader,
    adjust: Callable[[yaml.Node], None] = lambda document: None,
) -> Any:
    """Return the plain data in the `text` of a file, after `adjust` has seen its nodes."""
    try:
        reader = _limited(loader)(text)
        if (document := reader.get_single_node()) is None:
            return None
        adjust(document)
        config = reader.construct_document(document)
        trees.checked_values(config)  # aliases may have deepened it
        return config
    except SodlabError as error:
        raise SodlabError(f"{path}: {error}") from None
    except yaml.MarkedYAMLError as error:
        where = f" in line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SodlabError(f"{path} is not a valid YAML file{where}: {error.problem}.") from None
    except Exception as error:  # a tag's constructor raises whatever its type does
        raise SodlabError(f"{path} is not a valid YAML file: {first_line(error)}.") from None


def read_settings(path: Path) -> Settings:
    """Load a resolved config as plain data: Hydra never sees it, so nothing in it is run."""
    text = read_config_text(path)
    # libyaml is several times as fast, but refuses the escapes of a name that is not UTF-8.
    config = parse_yaml(text, path, yaml.SafeLoader if "\\uD" in text else yaml.CSafeLoader)
    try:
        return checked_settings(config)
    except SodlabError as error:
        raise SodlabError(*lines_of(error, f"{path}: ")) from None


def write_config(path: Path, config: dict[str, Any]) -> None:
    """Save a resolved config."""
    write_atomically(path, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))


@cache
def _limited(loader: type) -> type:
    return type("LimitedLoader", (_Limited, loader), {"loader": loader})


class _Limited(yaml.composer.Composer):
    """Stops at the first node past a limit. An alias counts as all that it stands for."""

    loader: Any
    check_event: Callable[[type], bool]

    def __init__(self, text: str) -> None:
        self.loader.__init__(self, text)
        self.anchors = {}
        self._level = self._values = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        if self._level > trees.MOST_LEVELS:
            raise SodlabError(trees.TOO_DEEP)
        before, is_alias = self._values, self.check_event(yaml.AliasEvent)
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        if is_alias:  # to a node without a size, it stands within that node
            self._values += self._sizes.get(node, trees.MOST_VALUES + 1)
        else:
            is_key = isinstance(parent, yaml.MappingNode) and index is None
            self._sizes[node] = self._values - before + 1
            self._values += not is_key
        if self._values > trees.MOST_VALUES:
            raise SodlabError(trees.TOO_MANY_VALUES)
        if isinstance(node, yaml.ScalarNode) and len(node.value) > trees.LONGEST_TEXT:
            raise SodlabError(trees.TOO_LONG)
        return node
