"""Loading the checkpoints of the authors of BASNet and PoolNet, whose tensors have other names."""

import re
from collections.abc import Mapping, Sequence

from torch import Tensor

from sodlab.errors import SodlabError, some_of
from sodlab.models.basnet import BASNet
from sodlab.models.poolnet import PoolNet
from sodlab.models.trunks import PoolNetBackbone

# The authors' names of the parts, each with ours. A part may be a layer or hold several.
Parts = dict[str, str]

_CAFFE_TRUNKS = ("resnet50", "vgg16")
_VGG16_LAYERS = 30
# Res2Net's classifier is never used, and older versions of torch did not count batches.
_IGNORED = re.compile(r"base\.resnet\.fc\.\w+|.*\.num_batches_tracked")


def load_authors_weights(network: BASNet | PoolNet, weights: Mapping[str, Tensor]) -> None:
    """Replace every weight of a published network, and adopt the preprocessing they need."""
    if "fuse.fuse.weight" in weights:
        raise SodlabError(
            "it has PoolNet's edge branch, which sodlab lacks. Use the model without edges."
        )
    parts = _basnet_parts() if isinstance(network, BASNet) else _poolnet_parts(len(network.merges))
    state = network.state_dict()
    our_names = {
        f"{theirs}.{name.removeprefix(f'{ours}.')}": name
        for theirs, ours in parts.items()
        for name in state
        if name.startswith(f"{ours}.") and not _IGNORED.fullmatch(name)
    }
    unfit = [
        theirs
        for theirs, ours in our_names.items()
        if theirs not in weights or weights[theirs].shape != state[ours].shape
    ]
    unfit += [name for name in weights if name not in our_names and not _IGNORED.fullmatch(name)]
    if unfit:
        raise SodlabError(
            f"these tensors are missing, extra or of another shape: {some_of(unfit, limit=3)}. "
            "Choose the recipe that it was trained with."
        )
    network.load_state_dict(state | {ours: weights[theirs] for theirs, ours in our_names.items()})

    backbone = network.backbone
    if isinstance(backbone, PoolNetBackbone) and backbone.architecture in _CAFFE_TRUNKS:
        backbone.use_caffe_conventions()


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


def _poolnet_parts(merges: int) -> Parts:
    parts = {f"base.vgg16.base.{n}": f"backbone.trunk.features_{n}" for n in range(_VGG16_LAYERS)}
    for part in ("conv1", "bn1", "layer1", "layer2", "layer3", "layer4"):
        parts[f"base.resnet.{part}"] = f"backbone.trunk.{part}"

    parts |= {"base.ppms_pre": "reduction", "base.ppm_cat": "pyramid.merge"}
    parts |= {f"base.ppms.{n}.1": f"pyramid.branches.{n}.0" for n in range(3)}
    parts |= {"convert.convert0": "laterals", "score.score": "head"}
    for n in range(merges + 1):
        aggregation = f"merges.{n}.aggregation" if n < merges else "last"
        parts[f"deep_pool.{n}.convs"] = f"{aggregation}.branches"
        parts[f"deep_pool.{n}.conv_sum"] = f"{aggregation}.output"
        parts[f"deep_pool.{n}.conv_sum_c"] = f"merges.{n}.output"
        parts[f"base.infos.{n}.0"] = f"merges.{n}.guide"
    return parts
