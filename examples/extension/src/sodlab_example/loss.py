"""A loss term of one's own."""

from torch import Tensor

from sodlab.losses import Term


class Dice(Term):
    """One less the soft Dice coefficient, averaged over images.

    Args:
        weight: Its factor in the sum of terms.
        smoothing: Added above and below the line, which keeps empty masks finite.
    """

    def __init__(self, weight: float = 1.0, smoothing: float = 1.0) -> None:
        super().__init__(weight)
        if smoothing <= 0:
            raise ValueError(f"smoothing must be above 0, but is {smoothing}.")
        self.smoothing = smoothing

    def measure(self, logits: Tensor, masks: Tensor) -> Tensor:
        saliency, pixels = logits.sigmoid(), (1, 2, 3)
        shared, total = (saliency * masks).sum(pixels), (saliency + masks).sum(pixels)
        return 1 - ((2 * shared + self.smoothing) / (total + self.smoothing)).mean()
