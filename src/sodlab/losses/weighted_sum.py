"""A loss as a weighted sum of named terms."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from sodlab.errors import SodlabError
from sodlab.losses.terms import Term


class Loss(NamedTuple):
    """The `total` to minimise, and each of its `terms` before weighting. All are scalars."""

    total: Tensor
    terms: dict[str, Tensor]


class WeightedSum(nn.Module):
    """Applies every term to every supervised output, and adds up.

    Args:
        terms: The terms, by the names under which they are logged.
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
