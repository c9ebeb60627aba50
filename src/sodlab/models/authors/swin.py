"""The names in the Swin that InSPyReNet and BiRefNet share."""

from sodlab.models.authors.layout import Parts

# It follows from the window's size.
IGNORED = r".*\.relative_position_index"


def swin_parts(prefix: str) -> Parts:
    """Name the parts of a `SwinBackbone` that the authors keep under `prefix`."""
    parts = {f"{prefix}.patch_embed": "backbone.trunk.patch_embed"}
    for stage in range(4):
        parts[f"{prefix}.norm{stage}"] = f"backbone.norms.{stage}"
        theirs, ours = f"{prefix}.layers.{stage}", "backbone.trunk.layers_{}"
        parts[f"{theirs}.blocks"] = f"{ours.format(stage)}.blocks"
        # They merge patches at the end of a stage, and timm at the start of the next.
        parts[f"{theirs}.downsample"] = f"{ours.format(stage + 1)}.downsample"
    return parts
