"""`meant_for`: dropping an experiment's arguments when the user chooses another class."""

import re
from collections.abc import Sequence
from inspect import signature
from typing import Any

from sodlab.config.targets import resolve_target
from sodlab.errors import SodlabError


def drop_foreign_arguments(config: dict[str, Any], overrides: Sequence[str]) -> None:
    """Take `meant_for` out of a resolved config, with each argument that its class cannot take.

    One that the `overrides` set stays, and is refused later: the user has asked for it.
    """
    meant_for = config.pop("meant_for", {})
    if not isinstance(meant_for, dict):
        raise SodlabError(
            "Below meant_for, write lines such as `model.widths: sodlab.models.UNet`."
        )
    for key, target in meant_for.items():
        component, _, argument = str(key).partition(".")
        node = config.get(component)
        is_typed = any(re.match(rf"\+*{re.escape(str(key))}[.=]", line) for line in overrides)
        if is_typed or not isinstance(node, dict) or argument not in node:
            continue
        # Only another class is imported, which takes seconds.
        chosen = node.get("_target_", target)
        if chosen != target and argument not in signature(resolve_target(chosen)).parameters:
            del node[argument]
