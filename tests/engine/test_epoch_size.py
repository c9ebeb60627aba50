"""Under the default `epoch_size`, policies differ in what they show and in nothing else."""

import json
from collections import Counter

import pytest

from sodlab.config.compose import compose_settings
from sodlab.config.files import options_of
from sodlab.config.identity import identity_hash
from sodlab.config.text import read_settings
from sodlab.data.sampling import KeyedSampler
from sodlab.engine.data import planned_datamodule
from tests.probes import PROBED
from tests.sampled import sampled
from tests.tiny import history, same_weights, tiny_settings, train_tiny

POLICIES = sorted(options_of("augment"))
LONGER = [name for name in POLICIES if name.startswith(("anda", "ida")) and name != "ida_online"]
# 15 training scenes, in batches of 5.
RUN = (PROBED, "val_fraction=0.25", "batch_size=5", "epochs=3", "test_sets=[]")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with the composites' cache, and the run that the filtered policy needs."""
    root = tmp_path_factory.mktemp("study")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SODLAB_TRUST", "tests")
        train_tiny(root, *RUN, "augment=hflip")
    return root


@pytest.mark.usefixtures("trusting")
@pytest.mark.slow
@pytest.mark.parametrize("policy", sampled(POLICIES, 0, 7, 11))
def test_every_policy_has_the_same_updates_and_validations(study, policy):
    run = train_tiny(study, *RUN, f"augment={policy}")
    assert [row["updates"] for row in history(run) if "val/s_measure" in row] == [3, 6, 9]
    assert run.record().total_updates == 9


@pytest.mark.usefixtures("trusting")
@pytest.mark.slow
@pytest.mark.parametrize("policy", sampled(LONGER, 3))
def test_a_resume_within_a_pass_through_a_longer_list_is_exact(study, monkeypatch, policy):
    def seen_in(name):
        monkeypatch.setenv("PROBE_LOG", str(log := study / f"{policy}-{name}.log"))
        return log

    whole = train_tiny(study, *RUN, f"augment={policy}")
    judge = [f"augment.composites.judge={next(study.glob('*/*-hflip-*/seed0'))}"]
    again = (*RUN, f"augment={policy}", "study=cut", *judge * ("filtered" in policy))
    before = seen_in("before")
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "terminate 1 1")
        with pytest.raises(SystemExit):
            train_tiny(study, *again)
    after = seen_in("after")
    resumed = train_tiny(study, *again)
    epochs = [
        [json.loads(line)["epoch"] for line in log.read_text().splitlines()]
        for log in (before, after)
    ]
    assert epochs == [[0, 0, 0, 1, 1], [1, 2, 2, 2]]
    assert same_weights(resumed, whole)
    assert history(resumed) == history(whole)


@pytest.mark.slow
@pytest.mark.parametrize("policy", sampled(LONGER, 0, 3))
def test_every_entry_of_a_longer_list_is_used_equally_often(study, policy):
    samples = planned_datamodule(tiny_settings(study, *RUN[1:], f"augment={policy}")).train_samples
    assert len(samples) > samples.epoch_size == 15
    used = Counter()
    for epoch in range(7):
        keys = [key for batch in samples.batches(epoch, 5) for key in batch.sample_keys]
        used.update(key.position % len(samples) for key in keys)
        counts = [used[entry] for entry in range(len(samples))]
        assert (len(keys), max(counts) - min(counts) <= 1) == (15, True)


def test_an_entry_that_comes_twice_in_an_epoch_is_augmented_anew():
    epochs = [list(KeyedSampler(7, 0, (epoch, 0), epoch_size=5)) for epoch in range(14)]
    assert any(len({key.position % 7 for key in keys}) < 5 for keys in epochs)
    assert all(len(set(keys)) == 5 for keys in epochs)


@pytest.mark.slow
def test_list_gives_the_papers_longer_epochs(study):
    run = train_tiny(study, *RUN[1:], "augment=ida", "epoch_size=list")
    assert [row["updates"] for row in history(run)] == [6, 12, 18]


@pytest.mark.parametrize("policy", sampled(POLICIES, 0, 2, 10, 11))
def test_it_enters_the_hash_only_where_the_list_is_longer(policy):
    split, listed = (
        identity_hash(compose_settings([f"augment={policy}", *size]), "data", None)
        for size in ([], ["epoch_size=list"])
    )
    assert (split != listed) == (policy in LONGER)


def test_a_stored_config_without_the_key_means_list(tiny_run):
    tiny_run.config_file.write_text(
        tiny_run.config_file.read_text().replace("epoch_size: split\n", "")
    )
    assert read_settings(tiny_run.config_file).epoch_size == "list"


@pytest.mark.parametrize("experiment", ["ida_ablation", "ida_ablation_cpu"])
def test_the_papers_study_keeps_the_papers_epochs(experiment):
    assert compose_settings([f"experiment={experiment}"]).epoch_size == "list"
