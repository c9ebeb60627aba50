"""The checkpoints of InSPyReNet's authors."""

import hashlib
from pathlib import Path

from sodlab.models.authors.layout import Layout, Parts, Weights, load_parts
from sodlab.models.authors.swin import IGNORED, swin_parts
from sodlab.models.inspyrenet import InSPyReNet

_NO_BLENDING = "module.pyramid_blending=false"
# The files of the package transparent-background, by the MD5 sums that it publishes.
_KNOWN_FILES = {
    "d692e3dd5fa1b9658949d452bebf1cda": ["image_size=1024", _NO_BLENDING],
    "9efdbfbcc49b79ef0f7891c83d2fd52f": [_NO_BLENDING],
}


def _overrides_for(file: Path) -> list[str]:
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False))
    return _KNOWN_FILES.get(digest.hexdigest(), [])


def _load(network: InSPyReNet, weights: Weights) -> None:
    res2net = ("conv1", "bn1", "layer1", "layer2", "layer3", "layer4")
    parts = {f"backbone.{part}": f"backbone.trunk.{part}" for part in res2net}
    parts |= swin_parts("backbone") | _decoder_parts()
    for level in range(5):
        parts |= _context_parts(f"context{level + 1}", f"contexts.{level}")
    for stage in range(3):
        parts |= _stage_parts(f"attention{2 - stage}", f"stages.{stage}")
    load_parts(network, weights, parts, ignored=IGNORED)


def _context_parts(theirs: str, ours: str) -> Parts:
    layers = {"branch0": "branches.0", "conv_cat": "merge", "conv_res": "shortcut"}
    parts: Parts = {}
    for branch in (1, 2, 3):
        for number, position in enumerate((0, 1, 2, 4)):
            layers[f"branch{branch}.conv{number}"] = f"branches.{branch}.{position}"
        parts |= _axial_parts(f"{theirs}.branch{branch}", f"{ours}.branches.{branch}.3")
    return parts | _normed_layers(theirs, ours, layers)


def _decoder_parts() -> Parts:
    layers = {"conv1": "0", "conv2": "2", "conv3": "3", "conv4": "4"}
    parts = _normed_layers("decoder", "decoder", layers) | _axial_parts("decoder", "decoder.1")
    return parts | {"decoder.conv5.conv": "head"}


def _axial_parts(theirs: str, ours: str) -> Parts:
    layers = {f"{role}_conv": role for role in ("query", "key", "value")}
    parts: Parts = {}
    for their_axis, our_axis in (("Hattn", "by_height"), ("Wattn", "by_width")):
        parts |= _normed_layers(f"{theirs}.{their_axis}", f"{ours}.{our_axis}", layers)
        parts[f"{theirs}.{their_axis}.gamma"] = f"{ours}.{our_axis}.gain"
    return parts


def _stage_parts(theirs: str, ours: str) -> Parts:
    layers = {
        f"conv_{role}.{n}": f"{role}.{n}" for role in ("query", "key", "value") for n in (0, 1)
    }
    for number, layer in enumerate(("attended", "merge.0", "merge.1", "head"), start=1):
        layers[f"conv_out{number}"] = layer
    return _normed_layers(theirs, ours, layers) | {
        f"{theirs}.threshold": f"{ours}.threshold",
        f"{theirs}.lthreshold": f"{ours}.detail_threshold",
    }


def _normed_layers(theirs: str, ours: str, layers: Parts) -> Parts:
    """Name convolutions with batch norm, given their names within a part."""
    return {
        f"{theirs}.{their_layer}.{kind}": f"{ours}.{our_layer}.{position}"
        for their_layer, our_layer in layers.items()
        for position, kind in enumerate(("conv", "bn"))
    }


LAYOUTS = {
    name: Layout(
        [f"experiment={name}"],
        {"context5.conv_res.conv.weight": (64, deepest, 1, 1)},
        _load,
        _overrides_for,
    )
    for name, deepest in (("inspyrenet_res2net50", 2048), ("inspyrenet_swin_b", 1024))
}
