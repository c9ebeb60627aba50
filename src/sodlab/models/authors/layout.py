"""What a paper's checkpoint is known by, and loading its tensors under our names."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from sodlab.errors import SodlabError, some_of

Weights = Mapping[str, Tensor]

Parts = dict[str, str]
"""The authors' names of the parts, each with ours. A part is a tensor, a layer or several."""


@dataclass(frozen=True)
class Layout:
    """The names and shapes in one kind of released checkpoint.

    Attributes:
        overrides: Compose its network, with the authors' input handling and test procedure.
        marks: Tensors that together tell it from every other layout, with their shapes.
        load: Replaces every weight of that network, or raises a `SodlabError`.
        overrides_for: Further overrides for a file, which may be one that is known by its digest.
        lacks: Tensors that a file must not have, as they mark a larger network with the same marks.
    """

    overrides: Sequence[str]
    marks: Mapping[str, tuple[int, ...]]
    load: Callable[[Any, Weights], None]
    overrides_for: Callable[[Path], Sequence[str]] = lambda _: ()
    lacks: Sequence[str] = ()

    def recognises(self, weights: Weights) -> bool:
        """Say whether the weights have all its marks."""
        marks = self.marks.items()
        if any(name in weights for name in self.lacks):
            return False
        return all(name in weights and weights[name].shape == shape for name, shape in marks)


def load_parts(network: nn.Module, weights: Weights, parts: Parts, ignored: str = "") -> None:
    """Load each of the authors' parts into ours, and refuse weights that lack one or have more.

    Args:
        network: Whatever of it lies in no part keeps its value.
        weights: Of any floating-point type.
        parts: Those that the network does not have are skipped.
        ignored: A regular expression for the authors' names of tensors that are never used.
    """
    # Older versions of torch did not count batches.
    is_ignored = re.compile(rf".*\.num_batches_tracked|{ignored}").fullmatch
    state = network.state_dict()
    our_names = {
        their_name: name
        for theirs, ours in parts.items()
        for name in state
        if f"{name}.".startswith(f"{ours}.")
        and not is_ignored(their_name := theirs + name.removeprefix(ours))
    }
    unfit = [
        theirs
        for theirs, ours in our_names.items()
        if theirs not in weights or weights[theirs].shape != state[ours].shape
    ]
    unfit += [name for name in weights if name not in our_names and not is_ignored(name)]
    if unfit:
        raise SodlabError(
            f"these tensors are missing, extra or of another shape: {some_of(unfit, limit=3)}. "
            "Choose the recipe that it was trained with."
        )
    network.load_state_dict(state | {ours: weights[theirs] for theirs, ours in our_names.items()})
