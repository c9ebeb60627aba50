"""The checkpoint of F3Net's authors."""

import torch

from sodlab.models.authors.layout import Layout, Parts, Weights, load_parts
from sodlab.models.f3net import F3Net

# Those of their loader, in RGB levels. They are close to ImageNet's.
_MEAN, _STD = (124.55, 118.90, 102.94), (56.77, 55.97, 57.50)
_HEADS = ("p2", "p1", "r2", "r3", "r4", "r5")


def _load(network: F3Net, weights: Weights) -> None:
    load_parts(network, weights, _parts())
    for buffer, levels in ((network.backbone.mean, _MEAN), (network.backbone.std, _STD)):
        buffer.copy_(torch.tensor(levels).view_as(buffer) / 255)


def _parts() -> Parts:
    parts = {"bkbone": "backbone.trunk"}
    parts |= {f"squeeze{n + 2}": f"laterals.{n}" for n in range(4)}
    parts |= {f"linear{name}": f"heads.{n}" for n, name in enumerate(_HEADS)}
    layers = {
        f"{kind}{n + 1}{mark}": f"{path}.{n}.{position}"
        for mark, path in (("h", "fine"), ("v", "coarse"))
        for n in range(4)
        for position, kind in enumerate(("conv", "bn"))
    }
    return parts | {
        f"decoder{n + 1}.cfm{level + 2}{level + 3}.{theirs}": f"decoders.{n}.{level}.{ours}"
        for n in range(2)
        for level in range(3)
        for theirs, ours in layers.items()
    }


LAYOUTS = {
    "f3net": Layout(
        ["experiment=f3net", "module.procedure.input_resize=bilinear"],
        {"linearp1.weight": (1, 64, 3, 3)},
        _load,
    )
}
