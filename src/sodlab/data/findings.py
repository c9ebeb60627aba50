"""Collecting what is wrong with a set, so that all of it is reported at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sodlab.errors import some_of

_MOST_NAMES = 20


@dataclass
class Findings:
    """The `faults` that stop a run and the `notes` that do not, for the set at a config `key`."""

    key: str
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def fault(self, message: str) -> None:
        self.faults.append(message)

    def note(self, message: str) -> None:
        self.notes.append(message)

    def setting(self, name: str) -> str:
        """Return the start of an override that works whether or not the config has the key."""
        return f"++{self.key}.{name}="


def named(items: Sequence[object]) -> str:
    """Count and list the things that a finding is about, as in `(2): a, b`."""
    return f"({len(items)}): {some_of(items, _MOST_NAMES)}"
