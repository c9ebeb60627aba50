"""The checkpoints of PoolNet's authors."""

from sodlab.models.authors.layout import Layout, Parts, Weights, load_parts
from sodlab.models.poolnet import PoolNet
from sodlab.models.poolnet_edges import JointPoolNet
from sodlab.models.trunks import PoolNetBackbone

_CAFFE_TRUNKS = ("resnet50", "vgg16")
_VGG16_LAYERS = 30
_MARKS = {
    "poolnet_res2net50": {"base.resnet.layer1.0.convs.0.weight": (26, 26, 3, 3)},
    "poolnet_resnet50": {"base.resnet.layer1.0.conv2.weight": (64, 64, 3, 3)},
    "poolnet_vgg16": {"base.vgg16.base.0.weight": (64, 3, 3, 3)},
}
_EDGE_MARKS = {"fuse.fuse.weight": (1, 4, 1, 1)}


def _load(network: PoolNet, weights: Weights) -> None:
    parts, has_edges = _poolnet_parts(len(network.merges)), isinstance(network, JointPoolNet)
    if has_edges:
        parts |= _edge_parts(len(network.merges))
    load_parts(network, weights, parts, ignored=r"base\.resnet\.fc\.\w+")
    backbone = network.backbone
    # The authors' joint loader serves Caffe's input to Res2Net too.
    is_caffe = has_edges or backbone.architecture in _CAFFE_TRUNKS
    if isinstance(backbone, PoolNetBackbone) and is_caffe:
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


def _edge_parts(blocks: int) -> Parts:
    parts = {"fuse.trans": "edge_heads", "fuse.fuse": "edge_fusion"}
    parts |= {f"edgeinfo.trans.{2 * n}": f"edge_features.{n}.0" for n in range(4)}
    for n in range(blocks):
        for unit in range(2):
            parts[f"block.{n}.block_in{unit + 1}.0"] = f"edge_blocks.{n}.{unit}.reduction"
            parts[f"block.{n}.block_mid{unit + 1}.0"] = f"edge_blocks.{n}.{unit}.expansion"
        parts[f"block.{n}.block_out.0"] = f"edge_blocks.{n}.2"
    return parts


LAYOUTS = {
    name: Layout([f"experiment={name}"], marks, _load, lacks=list(_EDGE_MARKS))
    for name, marks in _MARKS.items()
} | {
    f"{name}_edge": Layout([f"experiment={name}_edge"], _MARKS[name] | _EDGE_MARKS, _load)
    for name in ("poolnet_res2net50", "poolnet_resnet50")
}
