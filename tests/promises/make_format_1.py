"""Make the archives of `format_1.py`: `python -m tests.promises.make_format_1 CHECKOUT [NAME]...`.

CHECKOUT is a clean checkout of 1e25cdf, whose code does all the training and scoring. The archives
stand for files that users hold, so never replace one to make a test pass.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import timm
import torch
from PIL import Image, ImageDraw

from tests.promises.format_1 import (
    ARCHIVES,
    COMMANDS,
    FURTHER_SET,
    PLUG_IN,
    STOPPED_AFTER,
)

RELEASE = "1e25cdf"
LIVE_CHANNELS = 4

PLUG_IN_SOURCE = '''"""A loss term of a user's own."""

from sodlab.losses import Term


class Dice(Term):
    def measure(self, logits, masks):
        saliency = logits.sigmoid()
        return 1 - (2 * (saliency * masks).sum() + 1) / ((saliency + masks).sum() + 1)
'''

# As `sitecustomize`, this stops a worker as a scheduler would, but at a known update.
STOPPER = """
import itertools, os, signal, sys

if "sodlab.worker" in sys.orig_argv and (last := int(os.environ["STOP_AFTER"])):
    from torch.optim.optimizer import register_optimizer_step_post_hook

    updates = itertools.count(1)
    register_optimizer_step_post_hook(
        lambda *_: os.kill(os.getpid(), signal.SIGTERM) if next(updates) == last else None
    )
"""

PREDICT = """
import sys, sodlab
from PIL import Image

Image.fromarray(sodlab.load(sys.argv[1], accelerator="cpu")("photo.png")).save("seen/photo.png")
"""


def main(checkout, names):
    describe = ["git", "-C", checkout, "describe", "--always", "--dirty", "--exclude=*"]
    commit = subprocess.check_output(describe, text=True).strip()
    if not commit.startswith(RELEASE) or commit.endswith("-dirty"):
        sys.exit(f"{checkout} is at {commit}, and not a clean checkout of {RELEASE}.")
    ARCHIVES.mkdir(parents=True, exist_ok=True)
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            make(name, checkout, Path(scratch))


def make(name, checkout, scratch):
    folder = scratch / "work"
    write_inputs(folder, "test_vit" if name == "plain_vit" else "test_resnet")
    (scratch / "sitecustomize.py").write_text(STOPPER)
    twin, is_interrupted, _ = name.partition("_interrupted")
    stop_after = STOPPED_AFTER[twin] if is_interrupted else 0
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, [checkout / "src", scratch, folder])),
        "PYTHONDONTWRITEBYTECODE": "1",
        "SODLAB_TRUST": PLUG_IN,
        "STOP_AFTER": str(stop_after),
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo",
        "NO_ALBUMENTATIONS_UPDATE": "1",
    }

    def python(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment)
        if bool(done.returncode) != bool(stop_after):
            sys.exit(f"Unexpected exit status {done.returncode} of {arguments}.")

    python("-m", "sodlab", "train", *COMMANDS[name])
    shutil.rmtree(folder / "outputs/cache", ignore_errors=True)
    if not is_interrupted:
        (record,) = folder.rglob("run.json")
        copy = shutil.copytree(record.parent, scratch / "copy")
        (folder / "seen").mkdir()
        python("-m", "sodlab", "evaluate", copy, *FURTHER_SET)
        shutil.copy(copy / "results/synthetic_clutter.json", folder / "seen")
        python("-c", PREDICT, copy)
    pack(folder, ARCHIVES / f"{name}.tar.xz", private=[scratch, checkout, sys.prefix, Path.home()])


def write_inputs(folder, trunk):
    folder.mkdir()
    (folder / f"{PLUG_IN}.py").write_text(PLUG_IN_SOURCE)

    photo = Image.new("RGB", (70, 50), (90, 110, 100))
    ImageDraw.Draw(photo).ellipse((25, 10, 55, 35), fill=(230, 40, 60))
    photo.save(folder / "photo.png")

    # Channels that start at zero stay there behind a ReLU, and so do their moments in AdamW.
    # A checkpoint of megabytes then packs into a few dozen kilobytes.
    torch.manual_seed(0)
    backbone = timm.create_model(trunk, **({"zero_init_last": False} if "resnet" in trunk else {}))
    for parameter in backbone.requires_grad_(False).parameters():
        parameter[LIVE_CHANNELS:] = 0
        if parameter.ndim > 1:
            parameter[:, LIVE_CHANNELS:] = 0
    torch.save(backbone.state_dict(), folder / "backbone.pt")


def pack(folder, target, private):
    """Pack names and bytes alone, without owners, times or any of the `private` paths."""
    with tarfile.open(target, "w:xz") as archive:
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            content = file.read_bytes()
            if named := [path for path in private if os.fsencode(path) in content]:
                sys.exit(f"{file} names {named[0]}.")
            member = tarfile.TarInfo(file.relative_to(folder).as_posix())
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or COMMANDS)
