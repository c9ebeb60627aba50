"""What a release's docs show that no longer works, on purpose.

A key is a text of `archives/manual-*.yaml`, the first line of one of its programs, or a part that
`test_documented_contracts.py` lists. Its value is words of its upgrade step in `CHANGELOG.md`:

    "sodlab.training.Tracker": "Derive from Lightning's `Logger`",

An entry must fail, and its words must stand in the changelog. Today's docs are never excused.
"""

import pytest

ANNOUNCED = {"sodlab.training.Tracker": "Derive from Lightning's `Logger`"}


def unless_announced(text):
    """Return the marks of a test that must pass, or must fail if that is announced."""
    step = ANNOUNCED.get(text.partition("\n")[0])
    return [pytest.mark.xfail(reason=step, strict=True)] if step else []
