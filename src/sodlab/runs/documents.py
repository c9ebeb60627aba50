"""JSON files that carry a format version."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from sodlab.atomic import write_atomically
from sodlab.errors import SodlabError

FORMAT = 1

Document = TypeVar("Document", bound=BaseModel)


def check_format(found: object, path: Path) -> None:
    """Refuse a stored file whose format version this release does not know."""
    if isinstance(found, int) and found > FORMAT:
        raise SodlabError(f"{path} has format {found}, from a newer sodlab. Upgrade sodlab.")
    if found != FORMAT:
        raise SodlabError(f"{path} was not written by sodlab: it has no known format version.")


def write_document(path: Path, document: BaseModel) -> None:
    """Save a document, with its numbers unrounded."""
    content = {"format": FORMAT, **document.model_dump()}
    write_atomically(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_document(path: Path, kind: type[Document]) -> Document:
    """Load what `write_document` saved."""
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise SodlabError(f"{path} is damaged ({error}). Restore or remove it.") from error
    check_format(content.get("format") if isinstance(content, dict) else None, path)
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        fields = ", ".join(str(fault["loc"][0]) for fault in error.errors())
        raise SodlabError(f"{path} is damaged in: {fields}. Restore or remove it.") from error
