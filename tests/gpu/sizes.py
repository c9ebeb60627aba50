"""What the GPU tests run: real networks on a GPU, and toys in a rehearsal on the CPU."""

from contextlib import nullcontext

import pytest
import torch

from sodlab.config.compose import compose_settings, path_override
from sodlab.engine.train import train
from tests.tiny import history, train_tiny

HAS_GPU = torch.cuda.is_available()
BACKBONE = () if HAS_GPU else ("backbone.name=test_resnet",)

only_on_a_gpu = pytest.mark.skipif(not HAS_GPU, reason="cannot be rehearsed on a CPU")


def skip_unless_supported(precision):
    if precision == "bf16-mixed" and HAS_GPU and not torch.cuda.is_bf16_supported(False):
        pytest.skip("this GPU has no bfloat16")


def compiling():
    """Return a context in which a rehearsal traces both passes, but generates no code."""
    return nullcontext() if HAS_GPU else torch.compiler.set_stance(force_backend="aot_eager")


def network(name):
    """Return the changes to `tests.tiny.TINY` for a narrow network on its usual backbone."""
    usual = compose_settings([f"model={name}", *BACKBONE]).backbone["name"]
    chosen = (f"model={name}", f"backbone.name={usual}", "~model.widths", "model.width=0.25")
    return (*chosen, "image_size=64") if HAS_GPU else chosen


def learn_scenes(root, *changes):
    """Train the quickstart, which reaches 0.95 on a CPU, and require that it has learnt."""
    if HAS_GPU:
        quickstart = ["experiment=quickstart", "logger=none", "test_sets=[synthetic_clean]"]
        run = train(compose_settings([*quickstart, path_override("output_root", root), *changes]))
        assert max(row["val/f_star"] for row in history(run)) > 0.9
    else:
        run = train_tiny(root, *changes)
    assert history(run)[-1]["train/loss"] < history(run)[0]["train/loss"]
    return run
