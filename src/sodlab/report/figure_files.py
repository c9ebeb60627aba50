"""Saving a figure under the name that the user gave."""

import warnings
from pathlib import Path

from matplotlib.figure import Figure

from sodlab.atomic import open_atomically
from sodlab.errors import SodlabError

_ENDINGS = (".png", ".pdf", ".svg")


def check_figure_file(path: Path) -> Path:
    """Return the path, or refuse its type before any work is spent on the figure."""
    if path.suffix.lower() not in _ENDINGS:
        raise SodlabError(f"--out is {path}, but it must end in one of {', '.join(_ENDINGS)}.")
    return path


def save_figure(figure: Figure, path: Path) -> None:
    """Save a figure in the format that the path's ending names."""
    with open_atomically(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # it is drawn as a box
        figure.savefig(file, format=path.suffix[1:].lower())


def drawable(text: str) -> str:
    """Return users' text such that matplotlib neither reads it as TeX nor fails on its bytes."""
    return text.encode(errors="replace").decode().replace("$", r"\$")
