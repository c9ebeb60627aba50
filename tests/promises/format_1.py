"""Runs that commit 1e25cdf stored, and the commands that made them.

`archives/format_1/<name>.tar.xz` is a user's working folder after one of `COMMANDS`:

    outputs/       the run, without the cache of backgrounds
    backbone.pt    the backbone's first weights
    my_loss.py     the plug-in
    photo.png      an image to predict
    seen/          what that commit made of a finished run later: `photo.png`, its map of the image,
                   and `synthetic_clutter.json`, its result on a further set
"""

import tarfile
from pathlib import Path
from typing import NamedTuple

ARCHIVES = Path(__file__).parent / "archives" / "format_1"
PLUG_IN = "my_loss"
FURTHER_SET = ("test_sets=[synthetic_clutter]", "test_sets.synthetic_clutter.count=5")

# 16 training scenes and 4 for validation: four updates an epoch, or eight with composites.
_SHARED = (
    *("experiment=quickstart", "backbone.name=test_resnet", "backbone.pretrained=true"),
    *("model.widths=[4,4,4]", "image_size=64", "dataset.count=20", "val_fraction=0.2"),
    *("batch_size=4", "epochs=3", "logger=none"),
    # With its usual epsilon, Adam blows another processor's rounding up to differences of 0.05.
    *("optimizer.lr=0.03", "+optimizer.eps=1.0"),
    *("trainer.accelerator=cpu", "trainer.precision=32"),
    *("test_sets=[synthetic_clean]", "test_sets.synthetic_clean.count=5"),
    # Configs and checkpoints store absolute paths. These hold wherever an archive is unpacked.
    "backbone.weights=/proc/self/cwd/backbone.pt",
    *("data_root=/proc/self/cwd/data", "output_root=/proc/self/cwd/outputs"),
)
FINISHED = {
    "plain": _SHARED,
    "composites": (*_SHARED, "augment=ida"),
    "two_devices": (*_SHARED, "trainer.devices=2"),
    "plug_in": (*_SHARED, f"+loss.terms.dice._target_={PLUG_IN}.Dice"),
}
# Its UNet reads the ViT's last block alone. Idle weights and no momentum keep the archive small.
PLAIN_VIT = (
    *(line for line in _SHARED if not line.startswith(("backbone.name", "+optimizer"))),
    *("backbone.name=test_vit", "module.backbone_lr_scale=0"),
    *("optimizer=sgd", "optimizer.momentum=0"),
)
# Each has a twin that was stopped after so many updates, within the second epoch.
STOPPED_AFTER = {"plain": 6, "composites": 11, "two_devices": 6}
COMMANDS = FINISHED | {f"{name}_interrupted": FINISHED[name] for name in STOPPED_AFTER}
COMMANDS["plain_vit"] = PLAIN_VIT


class StoredRun(NamedTuple):
    path: Path
    overrides: tuple[str, ...]
    seen: Path


def unpack(name, folder):
    """Make `folder` the working folder of a user who has trained the run of that name."""
    with tarfile.open(ARCHIVES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
        (record,) = (Path(file) for file in archive.getnames() if file.endswith("/run.json"))
    return StoredRun(folder / record.parent, COMMANDS[name], folder / "seen")
