"""Reading what the user docs of a checkout show: programs, commands, flags, keys and names.

`python -m tests.promises.manual CHECKOUT FILE.yaml` stores it, for the docs of a release.
"""

import importlib
import itertools
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import yaml
from markdown_it import MarkdownIt

EXAMPLE = Path("examples/extension")
_FOR_DEVELOPERS = "architecture.md"
# The starts of what only looks like a flag, a key or an override of sodlab.
LOOKALIKES = (
    "--rounds",  # a benchmark's
    '"+dataset.root',  # an argument of the reader's own class
    *("backbone.channels", "backbone.strides"),  # attributes
    *("code.", "data=", "holdout=", "results_version="),  # labels that `compare` gives
)

_CONFIG_FILE = re.compile(r"\b(?:conf|experiments)/[\w/]+\.yaml")
_MODULE = re.compile(r"# (\w+\.py)\n")
# `normalize=False` is Python.
_OVERRIDE = re.compile(r"""['"]?(~[a-z_]+\.[\w.]+|\+*[a-z][\w./-]*=(?!True|False).+)""")
_KEY = re.compile(r"[a-z_]+([./][a-z_0-9]+)*")
_FILE_TYPES = (".py", ".onnx", ".yaml", ".json", ".csv", ".pt", ".safetensors")
_NAME = re.compile(r"sodlab(\.\w+)+")
_API = re.compile(r"<!-- generate: api ([\w.]+) -->")
# By the head of a table's first column: what stands before the keys that it lists.
_KEY_COLUMNS = {"Key": "", "Override": "", "Setting": "dataset.", "Argument": "augment.steps.0."}
_GROUPS = (
    *("experiment", "model", "backbone", "loss", "augment", "inpainter", "dataset", "test_sets"),
    *("optimizer", "scheduler", "logger", "hydra/launcher"),
)
_CHOICE = re.compile(rf"({'|'.join(_GROUPS)})=\[?[a-z_0-9]+]?")
_DOTTED_KEY = re.compile(rf"({'|'.join([*_GROUPS, 'module', 'trainer'])})(\.[a-z_0-9]+)+")


class Manual(NamedTuple):
    """What the docs show.

    Attributes:
        pages: By page, and then by one of the kinds below, a list of texts.
        files: By path, the files of a user who has the example and has saved the docs' YAML.

    Kinds:
        program: A block of Python.
        command: A whole command, from a block of shell.
        fragment: A command in a sentence, which may lack arguments or have placeholders.
        flag: A flag by itself, as `COMMAND|COMMAND: --flag`, with the commands that it may be of.
            Where the page names none, it may be of any.
        overrides: Overrides of `sodlab train`, also those that choose a block of YAML.
        option: An option of a config group, as `GROUP=OPTION`.
        key: A config key.
        name: An import path.
    """

    pages: dict[str, dict[str, list[str]]]
    files: dict[str, str]

    def entries(self):
        """Return each (kind, text) once, with the first page that shows it."""
        found = {}
        for page, kinds in self.pages.items():
            for kind, texts in kinds.items():
                for text in texts:
                    found.setdefault((kind, text), page)
        return found


def read_manual(checkout):
    example = checkout / EXAMPLE
    patterns = ("conf/**/*.yaml", "experiments/*.yaml", "src/**/*.py")
    files = {
        file.relative_to(example).as_posix(): file.read_text(encoding="utf-8")
        for pattern in patterns
        for file in sorted(example.glob(pattern))
    }
    pages = {}
    for page in (
        checkout / "README.md",
        *sorted(checkout.glob("docs/**/*.md")),
        example / "README.md",
    ):
        if page.name != _FOR_DEVELOPERS:
            kinds = pages[page.relative_to(checkout).as_posix()] = {}
            for kind, text in dict.fromkeys(_read_page(page, files)):
                kinds.setdefault(kind, []).append(text)
    return Manual(pages, files)


def load_manual(file):
    return Manual(**yaml.safe_load(file.read_text(encoding="utf-8")))


def _read_page(page, files):
    """Return a page's (kind, text) pairs, and add its YAML and its named modules to `files`."""
    tokens = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    shown, flags, heading, paragraph, head, row = [], [], [], "", None, None
    for previous, token in itertools.pairwise([None, *tokens]):
        if token.type == "fence" and token.info == "python":
            shown.append(("program", token.content))
            if module := _MODULE.match(token.content):
                files[module[1]] = token.content
        elif token.type == "fence" and token.info == "yaml":
            path = _path_of(token.content, paragraph) or f"experiments/in_{page.stem}.yaml"
            files[path] = token.content
            shown.append(("overrides", _choice_of(path)))
        elif token.type == "fence":
            shown += [("command", command) for command in _commands(token.content)]
        elif token.type == "html_block" and (api := _API.match(token.content)):
            shown += [("name", f"{api[1]}.{name}") for name in _exported(api[1])]
        elif token.type == "table_open":
            head = None
        elif token.type == "tr_open":
            row = []
        elif token.type == "tr_close":
            shown += _read_row(head, row) if head else []
            head, row = head or row, None
        elif token.type == "inline":
            paragraph = token.content
            if previous.type == "heading_open":
                heading = _spans(token)
            if row is not None:
                row.append(token)
            for span in _spans(token):
                if span.startswith("--"):
                    is_listed = row == [token] and head[0].content == "Option"
                    flags.append(
                        (span, _spans(row[0]) if row else [], heading if is_listed else None)
                    )
                else:
                    shown += _read_span(span)

    on_page = [text for kind, text in shown if kind in ("command", "fragment")]
    for flag, in_row, above in flags:
        commands = _command_names(in_row)
        if above is not None:
            commands = _command_names(above) or _command_names(on_page)
        shown.append(("flag", f"{'|'.join(commands)}: {flag}"))
    return shown


def _exported(package):
    """The site shows these from their docstrings."""
    return importlib.import_module(package).__all__


def _spans(token):
    spans = (child.content for child in token.children if child.type == "code_inline")
    return [span for span in spans if not span.startswith(LOOKALIKES)]


def _read_span(span):
    if span.startswith("sodlab "):
        yield "fragment", span
    elif name := _NAME.match(span):
        yield "name", name[0]
    elif _DOTTED_KEY.fullmatch(span) and not span.endswith(_FILE_TYPES):
        yield "key", span
    elif _CHOICE.fullmatch(span):
        yield "option", span
    elif all(_OVERRIDE.fullmatch(word) for word in span.split()):
        yield "overrides", span


def _read_row(head, row):
    title, first = head[0].content.strip("`"), _spans(row[0])
    if title in _KEY_COLUMNS:
        yield from (("key", _KEY_COLUMNS[title] + key) for key in first if _KEY.fullmatch(key))
    elif title in _GROUPS:
        yield from (("option", f"{title}={option}") for option in first)
    elif title == "Group" and len(first) == 1:
        options = (span for cell in row[1:] for span in _spans(cell))
        yield from (("option", f"{first[0]}={word}") for word in options if word.isidentifier())


def _commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if line.removeprefix("$ ").startswith("sodlab "):
            line = re.sub(r"\$\(.*\)", "FOLDER", line.removeprefix("$ "))
            yield shlex.join(shlex.split(line, comments=True))


def _command_names(commands):
    names = (re.match(r"sodlab ((?:data )?[a-z][a-z-]*)", command) for command in commands)
    return sorted({name[1] for name in names if name})


def _path_of(block, paragraph):
    """A block of YAML is named in its first line, or in the paragraph before it."""
    named = _CONFIG_FILE.search(block.partition("\n")[0]) or _CONFIG_FILE.search(paragraph)
    return named and named[0]


def _choice_of(path):
    folder, option = Path(path).parent.as_posix(), Path(path).stem
    group = "experiment" if folder == "experiments" else folder.removeprefix("conf/")
    return f"{group}=[{option}]" if group in ("test_sets", "callbacks") else f"{group}={option}"


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


if __name__ == "__main__":
    checkout, target = map(Path, sys.argv[1:])
    stored = yaml.dump(
        read_manual(checkout)._asdict(), None, _Dumper, allow_unicode=True, width=1000
    )
    header = "# Written by tests/promises/manual.py from a release's docs. Never edit it.\n"
    target.write_text(header + stored, encoding="utf-8")
