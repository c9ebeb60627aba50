"""Hydra's sweeper plug-ins, and the arguments of a W&B sweep agent."""

from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import ClassVar

import pytest
import yaml
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

from sodlab.launch import sweep
from sodlab.runs.folder import runs_below
from tests.tiny import overrides


@dataclass
class Halving(Sweeper):
    """Tries a learning rate, half of it, and the first again, with a launch for each."""

    __module__ = "hydra_plugins.halving"  # Hydra takes plug-ins from nowhere else
    scores: ClassVar[list[float]] = []
    direction: str

    def setup(self, *, hydra_context, task_function, config):
        self.launcher = Plugins.instance().instantiate_launcher(
            hydra_context, task_function, config
        )

    def sweep(self, arguments):
        fixed = [argument for argument in arguments if "interval" not in argument]
        for number, rate in enumerate([0.01, 0.005, 0.01]):
            (job,) = self.launcher.launch([[*fixed, f"optimizer.lr={rate}"]], number)
            self.scores.append(job.return_value)


@pytest.fixture
def search(sodlab, monkeypatch):
    Plugins.instance().register(Halving)
    monkeypatch.setattr("hydra_plugins.halving", SimpleNamespace(Halving=Halving), raising=False)
    monkeypatch.setattr(Halving, "scores", [])
    Path("conf/hydra/sweeper").mkdir(parents=True)
    Path("conf/hydra/sweeper/halving.yaml").write_text(
        "_target_: hydra_plugins.halving.Halving\ndirection: maximize"
    )
    searched = ("hydra/sweeper=halving", "optimizer.lr=interval(0.001,0.01)", "epochs=1")
    return lambda *more: sodlab("train", "-m", *overrides(*searched), *more)


@pytest.mark.slow
def test_a_sweeper_gets_each_jobs_validation_score(search, monkeypatch):
    status, _, err = search()
    assert status == 0, err
    records = [run.record() for run in runs_below(Path("outputs"))]
    by_rate = {record.origin.overrides["optimizer.lr"]: record for record in records}
    expected = [by_rate[rate].best["s_measure"] for rate in ("0.01", "0.005", "0.01")]
    assert Halving.scores == expected
    assert expected[0] != expected[1]
    assert records[0].origin.swept == ["optimizer.lr"]

    monkeypatch.delattr(sweep, "train_in_worker")
    assert search().status == 0
    assert Halving.scores[3:] == expected


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["monitor=mae"], "seek the worst mae. Set hydra.sweeper.direction=minimize."),
        (["val_fraction=0", "checkpoint=last"], "has none. Set val_fraction."),
        (["--plan"], "Leave out --plan."),
    ],
)
@pytest.mark.slow
def test_a_search_that_cannot_work_is_refused(search, more, message):
    status, _, err = search(*more)
    assert status == 1
    assert message in err
    assert not runs_below(Path("outputs"))


@pytest.mark.slow
def test_the_arguments_of_a_wandb_agent_are_overrides(sodlab):
    agents = ["--optimizer.lr=1e-05", "--model.widths=[8, 16]", "--fresh=True", "--epochs=None"]
    agents += ["--augment=none", "--test_sets=['ecssd', 'sod']", "--+trainer.min_epochs=2"]
    status, out, err = sodlab("train", "experiment=quickstart", *agents, "--cfg=job")
    assert status == 0, err
    config = yaml.safe_load(out)
    assert (config["optimizer"]["lr"], config["model"]["widths"]) == (1e-5, [8, 16])
    assert (config["fresh"], config["epochs"], config["trainer"]["min_epochs"]) == (True, None, 2)
    assert (config["augment"]["name"], list(config["test_sets"])) == ("none", ["ecssd", "sod"])
    assert "no setting 'epoch'" in sodlab("train", "--epoch=3").err
