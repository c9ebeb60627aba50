"""Writing a comparison's folder. Only the unedited files of an earlier one are replaced.

The page is sealed, and lists the digests of the files beside it.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from sodlab.atomic import archive, confined, remove, write_atomically
from sodlab.console import log
from sodlab.data.io.fingerprints import file_fingerprint
from sodlab.errors import SodlabError
from sodlab.seals import add_seal, foreign_files_error, refuse_to_replace

PAGE = "report.html"
FIGURE_FORMATS = ("pdf", "svg")

_COMMAND = "compare"
_MOST_BYTES = 500_000_000
_MARK = b'<meta name="generator" content="sodlab compare">'
_LISTING = b"<!-- Files beside this page:"
_TABLES = (
    *("verdicts", "scores", "ablation", "sizes", "robustness", "means"),
    *("differences", "ranking", "variants", "gains", "runs", "costs"),
)
_FIGURES = (
    *("differences", "sweep", "pr_curves", "f_curves", "training", "robustness"),
    *("gain_by_size", "gain_by_position", "gain_by_objects", "grid", "worst"),
)
_BESIDE_THE_PAGE = (
    *(f"tables/{name}.{ending}" for name in _TABLES for ending in ("md", "tex", "csv")),
    *(f"figures/{name}.{ending}" for name in _FIGURES for ending in FIGURE_FORMATS),
)
# These are named after their variants, so only the page knows which there are.
_LISTED_GRID = re.compile(rb"^[0-9a-f]{64}  (figures/grid_[a-z0-9_-]*\.(?:pdf|svg))$", re.MULTILINE)


def check_folder(folder: Path, new: Iterable[str] = ()) -> None:
    """Refuse a folder in which a comparison and its `new` files would replace anything else."""
    if folder.exists() and not folder.is_dir():
        raise SodlabError(f"{folder} is a file. Give --out a folder.")
    page = _page_in(folder)
    files = {name: confined(folder / name) for name in (PAGE, *_files_beside(page), *new)}
    if _is_of_format_1(page):
        return
    refuse_to_replace(files.pop(PAGE), _COMMAND)
    if foreign := [
        file
        for name, file in files.items()
        if file.exists() and not (_is_small(file) and _line(name, file_fingerprint(file)) in page)
    ]:
        raise foreign_files_error(foreign, _COMMAND)


def write_folder(folder: Path, page: bytes, files: Mapping[str, bytes]) -> None:
    """Save a page, and files by their relative paths, in place of an earlier comparison."""
    check_folder(folder, files)
    if _is_of_format_1(earlier_page := _page_in(folder)):
        earlier = {name: folder / name for name in (*_BESIDE_THE_PAGE, *files, PAGE)}
        log(f"The earlier comparison may have been edited. It is in {archive(earlier, folder)}.")
    # In this order, a kill leaves no file that the page does not list.
    for name in _files_beside(earlier_page):
        remove(folder / name)
    lines = (_line(name, hashlib.sha256(content).hexdigest()) for name, content in files.items())
    listing = b"".join([_LISTING, *lines, b"\n-->\n"])
    write_atomically(folder / PAGE, add_seal(page + b"\n" + listing, ".html", _COMMAND))
    for name, content in files.items():
        write_atomically(folder / name, content)


def _files_beside(page: bytes) -> list[str]:
    grids = _LISTED_GRID.findall(page.rpartition(_LISTING)[2])
    return [*_BESIDE_THE_PAGE, *(name.decode() for name in grids)]


def _page_in(folder: Path) -> bytes:
    return (folder / PAGE).read_bytes() if _is_small(folder / PAGE) else b""


def _is_small(file: Path) -> bool:
    return file.is_file() and file.stat().st_size <= _MOST_BYTES


def _is_of_format_1(page: bytes) -> bool:
    return _MARK in page and _LISTING not in page


def _line(name: str, digest: str) -> bytes:
    return f"\n{digest}  {name}".encode()
