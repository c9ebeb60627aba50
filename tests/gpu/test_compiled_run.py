"""A run learns through `torch.compile`. It has a file, and so a process, of its own for speed."""

import pytest
from torch._dynamo.utils import counters

from tests.gpu.sizes import compiling, learn_scenes

pytestmark = pytest.mark.gpu


def test_a_compiled_run_learns(tmp_path):
    counters.clear()
    with compiling():
        learn_scenes(tmp_path, "trainer.compile=true", "trainer.precision=auto")
    assert counters["stats"]["unique_graphs"]
