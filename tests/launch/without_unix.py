"""Runs a command with sodlab imported anew, and with what Windows lacks hidden from it.

The libraries still see all of it, as they go by `sys.platform`. Only filelock loses `fcntl`.
"""

import builtins
import importlib
import multiprocessing
import os
import pkgutil
import signal
import subprocess
import sys
from types import ModuleType

from tests import warm_python

MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "termios"}
IN_SIGNAL = {"SIGABRT", "SIGFPE", "SIGILL", "SIGINT", "SIGSEGV", "SIGTERM", "SIG_DFL", "SIG_IGN"}
IN_SIGNAL |= {"Signals", "getsignal", "raise_signal", "signal", "strsignal", "valid_signals"}
NOT_IN_OS = {"fork", "getpgid", "getuid", "killpg", "sched_getaffinity", "setpgid", "setsid"}
NOT_IN_OS |= {"O_NOFOLLOW", "O_NONBLOCK", "register_at_fork", "statvfs", "uname"}


def caller():
    return sys._getframe(2).f_globals.get("__package__") or ""


def hide(module, is_hidden):
    class Lacking(ModuleType):
        def __getattribute__(self, name):
            if name[0] != "_" and is_hidden(name) and caller().startswith("sodlab"):
                raise AttributeError(name)
            return super().__getattribute__(name)

    module.__class__ = Lacking


def import_unless_hidden(name, *arguments, real=builtins.__import__, **keywords):
    if name in MODULES and caller().startswith(("sodlab", "filelock")):
        raise ModuleNotFoundError(name)
    return real(name, *arguments, **keywords)


if __name__ == "__main__":
    hide(signal, lambda name: name not in IN_SIGNAL)
    hide(os, NOT_IN_OS.__contains__)
    builtins.__import__ = import_unless_hidden
    for loaded in [name for name in sys.modules if name.startswith(("sodlab", "filelock"))]:
        del sys.modules[loaded]
    # The command's worker is a fork of this process, and so lacks the same.
    warm_python._CONTEXT, subprocess.Popen = multiprocessing.get_context("fork"), warm_python.Popen

    for found in pkgutil.walk_packages(importlib.import_module("sodlab").__path__, "sodlab."):
        if not found.name.endswith("__main__"):
            importlib.import_module(found.name)
    sys.modules["sodlab.cli.app"].main()
