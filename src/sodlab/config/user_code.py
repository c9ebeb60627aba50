"""Digests of the user's own code behind the classes that a config names.

A class's code is the module that defines it, and what that imports from anywhere but a library.
Comments, docstrings and layout are no part of it, nor is what a package merely re-exports.
"""

import ast
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from importlib import invalidate_caches
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from sodlab.config.settings import observes_only
from sodlab.config.targets import resolve_target, targets_in
from sodlab.config.trust import came_from_an_index, find_in_own_folder, is_trusted, trusted_names
from sodlab.console import log
from sodlab.data.io.fingerprints import file_fingerprint, fingerprint_of
from sodlab.errors import SodlabError

_LEFT_OUT = ("logger", "test_sets", "callbacks")
_EVERYTHING = "*"

_imported_after: dict[str, float] = {}
"""By module, the last time at which it was seen not to be imported."""


class _Import(NamedTuple):
    """A module's `name`, or the module itself, which an import statement calls `alias`."""

    module: str
    name: str | None
    alias: str


def user_code(config: dict[str, Any]) -> dict[str, str]:
    """Return a digest for each class of the user's own that takes part in training, by target."""
    digests = {}
    for target in trained_targets(config):
        if _is_users(target.partition(".")[0]):
            kind = resolve_target(target)
            code = _code_behind(kind.__module__, kind.__name__)
            digests[target] = fingerprint_of([kind.__qualname__, code])
    return digests


def trained_targets(config: dict[str, Any]) -> list[str]:
    """Return the classes of a config that take part in training."""
    callbacks = [node for node in config.get("callbacks", {}).values() if not observes_only(node)]
    others = [node for key, node in config.items() if key not in _LEFT_OUT]
    return sorted(targets_in([*others, *callbacks]))


def digest_from_source(target: str) -> str | None:
    """Return a class's `user_code` without importing it. `None` if its source cannot be found."""
    module, _, name = target.rpartition(".")
    with suppress(SodlabError, OSError, ValueError, SyntaxError, RecursionError):
        if all(map(str.isidentifier, target.split("."))) and (found := _definition(module, name)):
            return fingerprint_of([found[1], _code_behind(*found)])
    return None


def forget_edited_modules(config: object) -> None:
    """Have the user's modules behind a config imported anew, if their files may have changed.

    A digest is that of the files, and a notebook would go on running what it has imported earlier.
    """
    invalidate_caches()
    now, files = time.time(), {}
    for target in filter(is_trusted, targets_in(config)):
        module, _, name = target.rpartition(".")
        for reached in [module, *_code_behind(module, name)]:
            if _is_users(reached.partition(".")[0]) and (file := _locate(reached)[0]):
                files[reached] = file
    started = psutil.Process().create_time()
    edited = [
        file
        for module, file in files.items()
        if module in sys.modules and file.stat().st_ctime > _imported_after.get(module, started)
    ]
    if edited:
        log(f"{edited[0]} may have changed since it was imported, so it is imported again.")
        below = tuple(f"{module}." for module in files)
        for module in [name for name in list(sys.modules) if f"{name}.".startswith(below)]:
            del sys.modules[module]
            parent, _, name = module.rpartition(".")
            with suppress(KeyError, AttributeError):  # or `from parent import name` would find it
                delattr(sys.modules[parent], name)
    _imported_after.update({module: now for module in files if module not in sys.modules})


def _definition(module: str, name: str) -> tuple[str, str] | None:
    """Follow a module's imports to the user's module that defines a class, and its name there."""
    file, folders = _locate(module)
    if not (_is_users(module.partition(".")[0]) and file and file.suffix == ".py"):
        return None
    package = module if folders else module.rpartition(".")[0]
    for statement in reversed(ast.parse(file.read_bytes()).body):
        if isinstance(statement, ast.ClassDef) and statement.name == name:
            return module, name
        for imported in _imports([statement], package):
            if imported.name and imported.alias == name:
                return _definition(imported.module, imported.name)
            if imported.name == _EVERYTHING and (found := _definition(imported.module, name)):
                return found
        if any(getattr(bound, "id", None) == name for bound in getattr(statement, "targets", ())):
            return None  # only running it would tell what the name stands for
    return None


def _code_behind(module: str, name: str) -> dict[str, object]:
    """Return, by module, the code that one name of a module can reach."""
    wanted: dict[str, set[str]] = defaultdict(set)
    code: dict[str, object] = {}
    pending = [(module, {name})]
    while pending:
        module, names = pending.pop()
        if names <= wanted[module] or not _is_users(module.partition(".")[0]):
            continue
        wanted[module] |= names
        file, folders = _locate(module)
        if folders:
            pending += [(f"{module}.{inner}", names) for inner in names - {_EVERYTHING}]
        if file and file.suffix == ".py":
            code[module], reached = _read(file, module, wanted[module], is_package=bool(folders))
            pending += reached
        elif file:
            code[module] = file_fingerprint(file)
    return {module: content for module, content in code.items() if content}


def _read(
    file: Path, module: str, wanted: set[str], *, is_package: bool
) -> tuple[object, list[tuple[str, set[str]]]]:
    """Return a module's code as plain data, and the modules that it uses, with the names used."""
    try:
        body = ast.parse(file.read_bytes()).body
    except (SyntaxError, ValueError) as error:
        raise SodlabError(f"{file} is not valid Python ({error}).") from None
    package = module if is_package else module.rpartition(".")[0]
    re_exported: list[_Import] = []
    if is_package:
        body, re_exported = _without_re_exports(body, package, wanted)
    nodes = [node for statement in body for node in ast.walk(statement)]
    # Types are not known here, so any attribute may be one of an imported module.
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    reached = []
    for imported in [*_imports(nodes, package), *re_exported]:
        names = attributes | (wanted - {_EVERYTHING} if imported in re_exported else set())
        if imported.name is None:
            reached.append((imported.module, names | {_EVERYTHING}))
        else:
            reached.append((imported.module, {imported.name}))
            reached.append((f"{imported.module}.{imported.name}", names | {_EVERYTHING}))
    return [*_plain(body), *(list(imported) for imported in sorted(re_exported, key=str))], reached


def _without_re_exports(
    body: list[ast.stmt], package: str, wanted: set[str]
) -> tuple[list[ast.stmt], list[_Import]]:
    """Return what an `__init__.py` does itself, and those of its imports that are used."""
    imports = list(_imports(body, package))
    own = [
        statement
        for statement in body
        if not isinstance(statement, ast.Import | ast.ImportFrom) and not _is_dunder(statement)
    ]
    used = {node.id for part in own for node in ast.walk(part) if isinstance(node, ast.Name)}
    return own, [
        imported
        for imported in imports
        if imported.alias in wanted | used or imported.name == _EVERYTHING
    ]


def _is_dunder(statement: ast.stmt) -> bool:
    """Say whether a statement only sets `__all__`, `__version__` or the like."""
    targets = getattr(statement, "targets", [getattr(statement, "target", None)])
    return all(isinstance(name, ast.Name) and name.id.startswith("__") for name in targets)


def _imports(nodes: Iterable[ast.AST], package: str) -> Iterator[_Import]:
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield _Import(alias.name, None, alias.asname or top)
                if not alias.asname:
                    yield _Import(top, None, top)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else None
            module = ".".join(filter(None, [above, node.module]))
            for alias in node.names:
                yield _Import(module, alias.name, alias.asname or alias.name)


def _plain(node: Any) -> Any:
    """Return a syntax tree as data that is the same in every version of Python."""
    if isinstance(node, list):
        return [_plain(inner) for inner in node if not _does_nothing(inner)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.AST):
        fields = {name: _plain(inner) for name, inner in ast.iter_fields(node)}
        return [
            type(node).__name__,
            {name: inner for name, inner in fields.items() if inner not in (None, [])},
        ]
    return node


def _does_nothing(node: object) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Pass)


def _locate(module: str) -> tuple[Path | None, Collection[Path]]:
    """Return a module's file, and its folders if it is a package. Nothing is imported."""
    parent, _, name = module.rpartition(".")
    if not parent:
        if name in ("", "__main__") or not (spec := find_spec(name) or find_in_own_folder(name)):
            return None, ()
        file = Path(spec.origin) if spec.origin and spec.has_location else None
        return file, [Path(folder) for folder in spec.submodule_search_locations or ()]
    places = [folder / name for folder in _locate(parent)[1]]
    folders = [place for place in places if place.is_dir()]
    for stem in (*(folder / "__init__" for folder in folders), *places):
        for suffix in all_suffixes():
            if (file := Path(f"{stem}{suffix}")).is_file():
                return file, folders * (stem.name == "__init__")
    return None, folders


def _is_users(package: str) -> bool:
    """Tell a top-level package of the user's from a library."""
    if package == "sodlab" or package in sys.stdlib_module_names:
        return False
    file, folders = _locate(package)
    places = [*folders, *filter(None, [file])]
    if any({"site-packages", "dist-packages"}.isdisjoint(place.parts) for place in places):
        return True
    return package in trusted_names() and not came_from_an_index(package)
