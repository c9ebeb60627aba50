"""Addressing a policy's step by its name, as in `augment.steps.gridmask.keep=0.5`.

Hydra reaches into a list only by position, and a step's position differs between the policies of
a sweep. So such an override is parked under another key, and applied once the policy is composed.
"""

import re
from collections.abc import Mapping
from typing import Any

from sodlab.errors import SodlabError, suggest

UNSET = "unset"
"""Stands for the value of an override that deletes its key."""

_PARKED = "named_steps"
_BY_NAME = re.compile(r"(\+*|~)augment\.steps\.([A-Za-z]\w*)([\w.]*)(?:=(.*))?", re.DOTALL)


def step_name(node: Mapping[str, Any]) -> str:
    """Return a step's name in keys and labels: its transform or its class, in lower case."""
    return str(node.get("transform") or node.get("_target_", "")).rpartition(".")[2].lower()


def park_named_step(override: str) -> str:
    """Return an override that Hydra can apply. Only one that names a step is changed."""
    if not (found := _BY_NAME.fullmatch(override)):
        return override
    sign, name, argument, value = found.groups()
    if sign != "~" and value is None:
        return override  # for Hydra to refuse
    key = f"augment.{_PARKED}.{name.lower().replace('_', '')}{argument}"
    return f"++{key}={UNSET if sign == '~' else value}"


def unparked_key(key: str) -> str:
    """Return the key that the user typed for a parked one, and any other as it is."""
    return key.replace(f"augment.{_PARKED}.", "augment.steps.")


def apply_named_steps(config: dict[str, Any]) -> None:
    """Move what is parked in a resolved config into the steps that it names."""
    policy = config.get("augment")
    if not (isinstance(policy, dict) and isinstance(policy.get(_PARKED), dict)):
        return
    steps = policy.get("steps") or []
    for name, changes in policy.pop(_PARKED).items():
        names = [
            step_name(step).replace("_", "") if isinstance(step, dict) else "" for step in steps
        ]
        if name not in names:
            others = suggest(name, names) or "It has no steps."
            raise SodlabError(f"The policy {policy.get('name')} has no step '{name}'. {others}")
        position = names.index(name)
        if names.count(name) > 1:
            raise SodlabError(
                f"The policy {policy.get('name')} has several steps '{name}'. Give the position "
                f"of one, as in augment.steps.{position}."
            )
        steps[position : position + 1] = (
            [] if changes == UNSET else [_merged(steps[position], changes)]
        )


def _merged(node: Any, changes: Any) -> Any:
    if isinstance(node, list) and isinstance(changes, dict):
        by_position = {str(position): item for position, item in enumerate(node)}
        if changes.keys() <= by_position.keys():
            return list(_merged(by_position, changes).values())
    if not (isinstance(node, dict) and isinstance(changes, dict)):
        return changes
    kept = {key: value for key, value in node.items() if changes.get(key) != UNSET}
    return kept | {
        key: _merged(node.get(key), value) for key, value in changes.items() if value != UNSET
    }
