"""Baselines that learn, but outside the training engine. `docs/fitted.md` describes them."""

from importlib import import_module

from sodlab.baselines.fitted.base import FittedBaseline
from sodlab.errors import SodlabError, suggest

# By name, because only MDF should wait for torch.
_CLASSES = {"drfi": "DRFI", "mdf": "MDF"}

FITTED_BASELINES = tuple(_CLASSES)


def method_named(name: str) -> type[FittedBaseline]:
    """Import the class of one of `FITTED_BASELINES`."""
    if name not in _CLASSES:
        raise SodlabError(f"sodlab has no method '{name:.40}' to fit. {suggest(name, _CLASSES)}")
    return getattr(import_module(f"{__name__}.{name}"), _CLASSES[name])
