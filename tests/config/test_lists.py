"""Lists for `dataset` and `augment`."""

import pickle
import subprocess
import sys

import pytest
from hydra._internal.sources_registry import SourcesRegistry

from sodlab.config.assembly import component, data_sets
from sodlab.config.compose import PRIMARY_CONFIG, Sweep, compose_settings, compose_sweep
from sodlab.config.files import as_meant
from sodlab.config.search_path import register_search_path
from sodlab.errors import SodlabError
from sodlab.launch.jobs import compose_jobs

pytestmark = pytest.mark.slow

# Hydra's launchers send their loader and the kinds of source, but no plug-in.
ON_NODE = """
import pickle, sys
from hydra import version
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
registry, sweep = pickle.load(sys.stdin.buffer)
Singleton._instances[type(registry)] = registry
version.setbase("1.3")
JobRuntime().set("name", "sodlab")
print(len(sweep.loader.load_sweep_config(sweep.config, sweep.jobs[0]).augment.steps))
"""


def test_policies_are_chained_with_the_batch_steps_last():
    chained, written = (
        compose_settings([f"augment={choice}"]).augment
        for choice in ("[gridmask,ida,hflip]", "ida_gridmask_hflip")
    )
    assert chained == written | {"name": "gridmask+ida+hflip"}


def test_a_chained_policy_takes_overrides_as_any_other():
    settings = compose_settings(
        [
            *("augment=[ida_hflip,gridmask]", "augment.steps.gridmask.keep=0.5"),
            *("augment.steps.0.probability=1", "augment.composites.originals=2"),
        ]
    )
    policy = component(settings, "augment").build()
    flip, gridmask = policy.steps
    assert (flip.probability, gridmask.keep, policy.composites.originals) == (1, 0.5, 2)


def test_a_list_of_one_is_its_member():
    listed = compose_settings(["augment=[gridmask]", "dataset=[msra10k]"])
    assert listed == compose_settings(["augment=gridmask", "dataset=msra10k"])


def test_each_member_of_a_joined_set_keeps_its_own_keys():
    settings = compose_settings(
        ["dataset=[duts,msra10k]", "data_root=/sets", "dataset.sets.duts.unequal_sizes=resize"]
    )
    duts, msra10k = data_sets(settings)["dataset"].sets.values()
    assert (duts.unequal_sizes, msra10k.unequal_sizes) == ("resize", "skip")
    assert (duts.official_count, msra10k.erratum) == (10553, "")
    assert msra10k.images.as_posix() == "/sets/MSRA10K_Imgs_GT/Imgs"


def test_experiments_list_and_sweep_lists(write):
    write("conf/augment/2024_05.yaml", "defaults: [hflip, _self_]\nname: may\n")
    write(
        "experiments/mine.yaml",
        "defaults:\n  - override /dataset: [duts, synthetic]\n"
        "dataset: {sets: {synthetic: {count: 7}}}\n"
        "hydra: {sweeper: {params: {augment: '[gridmask, 2024_05],none'}}}\n",
    )
    jobs = compose_sweep(["experiment=mine"])
    assert [job.augment["name"] for job in jobs] == ["gridmask+may", "none"]
    assert jobs[0].dataset["sets"]["synthetic"]["count"] == 7


def test_a_job_is_named_after_the_members_and_composes_on_a_clusters_node():
    register_search_path()
    sweep = Sweep(PRIMARY_CONFIG, [as_meant("augment=[gridmask,hflip],none")])
    sent = pickle.dumps((SourcesRegistry.instance(), sweep))
    node = subprocess.run([sys.executable, "-c", ON_NODE], input=sent, capture_output=True)
    assert node.stdout.strip() == b"2", node.stderr
    first, _ = compose_jobs(sweep, "launch", 0)
    assert first.name == "augment=gridmask+hflip"
    assert first.job.origin.choices["augment"] == "gridmask+hflip"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("augment=[ida,anda]", "ida and anda both have composites"),
        ("augment=[hflip,hflip]", "has a member twice"),
        ("augment=[hflip,gridmsk]", "There is no augment 'gridmsk'"),
        ("augment=[hflip,wide]", "wide cannot be in a list"),
        ("augment=[]", "one or more names"),
        ("dataset=[duts,[msra10k]]", "a list within a list"),
        ("+dataset=[msra10k]", "List all its members"),
        ("dataset=[duts,folder]", r"dataset\.sets\.folder\.images is not set"),
    ],
)
def test_a_list_that_would_lose_something_is_refused(write, override, message):
    write("conf/augment/wide.yaml", "# @package _global_\naugment: {steps: []}\nepochs: 3\n")
    with pytest.raises(SodlabError, match=message):
        compose_settings([override])
