"""Starting `python -m MODULE` without the seconds that importing torch takes.

`sodlab train` starts a process per job. Here that process is forked from a server that has the
libraries loaded. It is a process of its own still, and imports the user's code anew.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from multiprocessing.reduction import DupFd

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["sodlab.engine.train", "torch._dynamo", "wandb"])


class Popen(subprocess.Popen):
    """Forks sodlab's own modules, and starts any other program as usual."""

    def __new__(cls, command, *arguments, **options):
        is_worker = isinstance(command, list) and command[1:3] == ["-m", "sodlab.launch.worker"]
        if is_worker and options.keys() == {"env"} and not _is_forked():
            return _Fork([*map(str, command[2:])], options["env"])
        return super().__new__(cls)


class _Fork:
    def __init__(self, command, environment):
        streams = [_Descriptor(1), _Descriptor(2)]
        self._process = _CONTEXT.Process(target=_run, args=(command, environment, streams))
        self._process.start()
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode


class _Descriptor(int):
    def __reduce__(self):
        return _detach, (DupFd(int(self)),)


def _detach(duplicate):
    return duplicate.detach()


def _run(command, environment, streams):
    for number, stream in enumerate(streams, start=1):
        os.dup2(stream, number)
    os.environ.clear()
    os.environ.update(environment)
    multiprocessing.set_start_method(None, force=True)
    multiprocessing.process._parent_process = None  # or sodlab would take it for one of a pool
    sys.argv = command
    runpy.run_module(command[0], run_name="__main__", alter_sys=True)


def _is_forked():
    """A fork of the test's process cannot use that one's server."""
    return multiprocessing.parent_process() is not None
