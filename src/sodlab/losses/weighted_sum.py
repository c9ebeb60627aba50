"""A loss as a weighted sum of named terms."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from sodlab.errors import SodlabError
from sodlab.losses.terms import Term


class Loss(NamedTuple):
    """The value of a `WeightedSum`.

    Attributes:
        total: The float32 scalar to minimise.
        terms: Each term's scalar before weighting, by name.

    Example:
        >>> total, terms = Loss(torch.tensor(1.0), {"iou": torch.tensor(0.5)})
        >>> total, terms["iou"]
        (tensor(1.), tensor(0.5000))
    """

    total: Tensor
    terms: dict[str, Tensor]


class WeightedSum(nn.Module):
    """A loss that applies every term to every supervised output, and adds them up by weight.

    Args:
        terms: The terms, by the names under which they are logged. One needs a weight above 0.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1].
        - Output: a `Loss`.

    Example:
        >>> from sodlab.losses import BCE, IoU
        >>> loss = WeightedSum({"bce": BCE(), "iou": IoU(weight=2)})
        >>> loss(torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4))
        Loss(total=tensor(1.6931), terms={'bce': tensor(0.6931), 'iou': tensor(0.5000)})
    """

    def __init__(self, terms: Mapping[str, Term]) -> None:
        super().__init__()
        if not any(term.weight for term in terms.values()):
            raise SodlabError("terms must hold at least one term with a weight above 0.")
        self.terms = nn.ModuleDict(terms)

    def forward(self, outputs: Tensor | Sequence[Tensor], masks: Tensor) -> Loss:
        """Compare one or several (N, 1, H, W) logits with masks of that shape in [0, 1]."""
        terms = {name: term(outputs, masks) for name, term in self.terms.items()}
        weighted = [cast(Term, term).weight * terms[name] for name, term in self.terms.items()]
        return Loss(torch.stack(weighted).sum(), terms)
