"""Letting Hydra build its command-line parser under every supported Python."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def unchecked_help() -> Iterator[None]:
    """Switch off Python 3.14's check of help strings, which refuses one of Hydra 1.3's."""
    if sys.version_info < (3, 14):
        yield
        return
    ArgumentParser._check_help = lambda *_: None
    try:
        yield
    finally:
        del ArgumentParser._check_help  # the base class has the real one
