"""A run's config as it can be published: without its author's paths, names and hosts.

A path or an address stays only if a bundled config has it too. Even a file's own name is dropped.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from sodlab.config.files import BUNDLED
from sodlab.config.lists import JOINED_SET
from sodlab.config.settings import NETWORK_KEYS, Node, Settings
from sodlab.config.trees import checked_values
from sodlab.nested import with_paths_moved
from sodlab.training.published_weights import DATA_ROOT

_SEPARATOR = re.compile(r"[/\\]")
_ABSOLUTE = re.compile(r"(^|[\s=:,;'\"(\[])[/\\~]")
_ADDRESS_KEYS = ("source", "archives")
_PLACEHOLDER = "path/to/"


def anonymous_config(settings: Settings) -> dict[str, Any]:
    """Return the config to publish. One's own test sets are left out, as nobody else has them."""
    config = settings.model_dump(mode="json", exclude={"dataset", "test_sets"})
    config = {key: _without_paths(value, key, key in NETWORK_KEYS) for key, value in config.items()}
    sets = {name: public_set(node, settings.data_root) for name, node in settings.test_sets.items()}
    own_set = {"_target_": "sodlab.data.FolderSet"} | {
        kind: _PLACEHOLDER + kind for kind in ("images", "masks")
    }
    return config | {
        "study": "published",
        "data_root": DATA_ROOT,
        "output_root": "outputs",
        "cache_root": None,
        "workers": "auto",
        "logger": _bundled()["logger/none"],
        "dataset": public_set(settings.dataset, settings.data_root) or own_set,
        "test_sets": {name: node for name, node in sets.items() if node},
    }


def public_set(node: Node, data_root: Path) -> Node | None:
    """Return a bundled or generated set, below `DATA_ROOT`; `None` for one's own."""
    if not str(node.get("_target_", "sodlab.")).startswith("sodlab."):
        return None
    if node.get("_target_") == JOINED_SET:
        members = {name: public_set(inner, data_root) for name, inner in node["sets"].items()}
        return node | {"sets": members} if all(members.values()) else None
    public = {}
    for key, value in with_paths_moved(node, data_root, Path(DATA_ROOT)).items():
        if _without_paths(value, key) == value:
            public[key] = value
        elif key not in _ADDRESS_KEYS:  # a mirror of one's own has the same set
            return None
    return public


def training_set_name(node: Node) -> str | None:
    """Return the name of the bundled config that a published `dataset` comes from."""
    if node.get("_target_") == JOINED_SET:
        return "+".join(training_set_name(inner) or name for name, inner in node["sets"].items())
    for name, preset in _bundled().items():
        keys = ("_target_", "images")
        if name.startswith("dataset/") and all(preset.get(key) == node.get(key) for key in keys):
            return name.removeprefix("dataset/")
    return None


def _without_paths(value: Any, key: str, is_network: bool = False) -> Any:
    """Copy plain data. A network may need a text such as `a/b`, so it loses only absolute paths."""
    if isinstance(value, dict):
        # A mapping's key can be a path too.
        names = [_without_paths(name, str(n), is_network) for n, name in enumerate(value)]
        items = zip(names, value.values(), strict=True)
        return {name: _without_paths(inner, str(name), is_network) for name, inner in items}
    if isinstance(value, list):
        return [_without_paths(inner, key, is_network) for inner in value]
    is_path = isinstance(value, str) and (_ABSOLUTE if is_network else _SEPARATOR).search(value)
    return _PLACEHOLDER + key if is_path and value not in _bundled_texts() else value


@cache
def _bundled() -> dict[str, Any]:
    """Return the bundled sets and other configs that hold paths, by `group/name`."""
    groups = ("dataset", "test_sets", "inpainter", "logger")
    files = (file for group in groups for file in (BUNDLED / "conf" / group).glob("*.yaml"))
    return {
        f"{file.parent.name}/{file.stem}": yaml.safe_load(
            file.read_text(encoding="utf-8").replace("${data_root}", DATA_ROOT)
        )
        for file in files
    }


@cache
def _bundled_texts() -> set[str]:
    return {value for value in checked_values(_bundled()) if isinstance(value, str)}
