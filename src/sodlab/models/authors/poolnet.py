"""The checkpoints of PoolNet's authors."""

from sodlab.errors import SodlabError
from sodlab.models.authors.layout import Layout, Parts, Weights, load_parts
from sodlab.models.poolnet import PoolNet
from sodlab.models.trunks import PoolNetBackbone

_CAFFE_TRUNKS = ("resnet50", "vgg16")
_VGG16_LAYERS = 30
_MARKS = {
    "poolnet_res2net50": {"base.resnet.layer1.0.convs.0.weight": (26, 26, 3, 3)},
    "poolnet_resnet50": {"base.resnet.layer1.0.conv2.weight": (64, 64, 3, 3)},
    "poolnet_vgg16": {"base.vgg16.base.0.weight": (64, 3, 3, 3)},
}


def _load(network: PoolNet, weights: Weights) -> None:
    if "fuse.fuse.weight" in weights:
        raise SodlabError(
            "it has PoolNet's edge branch, which sodlab lacks. Use the model without edges."
        )
    classifier = r"base\.resnet\.fc\.\w+"
    load_parts(network, weights, _poolnet_parts(len(network.merges)), ignored=classifier)
    backbone = network.backbone
    if isinstance(backbone, PoolNetBackbone) and backbone.architecture in _CAFFE_TRUNKS:
        backbone.use_caffe_conventions()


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


LAYOUTS = {name: Layout([f"experiment={name}"], marks, _load) for name, marks in _MARKS.items()}
