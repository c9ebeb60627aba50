"""A Sphinx extension that fits the docstrings to the API page. What that page shows is promised."""

import dataclasses
import inspect
import itertools
import re
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

# The arguments and attributes that only sodlab itself uses.
_PRIVATE = {
    "Backbone": {"architecture", "is_single_stride", "pyramid", "frozen_norms", "lr_scales"},
    "Inventory": {"mask_forms", "has_uniform_masks", "thumbnails", "image_scale"},
    "SaliencyDataModule": {"overfit_batches", "holdout", "context"},
    "SaliencyModule": {"image_scale"},
}
# An example that uses one of these is left out.
_PRIVATE_MEMBER = re.compile(
    r"\.(as_map|background|entries|is_swin|refine|schedules|total_updates)\b"
)
_ENTRY = re.compile(r"    (\w+): ")


def public_signature(
    _app: Sphinx, kind: str, _name: str, member: Any, *_: Any
) -> tuple[str, None] | None:
    """Return a class's signature without private arguments, and without a base's catch-alls."""
    if kind != "class":
        return None
    hidden = _PRIVATE.get(member.__name__, set()) | {"args", "kwargs"}
    shown = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(member).parameters.items()
        if name not in hidden
    ]
    return str(inspect.Signature(shown)), None


def public_docstring(
    _app: Sphinx, _kind: str, name: str, member: Any, _options: Any, lines: list[str]
) -> None:
    """Take out the private entries and examples, and any section that they leave empty."""
    if "Example:" in lines:
        start = lines.index("Example:")
        if any(map(_PRIVATE_MEMBER.search, lines[start:])):
            del lines[start:]
    if dataclasses.is_dataclass(member) and "Args:" not in lines:  # its fields are its arguments
        lines[:] = ["Args:" if line == "Attributes:" else line for line in lines]
    hidden, kept, is_hidden = _PRIVATE.get(name.rpartition(".")[2], set()), [], False
    for line in lines:
        if not line.startswith(" " * 8):  # which would continue an entry
            is_hidden = bool(entry := _ENTRY.match(line)) and entry[1] in hidden
        if not is_hidden:
            # reStructuredText would take the absolute value |x| for a substitution.
            kept.append(re.sub(r"(?<!\S)\|(?=\w)", r"\\|", line))
    pairs = itertools.pairwise([*kept, ""])
    lines[:] = [line for line, following in pairs if line != "Attributes:" or following]


def set_dashes(_app: Sphinx, page: nodes.document) -> None:
    """Put a dash after each argument's name, as the smart quotes that are off would have."""
    for text in list(page.findall(nodes.Text)):
        if text == " -- ":
            text.parent.replace(text, nodes.Text(" \N{EN DASH} "))


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the extension, before Napoleon reads the sections."""
    app.connect("autodoc-process-signature", public_signature)
    app.connect("autodoc-process-docstring", public_docstring, priority=400)
    app.connect("doctree-read", set_dashes)
    return {"parallel_read_safe": True}
