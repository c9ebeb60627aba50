"""The checkpoint of BASNet's authors."""

from collections.abc import Sequence

from sodlab.models.authors.layout import Layout, Parts, Weights, load_parts
from sodlab.models.basnet import BASNet


def _load(network: BASNet, weights: Weights) -> None:
    load_parts(network, weights, _basnet_parts())


def _basnet_parts() -> Parts:
    parts = {"inconv": "backbone.trunk.conv1", "inbn": "backbone.trunk.bn1"}
    parts |= {f"encoder{stage}": f"backbone.trunk.layer{stage}" for stage in (1, 2, 3, 4)}
    for stage, stride in ((5, 16), (6, 32)):
        parts |= {f"resb{stage}_{n + 1}": f"added_levels.{stride}.{n}" for n in range(3)}

    parts |= _normed_layers("{}bg_{}", "1m2", "bridge") | {"outconvb": "bridge_head"}
    for index, stage in enumerate(range(6, 0, -1)):
        parts |= _normed_layers(f"{{}}{stage}d_{{}}", "1m2", f"stages.{index}")
        parts[f"outconv{stage}"] = f"heads.{index}"

    parts |= {"refunet.conv0": "refiner.entry", "refunet.conv_d0": "refiner.exit"}
    parts |= _normed_layers("refunet.{}{}", "12345", "refiner.encoder")
    return parts | _normed_layers("refunet.{}_d{}", "4321", "refiner.decoder")


def _normed_layers(template: str, marks: Sequence[str], ours: str) -> Parts:
    """Name convolutions with batch norm. The template takes `conv` or `bn`, and a mark."""
    return {
        template.format(kind, mark): f"{ours}.{index}.{position}"
        for index, mark in enumerate(marks)
        for position, kind in enumerate(("conv", "bn"))
    }


LAYOUTS = {"basnet": Layout(["experiment=basnet"], {"refunet.conv0.weight": (64, 1, 3, 3)}, _load)}
