"""The reference of commands, keys, options and classes, as Markdown that is made from the code."""

import importlib
import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import typer.main
import yaml

from sodlab.cli.app import app
from sodlab.config.files import BUNDLED
from sodlab.config.settings import Settings
from sodlab.config.trainer import TrainerSettings
from sodlab.nested import leaves

_CONF = BUNDLED / "conf"
_VARIES = "${"  # as a default that is an interpolation does
_PYTHON_TYPE = re.compile(r"\s+<list\[\w+\]>$")


def commands(_page: str) -> str:
    """Return a section for each command, from its `--help`."""
    return "\n\n".join(_command_sections(typer.main.get_command(app), "sodlab"))


def _command_sections(command: Any, name: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, subcommand in command.commands.items():
            yield from _command_sections(subcommand, f"{name} {word}")
        return
    context = typer.Context(command, info_name=name)
    yield f"## `{name}`"
    yield _fence("text", " ".join([name, *command.collect_usage_pieces(context)]))
    yield from map(_paragraph, inspect.cleandoc(command.help).split("\n\n"))
    records = (parameter.get_help_record(context) for parameter in command.params)
    rows = [
        (f"`{_PYTHON_TYPE.sub('', usage)}`", _escaped(words))
        for usage, words in filter(None, records)
        if words.removesuffix("[required]")
    ]
    if rows:
        yield _table(("Argument", "Meaning"), rows)


def _paragraph(text: str) -> str:
    """Keep the lines of a paragraph that `--help` does not wrap either."""
    if not text.startswith("\b\n"):
        return _escaped(text)
    _, title, lines = text.split("\n", 2)
    if title.startswith("Example"):
        return _fence("sh", textwrap.dedent(lines))
    return f"{_escaped(title)}\n\n{_fence('text', textwrap.dedent(lines))}"


def options(_page: str) -> str:
    """Return a section for each config group, with the file of each of its options."""
    folders = {group: _CONF / group for group in [*_group_defaults(), "hydra/launcher"]}
    folders["experiment"] = BUNDLED / "experiments"
    parts = []
    for group, folder in folders.items():
        parts.append(f"## `{group}`")
        for file in sorted(folder.glob("*.yaml")):
            is_list = _group_defaults().get(group) == []
            parts.append(f"### `{group}={f'[{file.stem}]' if is_list else file.stem}`")
            parts.append(_fence("yaml", file.read_text(encoding="utf-8")))
    return "\n\n".join(parts)


def trainer_arguments(_page: str) -> str:
    """Return the table of the Trainer's arguments that need a `+`."""
    rows = [
        (f"`+trainer.{name}`", _code(field.default))
        for name, field in TrainerSettings.model_fields.items()
        if f"trainer.{name}" not in _key_defaults()
    ]
    return _table(("Key", "Default"), rows)


def api(page: str, package: str) -> str:
    """Return a package's `__all__` for autodoc, with only the methods that the page names."""
    directives = []
    module = importlib.import_module(package)
    named = re.findall(rf"`{re.escape(package)}\.([A-Z]\w+)[`.]", page)
    for name in dict.fromkeys([*module.__all__, *named]):
        member = getattr(module, name)
        if inspect.isclass(member):
            methods = re.findall(rf"`{re.escape(package)}\.{name}\.(\w+)`", page)
            directives.append(f".. autoclass:: {package}.{name}")
            directives += [f"   :members: {', '.join(methods)}"] if methods else []
        elif inspect.isfunction(member):
            directives.append(f".. autofunction:: {package}.{name}")
    return _fence("{eval-rst}", "\n".join(directives))


def keys(table: str) -> str:
    """Return a table of what the keys mean, with a column of their defaults."""
    return _with_defaults(table, _key_defaults())


def groups(table: str) -> str:
    """Return a table of what the config groups offer, with a column of their defaults."""
    return _with_defaults(table, _group_defaults() | {"hydra/launcher": "basic"})


def _with_defaults(table: str, defaults: dict[str, Any]) -> str:
    head, _, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    names = [re.findall(r"`([\w./]+)`", row[0]) for row in rows]
    listed = {name for row in names for name in row}
    # Such as `model.base_size`, which only some options have.
    of_options = {name for name in listed if name.startswith(("model.", "module.", "backbone."))}
    defaults = dict.fromkeys(of_options, _VARIES) | defaults
    if unmatched := defaults.keys() ^ listed:
        raise ValueError(f"Only one of conf/ and configuration.md has {sorted(unmatched)}.")
    shown = (", ".join(_code(defaults[name]) for name in row) for row in names)
    return _table(
        (head[0], "Default", head[1]),
        [(first, default, last) for (first, last), default in zip(rows, shown, strict=True)],
    )


def _group_defaults() -> dict[str, Any]:
    listed = _read("train.yaml")["defaults"]
    return {
        group: choice for entry in listed if entry != "_self_" for group, choice in entry.items()
    }


def _key_defaults() -> dict[str, Any]:
    config = _read("train.yaml") | {"trainer": _read("trainer/default.yaml")}
    config = {key: config[key] for key in Settings.model_fields if config.get(key, {}) != {}}
    return dict(leaves(config))


def _read(name: str) -> dict[str, Any]:
    return yaml.safe_load((_CONF / name).read_text(encoding="utf-8"))


def _code(value: object) -> str:
    if isinstance(value, str) and _VARIES in value:
        return "as described"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _escaped(text: str) -> str:
    """Keep plain text from being read as Markdown, but for its spans of code."""
    return re.sub(r"(`[^`]*`)|([<*\[])", lambda match: match[1] or f"\\{match[2]}", text)


def _fence(language: str, text: str) -> str:
    return f"```{language}\n{text.rstrip()}\n```"


def _table(head: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [head, ("---",) * len(head), *rows]
    cells = (
        [re.sub(r"(?<!\\)\|", r"\\|", " ".join(cell.split())) for cell in line] for line in lines
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
