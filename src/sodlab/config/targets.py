"""Which classes a `_target_` may name. A stored config is data from a stranger."""

import re
import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from sodlab.config.trust import (
    TRUST_VARIABLE,
    add_trust,
    find_in_own_folder,
    is_trusted,
    name_to_trust,
    trusted_names,
)
from sodlab.errors import SodlabError, some_of, suggest

_BUILT_IN_PACKAGES = (
    *(f"sodlab.{subject}" for subject in ("augment", "data", "losses", "models", "training")),
    "sodlab.inference",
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
    if not isinstance(target, str) or not _is_import_path(target):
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
    if package == "__main__":
        raise SodlabError(
            f"{target} is defined in a script or a notebook, from which no later command could "
            f"load the run or tell an edit. Move it into a file such as mine.py in the working "
            f"directory, and name it mine.{class_name}."
        )
    is_transform = target.startswith(("albumentations.", "kornia.augmentation."))
    if package not in trusted_names() and (is_transform or not is_trusted(target)):
        from sodlab.augment.steps import refuse_bare_transform  # late, as it loads torch

        refuse_bare_transform(package, class_name)  # trust would not make it a step
    if not is_trusted(target):
        raise _untrusted([target])

    found = _import_class(target)
    # A trusted module also holds whatever it has imported.
    if not isinstance(found, type) or not (
        target in trusted_names() or is_trusted(found.__module__.partition(".")[0])
    ):
        raise SodlabError(f"{target} is not a class that a trusted package defines.")
    return found


def trust_targets(targets: Iterable[str]) -> None:
    """Trust the classes that the user has named. What is built in needs none, and gives none."""
    add_trust(map(name_to_trust, _untrusted_among(targets)))


def refuse_several_untrusted(targets: Iterable[str]) -> None:
    """Ask for all the trust that a config lacks at once. `resolve_target` would ask one by one."""
    if len(set(map(name_to_trust, lacking := _untrusted_among(targets)))) > 1:
        raise _untrusted(lacking)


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


def _is_import_path(target: str) -> bool:
    return all(map(str.isidentifier, target.split(".")))


def _untrusted_among(targets: Iterable[str]) -> list[str]:
    return [
        target
        for target in sorted(targets)
        if _is_import_path(target)
        and target.partition(".")[0] not in ("sodlab", "__main__")
        and target.rpartition(".")[0] not in _BUILT_IN_PACKAGES
        and not (is_library_class(target) or is_trusted(target))
    ]


def _untrusted(targets: list[str]) -> SodlabError:
    names = ",".join(dict.fromkeys([*trusted_names(), *map(name_to_trust, targets)]))
    verb, them, their = ("are", "them", "their") if targets[1:] else ("is", "it", "its")
    return SodlabError(
        f"{some_of(targets)} {verb} not part of sodlab, and building {them} would run {their} "
        f"code. If you trust that code, set {TRUST_VARIABLE}={names} in the environment."
    )


def _import_class(target: str) -> object:
    module_name, _, class_name = target.rpartition(".")
    package = target.partition(".")[0]
    own = find_in_own_folder(package)
    if own and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that it shadows nothing that is installed
    try:
        return getattr(import_module(module_name), class_name)
    except (ImportError, AttributeError, ValueError) as error:
        found = find_spec(package)
        if own and own.origin and found and found.origin != own.origin:
            remedy = f"Another {package} is installed, and hides {own.origin}. Rename yours."
        elif found:
            remedy = "Check the name, and what its module imports."
        else:
            remedy = f"Install {package}, or work in the folder that holds it."
        raise SodlabError(f"{target} cannot be imported ({error}). {remedy}") from error


def _as_installed(target: str) -> str:
    """Spell `lightning.pytorch`, which Lightning's docs show, as the package that sodlab uses."""
    return re.sub(r"^lightning\.pytorch\.(?=callbacks\.|loggers\.)", "pytorch_lightning.", target)
