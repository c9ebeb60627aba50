"""Every example of "Coming from Lightning" trains."""

import re
import shlex
from pathlib import Path

import pytest

from tests.tiny import history, load, train_tiny

PAGE = (Path(__file__).parents[2] / "docs/lightning.md").read_text(encoding="utf-8")
TABLE = PAGE.partition("## Habits")[2].partition("\n## ")[0]
EXAMPLES = [
    *re.findall(r"(?m)^sodlab train experiment=quickstart (.+)$", PAGE),
    *re.findall(r"(?m)\| `([^`]+)` \|$", TABLE),
]
# What an example must leave in its run folder, beyond a trained model.
LEAVES = {"save_top_k": "snapshots/epoch=1*", "debug=profile": "fit-profile.txt"}


def test_every_row_is_an_example():
    assert len(EXAMPLES) == 1 + TABLE.count("\n|") - 2


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_trains(example, tmp_path):
    run = train_tiny(tmp_path, *shlex.split(example), "test_sets=[]")
    assert load(run)["global_step"] == run.record().updates == history(run)[-1]["updates"] > 0
    for word, pattern in LEAVES.items():
        assert bool(list(run.path.glob(pattern))) == (word in example)
