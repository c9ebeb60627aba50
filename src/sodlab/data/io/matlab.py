"""Reading the MATLAB files in which benchmarks keep their labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sodlab.errors import SodlabError, first_line


@contextmanager
def matlab_file(path: Path, expected: str) -> Iterator[dict[str, Any]]:
    """Give a file's variables, and blame the file for what goes wrong in taking them apart."""
    from scipy.io import loadmat

    try:
        yield loadmat(path, simplify_cells=True)
    except SodlabError:
        raise
    except Exception as error:  # SciPy's reader raises nearly any kind on a damaged file
        raise SodlabError(
            f"{path} should be a MATLAB file, up to version 7, with {expected} "
            f"({first_line(error):.200}). Restore it from the published set."
        ) from error


def listed(structs: Any) -> Any:
    """Undo SciPy's unwrapping of a list of one."""
    return [structs] if isinstance(structs, dict) else structs
