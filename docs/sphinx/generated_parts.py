"""A Sphinx extension that fills in what a page asks for in a comment, which a git host hides.

| Comment | Becomes |
|---|---|
| `<!-- generate: NAME ARGUMENT -->` | What that function of `reference.py` returns |
| `<!-- complete: NAME -->` | The table below it, as that function completes it |
| `<!-- contents -->` | The table below it, and a sidebar with a group for each of its rows |
"""

import re
import shutil

import reference
from pygments.lexers.data import YamlLexer
from sphinx.application import Sphinx

_TABLE = r"\n\n((?:\|.*\n)+)"


def fill_in(app: Sphinx, _name: str, source: list[str]) -> None:
    """Replace the comments in a page's Markdown."""
    page = source[0]
    text = re.sub(
        r"^<!-- generate: (\w+)(.*) -->$",
        lambda match: getattr(reference, match[1])(page, *match[2].split()),
        page,
        flags=re.MULTILINE,
    )
    text = re.sub(
        rf"<!-- complete: (\w+) -->{_TABLE}",
        lambda match: getattr(reference, match[1])(match[2]) + "\n",
        text,
    )
    if contents := re.search(rf"<!-- contents -->{_TABLE}", text):
        text += _sidebar(contents[1], app.env.found_docs - {app.config.root_doc})
    source[0] = text


def _sidebar(table: str, pages: set[str]) -> str:
    """A page that the table lacks comes last, under its own title."""
    groups = {}
    for row in table.splitlines()[2:]:
        links = re.findall(r"\[([^\]]+)\]\(([\w/]+)\.md\)", row)
        groups[row.split("|")[1].strip()] = [f"{title} <{page}>" for title, page in links]
        pages = pages - {page for _, page in links}
    groups["More"] = sorted(pages)
    return "".join(
        "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *entries, "```\n"])
        for caption, entries in groups.items()
        if entries
    )


def write_index(app: Sphinx, error: Exception | None) -> None:
    """Make the README the page that a server gives for the site's own address."""
    if not error:
        shutil.copy(app.outdir / f"{app.config.root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the extension."""
    app.add_lexer("yml", YamlLexer)  # marks YAML that is no config of sodlab's
    app.connect("source-read", fill_in)
    app.connect("build-finished", write_index)
    return {"parallel_read_safe": True}
