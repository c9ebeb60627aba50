"""Saving a figure under the name that the user gave."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure

from sodlab.atomic import write_atomically
from sodlab.errors import SodlabError
from sodlab.seals import add_seal, refuse_to_replace

_ENDINGS = (".png", ".pdf", ".svg")


def check_figure_file(path: Path, command: str) -> Path:
    """Return the path, or refuse it before a command spends any work on the figure."""
    if path.suffix.lower() not in _ENDINGS:
        raise SodlabError(f"--out is {path}, but it must end in one of {', '.join(_ENDINGS)}.")
    refuse_to_replace(path, command)
    return path


def save_figure(figure: Figure, path: Path, command: str) -> None:
    """Save a command's figure in the format that the path's ending names."""
    with ignoring_missing_glyphs():
        figure.savefig(content := io.BytesIO(), format=path.suffix[1:].lower())
    write_atomically(path, add_seal(content.getvalue(), path.suffix, command))


@contextmanager
def ignoring_missing_glyphs() -> Iterator[None]:
    """Do not warn of a character that the font lacks. It is drawn as a box, which says as much."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def drawable(text: str) -> str:
    """Return users' text such that matplotlib neither reads it as TeX nor fails on its bytes."""
    return text.encode(errors="replace").decode().replace("$", r"\$")
