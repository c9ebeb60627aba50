"""Components from outside sodlab, which watch or disturb a real run.

They take their orders from the environment, which is no part of a run's identity.
"""

import json
import os
import resource
import signal
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from pytorch_lightning.loggers import Logger

from sodlab.data.batches import ScoringBatch, ScoringSamples
from sodlab.data.io.pictures import read_image
from sodlab.training import UNetModule

PROBED = "module._target_=tests.probes.ProbeModule"
_PATHS = filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
TRUSTING = {"SODLAB_TRUST": "tests", "PYTHONPATH": os.pathsep.join(_PATHS)}


class ProbeModule(UNetModule):
    """A UNet with dropout. `PROBE="kill 1 2"` calls `kill` before batch 2 of epoch 1."""

    def forward(self, images):
        return super().forward(F.dropout(images.float(), 0.1, self.training))

    def on_train_batch_start(self, batch, batch_idx):
        self._poisons = getattr(self, "_poisons", False)
        if log := os.environ.get("PROBE_LOG"):
            images = [image for part in batch.parts for image in part.images]
            seen = {
                "seed": self.trainer.datamodule.seed,
                "rank": self.global_rank,
                "epoch": self.current_epoch,
                "images": [hash(tuple(image.flatten().tolist())) for image in images],
                "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
                "workers": self.trainer.train_dataloader.num_workers,
            }
            with Path(log).open("a") as file:
                file.write(json.dumps(seen) + "\n")
        self._obey(str(batch_idx))

    def on_validation_start(self):
        self._obey("validation")

    def training_step(self, batch):
        loss = super().training_step(batch)
        return loss * torch.nan if self._poisons else loss

    def _obey(self, moment):
        action, *when = os.environ.get("PROBE", "none").split()
        if when == [str(self.current_epoch), moment]:
            getattr(self, action)()

    def kill(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def kill_while_saving(self):
        os.fsync = lambda descriptor: (os.ftruncate(descriptor, 100), self.kill())

    def kill_with_busy_loaders(self):
        """Die in the next validation, while a loader has more to hand over than a pipe holds."""
        trainer = os.getpid()

        def load(*_):
            os.kill(trainer, signal.SIGKILL)
            return ScoringBatch(["x" * 2**20], [], [])

        ScoringSamples.__getitem__ = load

    def lose_validation_images(self):
        ScoringSamples.__getitem__ = lambda *_: read_image(Path("gone.png"))

    def fill_disk(self):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    def terminate(self):
        if self.global_rank == self.trainer.world_size - 1:
            os.kill(os.getpid(), signal.SIGTERM)

    def interrupt(self):
        signal.raise_signal(signal.SIGINT)

    def interrupt_twice(self):
        self.interrupt()
        self.interrupt()

    def wait_for_signal(self):
        """Leave a file for the test to see, and hold still until SIGTERM has come."""
        marker = Path(f"waiting-{self.trainer.datamodule.seed}")
        if not marker.exists():
            received = []
            handler = signal.signal(signal.SIGTERM, lambda *signalled: received.append(signalled))
            marker.write_text(str(os.getppid()))
            while not received:
                time.sleep(0.05)
            signal.signal(signal.SIGTERM, handler)
            handler(*received[0])

    def pause(self):
        """Leave a file for the test to see, and hold still until the test has removed it."""
        (marker := Path(os.environ["PROBE_LOG"] + ".paused")).touch()
        while marker.exists():
            time.sleep(0.05)

    def fail(self):
        raise RuntimeError("the probe failed")

    def fail_last_rank(self):
        if self.global_rank == self.trainer.world_size - 1:
            self.fail()

    def fail_one_job(self):
        config = self.trainer.strategy.checkpoint_io._config
        if (config["augment"]["name"], config["seed"]) == ("hflip", 1):
            self.fail()

    def poison(self):
        self._poisons = True


class WorseningModule(ProbeModule):
    def on_validation_epoch_end(self):
        self.validation_metrics.reset()
        self.log("val/s_measure", 0.9 - self.current_epoch / 10)
        self.log("val/mae", 0.9 - self.current_epoch / 10)


class FrozenModule(UNetModule):
    """Changes neither weights nor norm statistics."""

    def training_step(self, batch):
        return UNetModule.training_step(self.eval(), batch).detach().requires_grad_()


class BrokenLogger(Logger):
    """Fails in everything, and with `at_once` already in being built."""

    def __init__(self, at_once: bool = False):
        if at_once:
            self.fail()

    def fail(self, *arguments, **keywords):
        raise ConnectionError("the server is down")

    log_metrics = log_hyperparams = log_graph = log_panel = save = finalize = fail
    name = version = experiment = save_dir = property(fail)


class BrokenStep:
    def __call__(self, image, mask, random, epoch):
        raise KeyError("the step failed")
