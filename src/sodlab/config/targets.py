"""Which classes a `_target_` may name. A stored config is data from a stranger."""

import os
import re
from importlib import import_module

from sodlab.errors import SodlabError, suggest

_TRUST_VARIABLE = "SODLAB_TRUST"
_BUILT_IN_PACKAGES = (
    *(f"sodlab.{subject}" for subject in ("augment", "data", "losses", "models", "training")),
    "torch.optim",
)
# A library's classes are built in only in the role of this base class. Anywhere else, loading a
# stranger's model could build a logger.
_LIBRARY_ROLES = {
    "pytorch_lightning.callbacks": "Callback",
    "pytorch_lightning.loggers": "Logger",
    "torch.optim.lr_scheduler": "LRScheduler",
    "timm.optim": "Optimizer",
}


def resolve_target(target: object, roles: tuple[type, ...] = ()) -> type:
    """Import a class that is built in or comes from a trusted package. Nothing else is imported.

    Args:
        target: Its import path.
        roles: The base classes that its place in the config calls for.
    """
    if not isinstance(target, str) or not all(map(str.isidentifier, target.split("."))):
        raise SodlabError(f"{target!r} is not a class's import path.")
    module_name, _, class_name = _as_installed(target).rpartition(".")
    package = target.partition(".")[0]

    if any(role.__name__ == _LIBRARY_ROLES.get(module_name) for role in roles):
        members = vars(import_module(module_name)).items()
        classes = {n: c for n, c in members if isinstance(c, type) and issubclass(c, roles)}
        if class_name not in classes:
            raise SodlabError(f"There is no class {target}. {suggest(class_name, classes)}")
        return classes[class_name]
    if module_name in _BUILT_IN_PACKAGES:
        module = import_module(module_name)
        classes = {n: c for n in module.__all__ if isinstance(c := getattr(module, n), type)}
        if class_name not in classes:
            raise SodlabError(f"There is no class {target}. {suggest(class_name, classes)}")
        return classes[class_name]
    if package == "sodlab":
        raise SodlabError(f"{target} is not a public class of {', '.join(_BUILT_IN_PACKAGES)}.")
    if package not in trusted_packages():
        from sodlab.augment.steps import refuse_bare_transform  # late, as it loads torch

        refuse_bare_transform(package, class_name)  # trust would not make it a step
        raise SodlabError(
            f"{target} is not part of sodlab, and building it would run its code. "
            f"If you trust that package, set {_TRUST_VARIABLE}={package} in the environment."
        )

    try:
        found = getattr(import_module(module_name), class_name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SodlabError(f"{target} cannot be imported ({error}). Is it installed?") from error
    # A trusted module also holds whatever it has imported.
    if not isinstance(found, type) or found.__module__.partition(".")[0] not in trusted_packages():
        raise SodlabError(f"{target} is not a class that a trusted package defines.")
    return found


def stable_name(target: str) -> str:
    """Return what a run's identity calls a class: built-in ones go without their import path."""
    module_name, _, class_name = target.rpartition(".")
    return class_name if module_name in _BUILT_IN_PACKAGES else _as_installed(target)


def is_library_class(target: str) -> bool:
    """Say whether a target is one of Lightning's, torch's or timm's that are built in by role."""
    return _as_installed(target).rpartition(".")[0] in _LIBRARY_ROLES


def targets_in(config: object) -> set[str]:
    """Return every `_target_` of a config, at any depth."""
    if isinstance(config, dict):
        own = {str(config["_target_"])} if "_target_" in config else set()
        return own | targets_in(list(config.values()))
    return set().union(*map(targets_in, config)) if isinstance(config, list) else set()


def trusted_packages() -> list[str]:
    """Return the top-level packages whose classes the user lets a config name."""
    return os.environ.get(_TRUST_VARIABLE, "").replace(",", " ").split()


def _as_installed(target: str) -> str:
    """Spell `lightning.pytorch`, which Lightning's docs show, as the package that sodlab uses."""
    return re.sub(r"^lightning\.pytorch\.(?=callbacks\.|loggers\.)", "pytorch_lightning.", target)
