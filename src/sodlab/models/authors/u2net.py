"""The checkpoints of U²-Net and IS-Net, which have the same authors and the same stages."""

from sodlab.models.authors.layout import Layout, Parts, Weights, load_parts
from sodlab.models.isnet import ISNet, ISNetMaskEncoder
from sodlab.models.u2net import U2Net

_STAGES = 6
_GREATEST_DEPTH = 7


def _load(network: U2Net | ISNet | ISNetMaskEncoder, weights: Weights) -> None:
    parts = {"outconv": "fusion"} | _stages()
    if isinstance(network, ISNetMaskEncoder):
        parts |= {"conv_in.conv": "stem.0", "conv_in.bn": "stem.1"}
    else:
        parts["conv_in"] = "stem"
    load_parts(network, weights, parts)


def _stages() -> Parts:
    units: Parts = {"rebnconvin": "entry"}
    blocks: Parts = {}
    for n in range(_GREATEST_DEPTH):
        units |= {f"rebnconv{n + 1}": f"encoder.{n}", f"rebnconv{n + 1}d": f"decoder.{n}"}
    for n in range(_STAGES):
        blocks |= {f"stage{n + 1}": f"body.encoder.{n}", f"stage{n + 1}d": f"body.decoder.{n}"}
    return {f"side{n + 1}": f"heads.{n}" for n in range(_STAGES)} | {
        f"{their_block}.{their_unit}.{layer}": f"{block}.{unit}.{position}"
        for their_block, block in blocks.items()
        for their_unit, unit in units.items()
        for position, layer in enumerate(("conv_s1", "bn_s1"))
    }


_FUSION = {"outconv.weight": (1, 6, 1, 1)}
_NOT_ANTIALIASED = "module.procedure.input_resize=bilinear"

LAYOUTS = {
    "u2net": Layout(
        ["experiment=u2net", _NOT_ANTIALIASED], _FUSION | {"side6.weight": (1, 512, 3, 3)}, _load
    ),
    "u2netp": Layout(
        ["experiment=u2netp", _NOT_ANTIALIASED], _FUSION | {"side6.weight": (1, 64, 3, 3)}, _load
    ),
    "isnet": Layout(
        ["experiment=isnet", "module.procedure.input_resize=truncated"],
        {"conv_in.weight": (64, 3, 3, 3)},
        _load,
    ),
    "isnet_gt_encoder": Layout(
        ["experiment=isnet_mask_encoder"], {"conv_in.conv.weight": (16, 1, 3, 3)}, _load
    ),
}
