"""Keeping a notebook's `MPLBACKEND` from breaking the import of Lightning."""

import os
import sys
from contextlib import suppress


def import_matplotlib() -> None:
    """Import it before Lightning does, which fails where a notebook's backend is not installed."""
    if "matplotlib" not in sys.modules and (backend := os.environ.pop("MPLBACKEND", None)):
        import matplotlib

        os.environ["MPLBACKEND"] = backend
        with suppress(ValueError):
            matplotlib.rcParams["backend"] = backend
