"""Keeping names as text where Hydra and YAML would read `2024_05_01` as 20240501."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import CommonTokenStream, InputStream
from hydra.grammar.gen.OverrideLexer import OverrideLexer
from hydra.grammar.gen.OverrideParser import OverrideParser

# By name alone: to learn their types, the command would have to import every component.
TEXT_KEYS = frozenset(
    {
        *("study", "data_root", "output_root", "cache_root", "init_from", "name"),
        *("images", "masks", "boxes", "split", "source", "image_pattern", "mask_pattern"),
        *("mask_suffix", "weights", "judge", "folder", "file", "hub_file", "image_input"),
        *("mask_input", "project", "entity"),
    }
)
"""The settings, and the arguments of built-in components, that take a name or a path."""

_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d*")
_GROUPED_DIGITS = re.compile(r"[1-9]\d*(_\d+)+")
_THOUSANDS = re.compile(r"\d{1,3}(_\d{3})+")
_GUESSED_TOKENS = (OverrideLexer.INT, OverrideLexer.FLOAT, OverrideLexer.BOOL)
_GUESSED_TAGS = [f"tag:yaml.org,2002:{kind}" for kind in ("int", "float", "bool")]


def quote_names(override: str, *, is_group: bool) -> str:
    """Put quotes around what Hydra would misread in a well-formed override."""
    tokens = CommonTokenStream(OverrideLexer(InputStream(override)))
    key = override.partition("=")[0].lstrip("+~").split(".")
    for path, token in reversed(list(_guesses(OverrideParser(tokens).override(), key))):
        if (is_group and path == key) or _is_text(path, token.text):
            override = f"{override[: token.start]}'{token.text}'{override[token.stop + 1 :]}"
    return override


def tag_names(node: yaml.Node, path: Sequence[str]) -> None:
    """Mark as text what YAML would misread in a document that stands at `path` in the config."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if [*path[-1:]] == ["test_sets"]:
                _as_text(key)
            tag_names(value, [*path, str(key.value)])
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            tag_names(item, path)
    elif "defaults" in path[:2] or _is_text(path, node.value):
        _as_text(node)


def _is_text(path: Sequence[str], spelling: str) -> bool:
    if _WHOLE_NUMBER.fullmatch(spelling):
        return False  # it loses nothing, and becomes text where text is wanted
    if path and path[-1] in TEXT_KEYS:
        return True
    # The arguments of a user's class have any names, but nobody writes a number like a date.
    is_argument = len(path) > 1 and path[0] != "trainer" and path[-1] != "seed"
    is_date = _GROUPED_DIGITS.fullmatch(spelling) and not _THOUSANDS.fullmatch(spelling)
    return is_argument and bool(is_date)


def _as_text(node: yaml.Node) -> None:
    if node.tag in _GUESSED_TAGS:
        node.tag = yaml.resolver.BaseResolver.DEFAULT_SCALAR_TAG


def _guesses(tree: Any, path: list[str]) -> Iterator[tuple[list[str], Any]]:
    """Yield each token that Hydra takes for a number or a truth value, with its key."""
    if isinstance(tree, OverrideParser.PrimitiveContext):
        tokens = [leaf.symbol for leaf in tree.children if leaf.symbol.type != OverrideLexer.WS]
        if len(tokens) == 1 and tokens[0].type in _GUESSED_TOKENS:
            yield path, tokens[0]
    elif isinstance(tree, OverrideParser.DictKeyValuePairContext):
        yield from _guesses(tree.element(), [*path, tree.dictKey().getText()])
    elif not isinstance(tree, OverrideParser.FunctionContext) or tree.start.text != "range":
        for child in getattr(tree, "children", None) or ():
            yield from _guesses(child, path)
