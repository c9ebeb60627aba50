"""The transform of a step that can move pictures, but does not say where each pixel goes."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from sodlab.data.layers.transforms import Transform

# In pixels. Under a shear, the nearest may be more than half of one away.
_SLACK = 0.95
_LEAST_AREA = 1e-4
_LONGEST_REACH = 32
# In pixels: wider than what a seam disturbs.
_SEAM_WINDOW = 9
# OpenCV rounds coordinates, so a scale varies a little even where it is even.
_SCALE_NOISE = 1.1


class Warp(Transform):
    """Any movement of pixels. It is applied to their coordinates, to learn how it turns and scales.

    Args:
        move: Moves (N, C, H, W) float32 planes, the same way on each call. It fills with 0, and
            interpolates linearly.

    Example:
        >>> transpose = Warp(lambda planes: planes.mT)
        >>> to_the_right = torch.tensor([3.0, 0.0]).view(1, 2, 1, 1).expand(1, 2, 8, 8)
        >>> transpose.vectors(to_the_right)[0, :, 0, 0].abs().round().tolist()
        [0.0, 3.0]
    """

    def __init__(self, move: Callable[[Tensor], Tensor]) -> None:
        self._move = move

    def planes(self, values: Tensor) -> Tensor:
        return self._move(values)

    def vectors(self, values: Tensor) -> Tensor:
        sources, _ = self._sources(values)
        matrices = _without_spikes(_inverse(_jacobian(sources)))
        return (matrices * self.planes(values)[:, None]).sum(dim=2)

    def counts(self, values: Tensor) -> Tensor:
        """Give a point to each pixel that comes from nearer to it than its neighbours do.

        So a reflected border has it too, and a crop that cuts it off does not.
        """
        sources, is_covered = self._sources(values)
        jacobian, (height, width) = _jacobian(sources), values.shape[2:]
        inverse = _inverse(jacobian)
        is_covered &= inverse.flatten(1, 2).any(dim=1)
        moved = values.new_zeros((len(values), *sources.shape[2:], values.shape[1]))
        if not is_covered.any():
            return moved.permute(0, 3, 1, 2)
        footprint = float(jacobian.abs().sum(dim=2).amax(dim=1)[is_covered].median())
        reach = min(math.ceil(footprint), _LONGEST_REACH)

        # Only the few pixels whose source is near a point are looked at.
        is_near = F.max_pool2d(values.amax(1), 2 * reach + 1, stride=1, padding=reach) > 0
        x, y = sources.round().long().unbind(dim=1)
        samples = torch.arange(len(values), device=values.device)[:, None, None]
        is_near = is_near[samples, y.clamp(0, height - 1), x.clamp(0, width - 1)]
        sample, row, column = (is_near & is_covered).nonzero().T

        own = sources[sample, :, row, column, None]
        points = own.round() + _square(reach, values.device)
        is_own = (inverse[sample, :, :, row, column] @ (points - own)).abs().amax(dim=1) < _SLACK
        padded = F.pad(sources.where(is_covered[:, None], math.inf), (1, 1, 1, 1), value=math.inf)
        down, across = _square(1, values.device) + 1
        neighbours = padded[sample[:, None], :, row[:, None] + down, column[:, None] + across]
        distances = (neighbours[..., None] - points[:, None]).square().sum(dim=2)
        is_own &= distances.argmin(dim=1) == len(down) // 2

        x, y = points.long().unbind(dim=1)
        is_own &= (x >= 0) & (x < width) & (y >= 0) & (y < height)
        found = values[sample[:, None], :, y.clamp(0, height - 1), x.clamp(0, width - 1)]
        moved[sample, row, column] = (found * is_own[..., None]).sum(dim=1)
        return moved.permute(0, 3, 1, 2)

    def _sources(self, like: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (N, 2, H, W) x and y from which each pixel comes, and (N, H, W) if it does."""
        rows, columns = (torch.arange(side, device=like.device) for side in like.shape[2:])
        y, x = torch.meshgrid(rows.float(), columns.float(), indexing="ij")
        ramps = torch.stack([x, y, torch.ones_like(x)]).repeat(len(like), 1, 1, 1)
        sources, coverage = self._move(ramps).split([2, 1], dim=1)
        return sources / coverage.clamp(min=1e-6), coverage[:, 0] > 0.5


def _square(reach: int, device: torch.device) -> Tensor:
    """Return the (2, K) offsets of a square's pixels from its centre, which is the middle one."""
    steps = torch.arange(-reach, reach + 1, device=device)
    return torch.cartesian_prod(steps, steps).T


def _jacobian(sources: Tensor) -> Tensor:
    """Return (N, 2, 2, H, W): how the source's x and y change with a step right, and one down."""
    return torch.stack([_slope(sources), _slope(sources.mT).mT], dim=2)


def _slope(values: Tensor) -> Tensor:
    """Return the median of five differences along the rows, which passes over a seam."""
    if (width := values.shape[-1]) < 6:
        return (values[..., -1:] - values[..., :1]).expand_as(values) / max(width - 1, 1)
    a, b, c, d, e = values.diff().unfold(-1, 5, 1).unbind(-1)
    low = torch.maximum(torch.minimum(a, b), torch.minimum(c, d))
    high = torch.minimum(torch.maximum(a, b), torch.maximum(c, d))
    median = e.clamp(torch.minimum(low, high), torch.maximum(low, high))
    return F.pad(median, (2, 3, 0, 0), mode="replicate")


def _inverse(jacobian: Tensor) -> Tensor:
    """Invert each pixel's matrix. One that is singular, as on a repeated border, gives 0."""
    a, b, c, d = jacobian.flatten(1, 2).unbind(dim=1)
    area = (a * d - b * c)[:, None]
    adjugate = torch.stack([d, -b, -c, a], dim=1)
    return torch.where(area.abs() > _LEAST_AREA, adjugate / area, 0).unflatten(1, (2, 2))


def _without_spikes(matrices: Tensor) -> Tensor:
    """Let no thin line of (N, 2, 2, H, W) matrices stretch more than what lies beside it.

    Where a border is reflected, the slope passes through 0, and a vector would grow without bound.
    Flow is divided by its greatest speed, so one such line would flatten the whole input.
    """
    a, b, c, d = matrices.flatten(1, 2).unbind(dim=1)
    stretch = (torch.hypot(a + d, b - c) + torch.hypot(a - d, b + c)) / 2
    most = _SCALE_NOISE * _dilated(-_dilated(-stretch))
    return matrices * torch.where(stretch > most, most / stretch, 1)[:, None, None]


def _dilated(values: Tensor) -> Tensor:
    """Return the greatest of (N, H, W) values in a window around each."""
    for _ in range(2):
        values = F.max_pool1d(values.contiguous(), _SEAM_WINDOW, 1, _SEAM_WINDOW // 2).mT
    return values
