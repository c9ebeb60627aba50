import json

import pytest

from sodlab.runs.documents import read_document
from sodlab.runs.profile import Profile
from tests.tiny import copy_run

pytestmark = pytest.mark.slow

SMALL = ("backbone.name=test_resnet", "model.widths=[8,8,8]", "image_size=32")


@pytest.fixture
def profiles(sodlab):
    def run(*arguments):
        outcome = sodlab("profile", *arguments, "--json", "--passes", "2")
        assert outcome.status == 0, outcome.err
        assert ".cpp:" not in outcome.err  # the log of torch's profiler
        return json.loads(outcome.out)["profiles"]

    return run


def test_a_config_needs_no_weights_and_a_batch_changes_only_time_and_memory(profiles, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    single, batch = profiles("unet", *SMALL, "backbone.weights=absent.pth", "batch_size=1,4")
    assert single["model"].startswith("model=unet ")
    assert (single["size"], single["passes"], single["uncounted"]) == ([32, 32], 2, {})
    assert [found["conditions"]["batch_size"] for found in (single, batch)] == [1, 4]
    assert (single["parameters"], single["macs"]) == (batch["parameters"], batch["macs"])
    assert 4 * single["parameters"] < single["peak_memory_bytes"] < batch["peak_memory_bytes"]


@pytest.mark.exhaustive
def test_runs_of_one_network_keep_one_profile_of_their_own_size(sodlab, profiles, tiny_run):
    twin = copy_run(tiny_run, tiny_run.path.parents[3] / "more")
    first, second = profiles("outputs", "more")
    assert first["latency_ms"] == second["latency_ms"] > 0
    assert first["parameters"] == tiny_run.record().parameters
    assert (first["conditions"]["batch_size"], first["conditions"]["precision"]) == (1, "32-true")
    assert read_document(twin.profile_file, Profile).macs == first["macs"]

    larger = sodlab("profile", twin.path, "image_size=[32,64]", "--passes", "1")
    assert "64×32" in larger.out
    assert f"{first['parameters']:,}" in larger.out
    assert "batch 1, precision 32-true" in larger.out
    assert "does not keep this profile" in larger.err
    assert read_document(twin.profile_file, Profile).size == (32, 32)

    (of_file,) = profiles(twin.checkpoint_file("best"), "trainer.precision=bf16")
    assert (of_file["macs"], of_file["conditions"]["precision"]) == (first["macs"], "bf16-mixed")
    assert "model cannot be changed" in sodlab("profile", twin.path, "model=dss").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("basnett", "Did you mean 'basnet'?"),
        ("resnet50", "unet backbone=resnet50"),
        ("hc", "no network"),
        ("unet model=dss", "Leave out the other model="),
    ],
)
def test_a_mistake_is_named(sodlab, arguments, message):
    outcome = sodlab("profile", *arguments.split())
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err
