"""The soft intersection over union as a term, in each paper's form."""

from torch import Tensor, distributed

from sodlab.losses.term import Term
from sodlab.losses.validity import LEAST_DIVISOR, PIXELS, image_mean, valid_mean, weighted


class IoU(Term):
    """One minus the soft intersection over union of each image, averaged (Qin et al., 2019).

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, in [0, 1] per output.

    Example:
        >>> import torch
        >>> logits, masks = torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4)
        >>> IoU()(logits, masks)
        tensor(0.5000)
    """

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        probabilities = logits.sigmoid()
        overlap = weighted(probabilities * masks, valid).sum(PIXELS)
        union = weighted(probabilities + masks, valid).sum(PIXELS) - overlap
        # The authors' code gives NaN where mask and prediction are both empty.
        return image_mean(1 - overlap / union.clamp(min=LEAST_DIVISOR), valid)


class PixelIoU(Term):
    """InSPyReNet's IoU, which its code takes per pixel: 1 - (PG + 1) / (P + G - PG + 1), averaged.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, in [0, 0.5] per output.

    Example:
        >>> import torch
        >>> PixelIoU()(torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4))
        tensor(0.2500)
    """

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        probabilities = logits.sigmoid()
        overlap = probabilities * masks
        return valid_mean(1 - (overlap + 1) / (probabilities + masks - overlap + 1), valid)


class SummedIoU(IoU):
    """`IoU` summed over the batch, as in BiRefNet's code, so that it grows with the batch's size.

    The batch is that of all devices together. It takes the arguments of `IoU`, and has its shapes.

    Example:
        >>> import torch
        >>> SummedIoU()(torch.zeros(3, 1, 4, 4), torch.ones(3, 1, 4, 4))
        tensor(1.5000)
    """

    def measure(self, logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
        # DDP averages the devices' gradients, which would divide this term's weight among them.
        is_shared = distributed.is_available() and distributed.is_initialized()
        devices = distributed.get_world_size() if is_shared else 1
        return devices * len(logits) * super().measure(logits, masks, valid)
