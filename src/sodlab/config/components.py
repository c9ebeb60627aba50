"""The one loader that turns a `_target_` and its arguments into an object."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Generic, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from sodlab.config.settings import Node, absolute, describe_faults, numeral_as_text
from sodlab.config.targets import resolve_target, stable_name
from sodlab.errors import SodlabError, lines_of, suggest

Built = TypeVar("Built")

_PLAIN_TYPES = {bool, int, float, str, Path, NoneType, ...}
_COMPOUNDS = (Union, UnionType, list, tuple, dict, Sequence, Mapping)
_RULES = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True)


@dataclass(frozen=True)
class Component(Generic[Built]):
    """A class that may be built, with checked arguments, among which may be further components.

    Attributes:
        key: Where it stands in the config.
        target: The class's import path.
        kind: The class.
        arguments: What the config passes to it.
        options: The keys of its node that are for sodlab, and not for the class.
    """

    key: str
    target: str
    kind: type[Built]
    arguments: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(
        cls,
        node: Node,
        key: str,
        roles: tuple[type, ...] = (object,),
        supplied: Collection[str] = (),
        options: Mapping[type, Mapping[str, Any]] | None = None,
    ) -> "Component[Any]":
        """Check a node and all below it, and build nothing.

        Args:
            node: `_target_` and arguments.
            key: Where it stands in the config.
            roles: The class must derive from one of these.
            supplied: The arguments that sodlab passes itself.
            options: By base class, the type of each key that is for sodlab.
        """
        try:
            if "_target_" not in node:
                raise SodlabError("it is not set. Name a class, or choose a config file for it.")
            kind = resolve_target(node["_target_"], roles)
            if not issubclass(kind, roles) or inspect.isabstract(kind):
                wanted = " or ".join(role.__name__ for role in roles)
                raise SodlabError(f"{node['_target_']} is not a usable {wanted}.")
        except SodlabError as error:
            raise SodlabError(f"{key}._target_: {error}") from None

        known = {name: p for name, p in _parameters(kind).items() if name not in supplied}
        given = {name: value for name, value in node.items() if name != "_target_"}
        chosen = {
            name: _validated(hint, given.pop(name), f"{key}.{name}")
            for base, hints in (options or {}).items()
            for name, hint in hints.items()
            if issubclass(kind, base) and name in given and name not in known
        }
        if unknown := [name for name in given if name not in known]:
            raise SodlabError(
                f"There is no setting '{key}.{unknown[0]}': {kind.__name__} takes no such "
                f"argument from the config. {suggest(str(unknown[0]), known)} "
                f"If an experiment sets it for another class, add '~{key}.{unknown[0]}'."
            )
        if missing := [n for n, p in known.items() if p.default is p.empty and n not in given]:
            raise SodlabError(f"{key}.{missing[0]} is not set, but {kind.__name__} needs it.")

        component = Component(key, node["_target_"], kind, {}, chosen)
        for name, value in given.items():
            # Where only plain data fits, a class is refused before anything of it is built.
            takes_objects = not _types_in(component._hint(name)) <= _PLAIN_TYPES
            parsed = _with_components(value, f"{key}.{name}") if takes_objects else value
            # An argument that holds components is checked once they are built.
            is_plain = parsed is value or parsed == value  # NaN equals nothing
            component.arguments[name] = component._validate(name, value) if is_plain else parsed
        return component

    def build(self, **supplied: Any) -> Built:
        """Build the object. Of `supplied`, it gets what its class takes."""
        arguments = {
            name: self._validate(name, _map_tree(value, Component.build))
            for name, value in self.arguments.items()
        }
        arguments |= {name: supplied[name] for name in supplied.keys() & _parameters(self.kind)}
        try:
            return self.kind(**arguments)
        except ValueError as error:
            prefix = "" if f"{self.key}." in str(error) else f"{self.key}: "
            raise SodlabError(*lines_of(error, prefix)) from error

    def with_arguments(self, role: type, **changes: Any) -> "Component[Built]":
        """Return a copy in which each component of a `role`, at any depth, gets these arguments."""
        arguments = {
            name: _map_tree(value, lambda inner: inner.with_arguments(role, **changes))
            for name, value in self.arguments.items()
        }
        if issubclass(self.kind, role):
            arguments |= {name: changes[name] for name in changes.keys() & _parameters(self.kind)}
        return replace(self, arguments=arguments)

    def as_node(self) -> Node:
        """Return the component as plain data, with absolute paths."""
        arguments = _map_tree(self.arguments, Component.as_node, str)
        return {"_target_": self.target, **arguments, **self.options}

    def identity(self, fingerprint: Callable[[Path], str]) -> Node:
        """Return what decides its behaviour. Arguments at their default are left out.

        Where a fix has changed what some arguments do, the class says so in a static method
        `identity_revision(arguments)`. A number above 0 sets those runs apart from earlier ones.
        """
        parameters = _parameters(self.kind)
        chosen = {
            name: value
            for name, value in self.arguments.items()
            if _map_tree(value, repr) != _map_tree(parameters[name].default, repr)
        }
        described = _map_tree(chosen, lambda inner: inner.identity(fingerprint), fingerprint)
        revision_of = getattr(self.kind, "identity_revision", None)
        if revision_of and (revision := revision_of(self.arguments)):
            described["_revision_"] = revision
        return {"_class_": stable_name(self.target), **described, **self.options}

    def _hint(self, name: str) -> Any:
        try:
            return get_type_hints(self.kind.__init__).get(name, Any)
        except NameError:  # some hint names a class that is imported for type checkers only
            hint = _parameters(self.kind)[name].annotation
            return hint if _types_in(hint) <= _PLAIN_TYPES else Any

    def _validate(self, name: str, value: Any) -> Any:
        hint = self._hint(name)
        if Path in (types := _types_in(hint)) and not types & {int, float}:
            value = numeral_as_text(value)
        typed = _validated(hint, value, f"{self.key}.{name}")
        return absolute(typed) if isinstance(typed, Path) else typed


def _validated(hint: Any, value: Any, key: str) -> Any:
    try:
        return TypeAdapter(hint, config=_RULES).validate_python(value)
    except ValidationError as error:
        raise SodlabError(*describe_faults(error, key)) from None


def _parameters(kind: type) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(kind).parameters.items()
    return {n: p for n, p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def _types_in(hint: Any) -> set[Any]:
    """Return the innermost types of a hint: `int` and `Path` for `list[int] | Path`."""
    if get_origin(hint) is Literal:
        return set(map(type, get_args(hint)))
    inner = get_args(hint) if get_origin(hint) in _COMPOUNDS else ()
    return set().union(*map(_types_in, inner)) if inner else {hint}


def _with_components(value: Any, key: str) -> Any:
    if isinstance(value, dict) and "_target_" in value:
        return Component.parse(value, key)
    if isinstance(value, dict):
        return {name: _with_components(inner, f"{key}.{name}") for name, inner in value.items()}
    if isinstance(value, list):
        return [_with_components(inner, f"{key}.{index}") for index, inner in enumerate(value)]
    return value


def _map_tree(
    value: Any, of_component: Callable[[Any], Any], of_path: Callable[[Path], Any] = Path
) -> Any:
    """Copy a tree of arguments, replacing its components and paths. Tuples become lists."""
    if isinstance(value, Component):
        return of_component(value)
    if isinstance(value, Path):
        return of_path(value)
    if isinstance(value, dict):
        return {name: _map_tree(inner, of_component, of_path) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_map_tree(inner, of_component, of_path) for inner in value]
    return value
