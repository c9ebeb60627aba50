"""In the deterministic mode, a run on the GPU repeats bit for bit, also across a kill."""

import pytest

from sodlab.doctor.networks import NETWORKS
from sodlab.runs.folder import runs_below
from tests.gpu.sizes import network, only_on_a_gpu
from tests.probes import PROBED
from tests.tiny import batches_in, history, overrides, same_weights, train_tiny

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("trusting")]

DETERMINISTIC = "trainer.deterministic=true"


@pytest.mark.parametrize("precision", ["auto", pytest.param("16", marks=only_on_a_gpu)])
def test_a_killed_run_resumes_exactly(tmp_path, sodlab_process, monkeypatch, precision):
    changes = (PROBED, DETERMINISTIC, f"trainer.precision={precision}", "augment=gridmask_hflip")
    changes += ("epochs=3", "workers=2", "trainer.checkpoint_minutes=0")
    killed = sodlab_process("train", *overrides(*changes), PROBE="kill 1 2")
    assert "killed by SIGKILL" in killed.err
    (stopped,) = runs_below(tmp_path / "outputs")
    unbroken = train_tiny(tmp_path / "unbroken", *changes)

    monkeypatch.setenv("PROBE_LOG", str(tmp_path / "seen"))
    assert train_tiny(tmp_path / "outputs", *changes) == stopped
    assert len(batches_in(tmp_path / "seen")) == 6  # of 12
    assert same_weights(stopped, unbroken)
    assert history(stopped) == history(unbroken)


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_repeats(tmp_path, name):
    changes = (*network(name), DETERMINISTIC, "trainer.precision=auto", "epochs=1", "workers=0")
    changes += ("optimizer.lr=1e-4",)  # at the quickstart's, DSS would overflow float16
    first, second = (train_tiny(tmp_path / folder, *changes) for folder in "ab")
    assert same_weights(first, second)
    assert history(first) == history(second)
