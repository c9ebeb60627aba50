"""The base class of the terms that losses are made of.

Each takes (N, 1, H, W) logits and masks in [0, 1], and works in float32 whatever it is given.
Where only some pixels are labelled, it also takes their validity, and averages over those alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from inspect import signature
from typing import Any, cast

import torch
from torch import Tensor, nn

from sodlab.errors import SodlabError


class Term(nn.Module, ABC):
    """The base class of a loss's terms. A subclass defines `measure`.

    To learn from partial labels, `measure` must take a further argument `valid`, which is each
    pixel's weight in [0, 1]. Where that is 0, logits and masks are 0 too, and pass no gradient.

    Args:
        weight: Its factor in a `WeightedSum`, at least 0. Called alone, a term is not weighted.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a float32 scalar, summed over the list.

    Example:
        >>> class L1(Term):
        ...     def measure(self, logits, masks):
        ...         return (logits.sigmoid() - masks).abs().mean()
        >>> logits, masks = torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4)
        >>> L1()(logits, masks), L1()([logits, logits], masks)
        (tensor(0.5000), tensor(1.))
    """

    uses_softmax = False  # over the pixels, where others take each logit's sigmoid

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        if not weight >= 0:
            raise SodlabError(f"weight must be at least 0, but is {weight}.")
        self.weight = weight

    def forward(
        self, outputs: Tensor | Sequence[Tensor], masks: Tensor, valid: Tensor | None = None
    ) -> Tensor:
        """Return the term of one output, or its sum over several, as a float32 scalar.

        `valid` has the masks' shape, and is 0 where they are unknown.
        """
        outputs = [outputs] if isinstance(outputs, Tensor) else outputs
        if not outputs or not all(isinstance(logits, Tensor) for logits in outputs):
            raise SodlabError(
                "Expected logits as a tensor or a flat list of tensors. "
                "Pass a network's result as `[final, *sides]`."
            )
        for logits in outputs:
            if logits.ndim != 4 or logits.shape != masks.shape:
                raise SodlabError(
                    "Expected logits and masks of one shape, (N, 1, H, W), "
                    f"but got {tuple(logits.shape)} and {tuple(masks.shape)}."
                )
        if not (masks.is_floating_point() or masks.dtype == torch.bool):
            raise SodlabError(
                f"Expected floating-point or boolean masks in [0, 1], but got {masks.dtype}. "
                "Divide 8-bit masks by 255."
            )
        with torch.autocast(masks.device.type, enabled=False):
            outputs, masks = [logits.float() for logits in outputs], masks.float()
            if valid is None:
                return self._sum_over_outputs(outputs, masks)
            return self._sum_where_valid(outputs, masks, valid.float())

    @abstractmethod
    def measure(self, logits: Tensor, masks: Tensor) -> Tensor:
        """Compute the term from float32 tensors."""

    def _sum_over_outputs(self, outputs: Sequence[Tensor], masks: Tensor) -> Tensor:
        return torch.stack([self.measure(logits, masks) for logits in outputs]).sum()

    def _sum_where_valid(self, outputs: Sequence[Tensor], masks: Tensor, valid: Tensor) -> Tensor:
        if valid.shape != masks.shape:
            raise SodlabError(
                f"Expected validity of the masks' shape, {tuple(masks.shape)}, "
                f"but got {tuple(valid.shape)}."
            )
        if "valid" not in signature(self.measure).parameters:
            raise SodlabError(
                f"{type(self).__name__} would take unlabelled pixels for background. Give its "
                "`measure` an argument `valid` to weigh them by, or choose another loss."
            )
        measure, is_known = cast(Any, self.measure), valid > 0
        masks = masks.where(is_known, 0)
        values = [measure(logits.where(is_known, 0), masks, valid=valid) for logits in outputs]
        return torch.stack(values).sum()
