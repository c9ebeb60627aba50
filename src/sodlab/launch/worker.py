"""`python -m sodlab.launch.worker CONFIG LAUNCH`: the process that carries out one training job."""

import atexit
import gc
import multiprocessing.util
import os
import signal
import sys
import threading
import time
from pathlib import Path
from types import FrameType

from sodlab.console import exit_on_mistakes
from sodlab.waiting import wait_until_orphaned

_ORPHAN_GRACE_SECONDS = 120


def main() -> None:
    """Train from the resolved config in `sys.argv`."""
    # Ctrl-C and Slurm's warning reach the command too, which passes them on as SIGTERM.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under `nohup`
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    # Lightning starts this command again for each further device.
    assists = bool(int(os.environ.get("LOCAL_RANK", 0)))
    # Those processes save nothing, and the sweep's next job needs their GPUs.
    grace = 0 if assists else _ORPHAN_GRACE_SECONDS
    threading.Thread(target=_stop_when_orphaned, args=[os.getppid(), grace], daemon=True).start()
    atexit.register(_kill_loaders)  # runs before the hook that `multiprocessing.util` has set

    # After the handlers, since loading torch takes seconds. Looking for garbage adds two more.
    gc.disable()
    from sodlab.config.text import read_settings
    from sodlab.engine.train import assist, train

    gc.freeze()
    gc.enable()

    config_file, launch = sys.argv[1:]
    with exit_on_mistakes():
        settings = read_settings(Path(config_file))
        if assists:
            assist(settings)
        else:
            train(settings, launch)


def _stop(number: int, frame: FrameType | None) -> None:
    # Schedulers signal every process, and the command passes its signal on: heed only the first.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(128 + number)


def _kill_loaders() -> None:
    """An error in validation leaves them running. They ignore SIGTERM, so Python would wait."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # or torch would report their death
    for loader in multiprocessing.active_children():
        loader.kill()


def _stop_when_orphaned(parent: int, grace: float) -> None:
    """A command that is killed outright cannot pass that on, and must not leave a job behind."""
    wait_until_orphaned(parent)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(grace)  # it may be waiting for a process that is gone
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
