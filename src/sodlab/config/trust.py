"""The one list of what the user trusts a config to name, and the folder of their own modules."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

TRUST_VARIABLE = "SODLAB_TRUST"

_added: set[str] = set()


def trusted_names() -> list[str]:
    """Return the trusted top-level packages, and the import paths of single trusted classes."""
    listed = os.environ.get(TRUST_VARIABLE, "").replace(",", " ").split()
    return [*listed, *sorted(_added.difference(listed))]


def is_trusted(target: str) -> bool:
    """Say whether the user lets a config name a class, by its package or by itself."""
    return not {target, target.partition(".")[0]}.isdisjoint(trusted_names())


def name_to_trust(target: str) -> str:
    """Return a class's package, or the class alone if it is a library's, which holds much else."""
    package = target.partition(".")[0]
    return target if package in sys.stdlib_module_names or came_from_an_index(package) else package


def add_trust(names: Iterable[str]) -> None:
    """Trust packages or classes in this process, and in the workers that it starts."""
    _added.update(names)


@contextmanager
def trust_scope() -> Iterator[None]:
    """Take back the trust and the import path that the block adds."""
    added, path = set(_added), list(sys.path)
    try:
        yield
    finally:
        _added.intersection_update(added)
        sys.path[:] = path


def own_folder() -> Path | None:
    """Return the working directory, unless it is a stored run or model, and so a stranger's."""
    from sodlab.runs.published import PublishedFolder  # late, or `sodlab --help` would wait

    folder = Path.cwd()
    has_run = (folder / "run.json").exists() or (folder / "checkpoints").is_dir()
    is_stored = (has_run and (folder / "config.yaml").exists()) or PublishedFolder.at(folder)
    return None if is_stored else folder


def find_in_own_folder(package: str) -> ModuleSpec | None:
    """Look for a top-level module or package in the working directory, and import nothing."""
    return PathFinder.find_spec(package, [str(folder)]) if (folder := own_folder()) else None


@cache
def came_from_an_index(package: str) -> bool:
    """Installers note the address of all that they get from a folder, a file or a repository."""
    installed = [distribution(name) for name in _distributions().get(package, ())]
    return bool(installed) and all(
        not found.read_text("direct_url.json") or "conda" in (found.read_text("INSTALLER") or "")
        for found in installed
    )


_distributions = cache(packages_distributions)
