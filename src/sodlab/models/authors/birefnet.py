"""The checkpoints of BiRefNet's authors."""

from sodlab.errors import SodlabError
from sodlab.models.authors.layout import Layout, Parts, Weights, load_parts
from sodlab.models.authors.swin import IGNORED, swin_parts
from sodlab.models.birefnet import BiRefNet


def _load(network: BiRefNet, weights: Weights) -> None:
    if "decoder.ipt_blk4.conv1.weight" in weights:
        if "decoder.ipt_blk5.conv1.weight" not in weights:
            raise SodlabError(
                "it has BiRefNet's architecture from before May 2024, which sodlab lacks. "
                "Download the authors' later file."
            )
        if "squeeze_module.0.bn_in.weight" not in weights:
            raise SodlabError(
                "its decoder has no batch norm, as the authors' code builds it for batches of "
                "one. Use a file that was trained with larger batches."
            )
    parts = swin_parts("bb") | _block_parts("squeeze_module.0", "squeeze") | _decoder_parts()
    load_parts(network, weights, parts, ignored=IGNORED)


def _decoder_parts() -> Parts:
    parts = {"conv_out1.0": "head"}
    for at in range(5):
        parts[f"ipt_blk{5 - at}.conv1"] = f"tile_readers.{at}.0"
        parts[f"ipt_blk{5 - at}.conv_out"] = f"tile_readers.{at}.1"
    for at in range(4):
        parts |= _block_parts(f"decoder_block{4 - at}", f"blocks.{at}")
    for at, level in enumerate((4, 3, 2)):
        parts |= {
            f"lateral_block{level}.conv": f"laterals.{at}",
            f"conv_ms_spvn_{level}": f"gates.{at}.side_head",
            f"gdt_convs_{level}": f"gates.{at}.edge_features",
            f"gdt_convs_pred_{level}.0": f"gates.{at}.edge_head",
            f"gdt_convs_attn_{level}.0": f"gates.{at}.attention",
        }
    return {f"decoder.{theirs}": ours for theirs, ours in parts.items()}


def _block_parts(theirs: str, ours: str) -> Parts:
    parts = {"conv_in": "entry.0", "bn_in": "entry.1", "conv_out": "exit.0", "bn_out": "exit.1"}
    parts |= {"dec_att.conv1": "merge.0", "dec_att.bn1": "merge.1"}
    parts |= {"dec_att.global_avg_pool.1": "pooled.0", "dec_att.global_avg_pool.2": "pooled.1"}
    for at, branch in enumerate(("aspp1", "aspp_deforms.0", "aspp_deforms.1", "aspp_deforms.2")):
        parts |= {
            f"dec_att.{branch}.atrous_conv.offset_conv": f"branches.{at}.0.offsets",
            f"dec_att.{branch}.atrous_conv.modulator_conv": f"branches.{at}.0.modulation",
            f"dec_att.{branch}.atrous_conv.regular_conv": f"branches.{at}.0.kernel",
            f"dec_att.{branch}.bn": f"branches.{at}.1",
        }
    return {f"{theirs}.{their_part}": f"{ours}.{part}" for their_part, part in parts.items()}


LAYOUTS = {
    name: Layout(
        [f"experiment={name}", "module.procedure.input_resize=opencv"],
        {"bb.patch_embed.proj.weight": (width, 3, 4, 4)},
        _load,
    )
    for name, width in (("birefnet_swin_t", 96), ("birefnet_swin_l", 192))
}
