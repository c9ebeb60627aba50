"""A loss as a weighted sum of named terms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from sodlab.errors import SodlabError
from sodlab.losses.term import Term


class Loss(NamedTuple):
    """The value of a `WeightedSum`.

    Attributes:
        total: The float32 scalar to minimise.
        terms: Each term's scalar before its own weight, by name.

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
        output_weights: A factor per output, in the order `final`, `sides`. `None` weighs each by 1.

    Shape:
        - Input: (N, 1, H, W) logits, or a list of them, and masks of that shape in [0, 1], or
          a list with each output's own target. Optionally `valid`, of that shape too, which
          is 0 where the masks are unknown.
        - Output: a `Loss`.

    Example:
        >>> from sodlab.losses import BCE, IoU
        >>> loss = WeightedSum({"bce": BCE(), "iou": IoU(weight=2)})
        >>> loss(torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4))
        Loss(total=tensor(1.6931), terms={'bce': tensor(0.6931), 'iou': tensor(0.5000)})
    """

    output_weights: Sequence[float] | None = None

    def __init__(
        self, terms: Mapping[str, Term], output_weights: Sequence[float] | None = None
    ) -> None:
        super().__init__()
        if not any(term.weight for term in terms.values()):
            raise SodlabError("terms must hold at least one term with a weight above 0.")
        if output_weights is not None and not (any(output_weights) and min(output_weights) >= 0):
            raise SodlabError(
                "output_weights must be at least 0, and one of them above, but is "
                f"{list(output_weights)!s:.80}."
            )
        self.terms, self.output_weights = nn.ModuleDict(terms), output_weights

    def forward(
        self,
        outputs: Tensor | Sequence[Tensor],
        masks: Tensor | Sequence[Tensor],
        valid: Tensor | None = None,
    ) -> Loss:
        """Compare one or several (N, 1, H, W) logits with masks of that shape in [0, 1]."""
        known = () if valid is None else (valid,)
        if self.output_weights is None and isinstance(masks, Tensor):
            terms = {name: term(outputs, masks, *known) for name, term in self.terms.items()}
        else:
            groups = self._groups([outputs] if isinstance(outputs, Tensor) else outputs, masks)
            terms = {
                name: sum(
                    weight * term(group, target, *known) for (weight, target), group in groups
                )
                for name, term in self.terms.items()
            }
        weighted = [cast(Term, term).weight * terms[name] for name, term in self.terms.items()]
        return Loss(torch.stack(weighted).sum(), terms)

    def _groups(
        self, outputs: Sequence[Tensor], masks: Tensor | Sequence[Tensor]
    ) -> list[tuple[tuple[float, Tensor], list[Tensor]]]:
        """Group the outputs by weight and target, as a term shares its work on one target."""
        weights = self.output_weights or [1.0] * len(outputs)
        targets = [masks] * len(outputs) if isinstance(masks, Tensor) else masks
        if len(weights) != len(outputs):
            raise SodlabError(
                f"loss.output_weights has {len(weights)} numbers, but the network has "
                f"{len(outputs)} supervised outputs. Give one for each, or set it to null."
            )
        if len(targets) != len(outputs):
            raise SodlabError(f"Expected {len(outputs)} targets, but got {len(targets)}.")
        groups = defaultdict(list)
        for logits, weight, target in zip(outputs, weights, targets, strict=True):
            groups[weight, target].append(logits)
        return list(groups.items())
