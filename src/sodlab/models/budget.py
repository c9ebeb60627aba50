"""A bound on the parameters that building a network may create."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from sodlab.errors import SodlabError


@contextmanager
def parameter_budget(most: float, refusal: str) -> Iterator[None]:
    """Raise `refusal` as a `SodlabError` once the block has created over `most` parameter values.

    It is raised as the layer registers its parameter, before initialisation fills the memory.
    """
    created = 0

    def count(layer: nn.Module, name: str, parameter: nn.Parameter | None) -> None:
        nonlocal created
        if parameter is not None and not nn.parameter.is_lazy(parameter):
            created += parameter.numel()
        if created > most:
            raise SodlabError(refusal)

    with register_module_parameter_registration_hook(count):
        yield
