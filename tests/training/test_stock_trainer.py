"""The LightningModule and the DataModule in a Trainer of the user's own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint

from sodlab.augment import HorizontalFlip, LinearSchedule, Policy
from sodlab.data import SyntheticSet
from sodlab.errors import SodlabError
from sodlab.losses import BCE, WeightedSum
from sodlab.models import Backbone, UNet
from sodlab.training import CosineRate, SaliencyDataModule, SaliencyModule

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


class Watch(Callback):
    """Notes each batch in a file of its rank."""

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        rate = trainer.optimizers[0].param_groups[0]["lr"]
        self.note(trainer, epoch=trainer.current_epoch, rate=rate, sums=sums_of(batch.masks))

    def on_validation_batch_start(self, trainer, pl_module, batch, batch_idx):
        self.note(trainer, validated=len(batch.masks))

    def note(self, trainer, **seen):
        with Path(f"rank{trainer.global_rank}.log").open("a") as file:
            file.write(json.dumps(seen) + "\n")


def sums_of(masks):
    return masks.sum(dim=(1, 2, 3)).tolist()


def seen(key, rank=0):
    lines = map(json.loads, Path(f"rank{rank}.log").read_text().splitlines())
    return [line for line in lines if key in line]


def fit(ckpt_path=None, workers=0, **arguments):
    torch.manual_seed(0)
    scenes = SyntheticSet(count=11, seed=0).inspect("dataset")
    policy = Policy("ramp", [HorizontalFlip(LinearSchedule(0, 1))])
    data = SaliencyDataModule(
        scenes, policy, image_size=32, batch_size=4, val_fraction=0.27, workers=workers
    )
    network = UNet(Backbone("test_resnet", pretrained=False), widths=[8, 8])
    module = SaliencyModule(network, WeightedSum({"bce": BCE()}), torch.optim.Adam, CosineRate(0))
    callbacks = [Watch(), *arguments.pop("callbacks", [])]
    quiet = {"enable_progress_bar": False, "logger": False, "num_sanity_val_steps": 0}
    trainer = Trainer(accelerator="cpu", callbacks=callbacks, **quiet, **arguments)
    trainer.fit(module, data, ckpt_path=ckpt_path)
    return module, data


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("length", [{"max_epochs": 3}, {"max_steps": 6}])
def test_order_and_schedules_follow_the_trainer(length):
    _, data = fit(**length)
    batches = seen("rate")
    expected = [1e-3 * CosineRate(0).factor_at(update, 6) for update in range(6)]
    assert [batch["rate"] for batch in batches] == pytest.approx(expected)
    assert data.train_samples.epochs == 3
    epochs = [batches[at]["sums"] + batches[at + 1]["sums"] for at in (0, 2, 4)]
    assert len({tuple(epoch) for epoch in epochs}) == 3
    assert sorted(epochs[0]) == sorted(epochs[1])


def test_a_trainer_without_an_end_is_refused():
    with pytest.raises(SodlabError, match="max_epochs or max_steps"):
        fit(max_epochs=-1)


def test_it_resumes_with_the_next_epochs_order():
    whole, _ = fit(max_epochs=2, callbacks=[ModelCheckpoint("saved", save_top_k=-1)])
    resumed, _ = fit(min(Path("saved").iterdir()), workers=1, max_epochs=2)
    assert seen("rate")[4:] == seen("rate")[2:4]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_two_ranks_share_each_batch_and_the_validation():
    fit(max_epochs=2)
    alone = seen("rate")
    Path("rank0.log").unlink()
    fit(max_epochs=2, devices=2, strategy="ddp_fork")
    for whole, first, second in zip(alone, seen("rate", 0), seen("rate", 1), strict=True):
        assert sorted(whole["sums"]) == sorted(first["sums"] + second["sums"])
        assert whole["rate"] == first["rate"]
    assert [line["validated"] for rank in (0, 1) for line in seen("validated", rank)] == [
        2,
        2,
        1,
        1,
    ]


@pytest.mark.exhaustive
def test_the_documented_lines_import_no_hydra_and_end_with_a_loader_left():
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    program = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1]
    ending = (
        "import sys\nassert 'hydra' not in sys.modules\n"
        "data.workers = 1\nleft = iter(data.val_dataloader())\nnext(left)\nprint('ended')"
    )
    done = subprocess.run(
        [sys.executable, "-c", program + ending], capture_output=True, text=True, timeout=600
    )
    assert (done.returncode, done.stdout[-6:]) == (0, "ended\n"), done.stderr
