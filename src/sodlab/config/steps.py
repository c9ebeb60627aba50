"""Addressing a policy's step by its name, as in `augment.steps.gridmask.keep=0.5`."""

from collections.abc import Mapping
from typing import Any


def step_name(node: Mapping[str, Any]) -> str:
    """Return a step's name in keys and labels: its transform or its class, in lower case."""
    return str(node.get("transform") or node.get("_target_", "")).rpartition(".")[2].lower()
