"""Average pooling whose windows depend on the map's size.

ONNX fixes a pool's window when the file is written. So during export, the same means are taken
as matrix products, whose matrices the file builds for each size. Those products also serve where
a GPU lacks an adaptive pool: a deterministic one on CUDA, and one of uneven windows on MPS.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def pool_to(features: Tensor, bins: int) -> Tensor:
    """Average (N, C, H, W) features over a grid of `bins` × `bins` windows."""
    is_deterministic = not features.is_cpu and torch.are_deterministic_algorithms_enabled()
    if not (torch.compiler.is_exporting() or is_deterministic or features.is_mps):
        return F.adaptive_avg_pool2d(features, bins)
    index = torch.arange(bins, device=features.device)
    rows, columns = (
        _averaging(side, index * side // bins, ((index + 1) * side + bins - 1) // bins)
        for side in features.shape[2:]
    )
    return rows.to(features.dtype) @ features @ columns.T.to(features.dtype)


def pool_by(features: Tensor, rate: int) -> Tensor:
    """Average (N, C, H, W) features over windows of `rate` pixels, or of a shorter whole side."""
    if not torch.compiler.is_exporting():
        return F.avg_pool2d(features, [min(rate, side) for side in features.shape[2:]])
    matrices = []
    for side in features.shape[2:]:
        starts = rate * torch.arange(torch.sym_max(side // rate, 1), device=features.device)
        matrices.append(_averaging(side, starts, starts + rate))
    return matrices[0] @ features @ matrices[1].T


def _averaging(side: int, starts: Tensor, ends: Tensor) -> Tensor:
    """Return the (windows, side) matrix that takes the mean of each half-open window."""
    pixels = torch.arange(side, device=starts.device)
    inside = ((starts[:, None] <= pixels) & (pixels < ends[:, None])).float()
    return inside / inside.sum(dim=1, keepdim=True)
