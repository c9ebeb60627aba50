"""Swin (Liu et al., ICCV 2021) as its authors use it for detection, on timm's layers and weights.

timm's Swin loads the same weights without complaint, but gives other features at most sizes.
"""

from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import LayerNorm2d
from timm.models import is_model_in_modules
from timm.models.swin_transformer import SwinTransformerBlock
from torch import Tensor, nn

from sodlab.models.backbone import Backbone
from sodlab.models.layers import count_cells

_MASKED_SCORE = -100.0


class SwinBackbone(Backbone):
    """The Swin of InSPyReNet and BiRefNet. Any other timm model is used as it is.

    Unlike timm's, it keeps its windows and their shift on small maps, pads a map before it shifts
    the windows, and pads the image to whole patches. Each stage's output has a new layer norm, and
    stochastic depth rises to 0.2.

    It takes the arguments of `Backbone`, and has its shapes, rounded up.

    Example:
        >>> SwinBackbone("test_resnet", pretrained=False).is_swin
        False
    """

    @property
    def is_swin(self) -> bool:
        return is_model_in_modules(self.architecture, ["swin_transformer"])

    def _trunk_options(self) -> dict[str, Any]:
        return {"always_partition": True, "drop_path_rate": 0.2} if self.is_swin else {}

    def _adapt_trunk(self) -> None:
        if not self.is_swin:
            return
        self._patch, self.trunk.patch_embed.dynamic_img_pad = None, True
        self.norms = nn.ModuleList(LayerNorm2d(count, eps=1e-5) for count in self.channels)
        for block in self.trunk.modules():
            if isinstance(block, SwinTransformerBlock):
                block.__class__ = _PaddingBlock

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = super().forward(images)
        if not self.is_swin:
            return levels
        first = len(levels) - len(self.norms)  # a subclass may add levels before the stages
        stages = zip(self.norms, levels[first:], strict=True)
        return [*levels[:first], *(norm(stage) for norm, stage in stages)]


class _PaddingBlock(SwinTransformerBlock):
    """A block on (N, H, W, C) maps that pads them to whole windows first, and then shifts."""

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.drop_path1(self._attend(self.norm1(x)))
        return x + self.drop_path2(self.mlp(self.norm2(x)))

    def _attend(self, tokens: Tensor) -> Tensor:
        attention: Any = self.attn
        side, shift, heads = self.window_size[0], self.shift_size[0], attention.num_heads
        count, height, width, channels = tokens.shape
        rows, columns = count_cells((height, width), side)
        padding = (0, 0, 0, columns * side - width, 0, rows * side - height)

        # A padded token is zero and projects to the bias, so only the real ones are multiplied.
        projected = F.pad(F.linear(tokens, attention.qkv.weight), padding)
        projected = projected + attention.qkv.bias.to(projected.dtype)
        bias = attention.relative_position_bias_table.T[:, attention.relative_position_index]
        if shift:
            projected = projected.roll((-shift, -shift), dims=(1, 2))
            bias = bias + _wrapping_mask(rows, columns, side, shift, tokens.device)

        grid = projected.reshape(count, rows, side, columns, side, 3, heads, channels // heads)
        windows = grid.permute(5, 0, 1, 3, 6, 2, 4, 7).flatten(5, 6).flatten(2, 3)
        queries, keys, values = windows.unbind()  # each (N, windows, heads, side², C / heads)
        scores = (attention.scale * queries) @ keys.mT + bias
        mixed = scores.softmax(dim=-1).to(values.dtype) @ values

        grid = mixed.view(count, rows, columns, heads, side, side, channels // heads)
        mixed = grid.permute(0, 1, 4, 2, 5, 3, 6).reshape(count, rows * side, columns * side, -1)
        if shift:
            mixed = mixed.roll((shift, shift), dims=(1, 2))
        return attention.proj(F.pad(mixed, [-extra for extra in padding]))


def _wrapping_mask(rows: int, columns: int, side: int, shift: int, device: torch.device) -> Tensor:
    """Return (windows, 1, side², side²) scores that part the tokens that a shift wrapped around."""
    in_rows, in_columns = (
        (torch.arange(cells * side, device=device) >= cells * side - shift).long().view(cells, side)
        for cells in (rows, columns)
    )
    regions = (2 * in_rows[:, None, :, None] + in_columns[None, :, None, :]).view(-1, 1, side**2)
    return _MASKED_SCORE * (regions[..., None] != regions[..., None, :])
