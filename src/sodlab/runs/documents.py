"""JSON files that carry a format version."""

import json
import math
import re
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sodlab.atomic import write_atomically
from sodlab.errors import SodlabError, first_line
from sodlab.runs.limits import check_file

FORMAT = 1

_MOST_BYTES = 100_000_000
_MOST_VALUES = 1_000_000
_MOST_LEVELS = 32
_PARTS_OF_A_RUN = ("run.json", "dropped.json", "history.csv", "best.ckpt", "last.ckpt")
_PARTS_OF_A_BASELINE = ("fitted_baseline.json", "fitted_baseline.safetensors")

Document = TypeVar("Document", bound=BaseModel)


def check_format(found: object, path: Path) -> None:
    """Refuse a stored file whose format version this release does not know."""
    if isinstance(found, int) and found > FORMAT:
        raise SodlabError(f"{path} has format {found!s:.20}, from a newer sodlab. Upgrade sodlab.")
    if not isinstance(found, int) or found != FORMAT:
        raise SodlabError(f"{path} was not written by sodlab: it has no known format version.")


def write_document(path: Path, document: BaseModel) -> None:
    """Save a `document_text`."""
    write_atomically(path, document_text(document))


def document_text(document: BaseModel) -> str:
    """Return a document as JSON, with its numbers unrounded."""
    content = {"format": FORMAT, **document.model_dump()}
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def read_document(path: Path, kind: type[Document]) -> Document:
    """Load what `write_document` saved."""
    check_file(path, _MOST_BYTES, remedy_for(path))
    try:
        content = _parsed(path.read_bytes())
    except ValueError as error:
        raise damaged(path, first_line(error)) from error
    check_format(content.get("format") if isinstance(content, dict) else None, path)
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
        fields = ", ".join(dict.fromkeys(str(fault["loc"][0]) for fault in faults))
        raise SodlabError(f"{path} is damaged in: {fields}. {remedy_for(path)}") from error


def damaged(path: Path, cause: str) -> SodlabError:
    """Return the error for a stored file that cannot be read."""
    return SodlabError(f"{path} is damaged ({cause}). {remedy_for(path)}")


def remedy_for(path: Path) -> str:
    """Say what to do about a damaged file. A run that lost one of its own could end wrongly."""
    if path.name in _PARTS_OF_A_RUN:
        return "Restore it from a copy, or move the whole run folder away and train again."
    if path.name in _PARTS_OF_A_BASELINE:
        return "Restore it from a copy, or repeat its `sodlab fit-baseline` command."
    if path.name == "profile.json" and path.with_name("run.json").exists():
        return "Run `sodlab profile` on its folder again."
    result = re.sub(r"\.(curves|images)\.csv$", ".json", path.name)
    return f"Restore it from a copy, or remove {result} and score again."


def _parsed(text: bytes) -> Any:
    # In memory, a value takes a hundred times the two bytes that it can take in the file.
    if sum(map(text.count, (b",", b"[", b"{"))) > _MOST_VALUES:
        raise ValueError(f"it has more than {_MOST_VALUES:,} values")
    too_deep = ValueError(f"it is nested more than {_MOST_LEVELS} levels deep")
    try:
        content = json.loads(text, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise too_deep from None
    level = [content]
    for _ in range(_MOST_LEVELS + 1):
        containers = (
            value.values() if isinstance(value, dict) else value
            for value in level
            if isinstance(value, dict | list)
        )
        if not (level := list(chain.from_iterable(containers))):
            return content
    raise too_deep


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is no finite number")
    return number
