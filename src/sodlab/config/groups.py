"""Checking lists of choices for a config group, which Hydra would merge in silence."""

from collections.abc import Callable, Collection, Mapping
from pathlib import PurePosixPath
from typing import Any

from sodlab.config.lists import JOINED_GROUPS, joined_choice
from sodlab.errors import SodlabError, some_of
from sodlab.nested import leaves

ONE_CHOICE_GROUPS = (
    *("experiment", "inpainter", "backbone", "model", "fusion", "edge_set"),
    *("optimizer", "scheduler", "trainer", "logger", "debug", "baseline", "hydra/launcher"),
)

ReadConfig = Callable[[str], Mapping[str, Any]]
"""Returns the content of a config such as `loss/bce`, which is empty if there is no such file."""


def check_choices(group: str, choices: object, read: ReadConfig, *, adds: bool = False) -> None:
    """Refuse a list of choices unless each of them takes effect whole.

    Args:
        group: The config group.
        choices: What it is given, which need not be a list.
        read: Reads a choice.
        adds: Whether they join a choice that the group has already, as after `+`.
    """
    if not isinstance(choices, list) or len(choices) + adds < 2:
        return
    if group in JOINED_GROUPS:
        listed = some_of(choices, 20, ",")
        raise SodlabError(
            f"{group} has a choice already, and + cannot add to it. List all its members, as in "
            f"'{group}=[FIRST,{listed}]'."
        )
    if group in ONE_CHOICE_GROUPS:
        listed = some_of(choices, 20, ",")
        raise SodlabError(
            f"{group} takes one choice, not the list [{listed}]. Write {group}={choices[0]}"
            + (f", or make a run of each: sodlab train -m {group}={listed}" if choices[1:] else "")
        )
    first_to_set: dict[str, tuple[str, object]] = {}
    for choice in choices:
        for key, value in _values_of(f"{group}/{choice}", read).items():
            earlier, their_value = first_to_set.setdefault(key, (choice, value))
            if value != their_value:
                raise SodlabError(
                    f"{group}: {earlier} and {choice} both set {key}, so one would be lost. "
                    "Choose one of them, or use another name inside one of the two files."
                )


def settle_defaults(config_path: str, config: Mapping[str, Any], read: ReadConfig) -> None:
    """Join or check each list of choices in a file's `defaults`: `- override /dataset: [a, b]`."""
    for entry in _defaults(config):
        for key, choices in entry.items() if isinstance(entry, dict) else ():
            group = _beside(config_path, str(key).rpartition(" ")[2].partition("@")[0])
            if group in JOINED_GROUPS and isinstance(choices, list):
                entry[key] = joined_choice(group, choices)
            else:
                check_choices(group, choices, read)


def _values_of(config_path: str, read: ReadConfig, seen: Collection[str] = ()) -> dict[str, Any]:
    """Return what a choice sets by dotted key, with what it inherits from other files."""
    config = read(config_path)
    values: dict[str, Any] = {}
    for entry in _defaults(config):
        if isinstance(entry, str) and (parent := _beside(config_path, entry)) not in seen:
            values |= _values_of(parent, read, [*seen, parent])
    return values | dict(leaves({key: config[key] for key in config if key != "defaults"}))


def _defaults(config: Mapping[str, Any]) -> list[Any]:
    defaults = config.get("defaults")
    return defaults if isinstance(defaults, list) else []  # Hydra refuses anything else


def _beside(config_path: str, name: str) -> str:
    return str(PurePosixPath(config_path).parent / name).lstrip("/")
