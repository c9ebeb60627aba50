"""Lists for `dataset` and `augment`, whose members Hydra would merge into one node.

A list such as `[gridmask,hflip]` becomes the one choice `gridmask+hflip`. Its config is made of the
members, each composed alone, and takes overrides as a file's would.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from sodlab.config.settings import Node
from sodlab.config.targets import resolve_target
from sodlab.errors import SodlabError

JOINED_GROUPS = ("dataset", "augment")
JOINED_SET = "sodlab.data.JoinedSet"

_SEPARATOR = "+"
_UNORDERED = "batch_steps_last"


def joined_choice(group: str, members: Sequence[object]) -> str:
    """Return the one choice that a list stands for. That of a list of one is its member."""
    if not members or not all(isinstance(member, str | int) for member in members):
        raise SodlabError(f"A list for {group} needs one or more names of its config files.")
    if len(members) > 1 and (odd := [name for name in members if _SEPARATOR in str(name)]):
        raise SodlabError(f"{odd[0]} cannot be in a list for {group}. Rename it without the +.")
    return _SEPARATOR.join(map(str, members))


def members_of(config_path: str) -> list[str]:
    """Return the members of a choice such as `augment/gridmask+hflip`; nothing for any other."""
    group, _, choice = config_path.removesuffix(".yaml").partition("/")
    return choice.split(_SEPARATOR) if group in JOINED_GROUPS and _SEPARATOR in choice else []


def join_members(group: str, members: Sequence[tuple[str, Node]]) -> Node:
    """Return the node of a list, given each member's choice and node."""
    nodes = {re.sub(r"\W", "_", choice): node for choice, node in members}
    if len(nodes) < len(members):
        listed = ",".join(choice for choice, _ in members)
        raise SodlabError(f"{group}=[{listed}] has a member twice. List each once.")
    return {"_target_": JOINED_SET, "sets": nodes} if group == "dataset" else _chain(nodes)


def put_batch_steps_last(policy: object) -> None:
    """Order the steps of a resolved policy that comes from a list, and of its judge."""
    if not isinstance(policy, dict):
        return
    if policy.pop(_UNORDERED, False) and isinstance(policy.get("steps"), list):
        policy["steps"].sort(key=_is_batch_step)
    if isinstance(composites := policy.get("composites"), dict):
        put_batch_steps_last(composites.get("judge"))


def _chain(policies: Mapping[str, Node]) -> Node:
    """Return one policy with every member's steps. Ordering them needs their classes, so waits."""
    chained: Node = {"_target_": None, "name": None, "steps": []}
    set_by: dict[str, str] = {}
    for choice, policy in policies.items():
        if not isinstance(steps := policy.get("steps", []), list):
            raise SodlabError(f"augment: {choice} cannot be in a list, as its steps are no list.")
        chained["steps"] += steps
        for key, value in policy.items():
            if key in ("name", "steps") or value is None:
                continue
            if key in set_by and (key == "composites" or value != chained[key]):
                raise SodlabError(
                    f"augment: {set_by[key]} and {choice} both have {key}, and a policy can have "
                    "only one member's. Choose one of them."
                )
            chained[key], set_by[key] = value, choice
    names = (str(policy.get("name", choice)) for choice, policy in policies.items())
    return chained | {"name": _SEPARATOR.join(names), _UNORDERED: True}


def _is_batch_step(step: Any) -> bool:
    from sodlab.augment import BatchStep

    if not (isinstance(step, dict) and "_target_" in step):
        return False  # and it is refused with its key, once the policy is checked
    try:
        return issubclass(resolve_target(step["_target_"]), BatchStep)
    except SodlabError as error:
        raise SodlabError(f"augment.steps: {error}") from None
