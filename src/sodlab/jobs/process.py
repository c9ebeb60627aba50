"""A process for each training job, so that no state, and no crash, passes on to the next."""

import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from types import FrameType

from sodlab.config.settings import Settings
from sodlab.config.text import write_config
from sodlab.console import tell

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def train_in_worker(settings: Settings) -> bool:
    """Run the job, and say whether it succeeded. A stop signal ends it, and then this process."""
    with tempfile.TemporaryDirectory(prefix="sodlab-") as scratch:
        config_file = Path(scratch) / "config.yaml"
        write_config(config_file, settings.model_dump(mode="json"))
        # -P keeps the working directory's files from shadowing installed packages.
        worker = subprocess.Popen([sys.executable, "-P", "-m", "sodlab.worker", config_file])
        received: list[int] = []

        def pass_on(number: int, frame: FrameType | None) -> None:
            # Asked once, the worker closes its files. Asked again, it is not waited for.
            (worker.kill if received else worker.terminate)()
            received.append(number)

        handlers = {number: signal.signal(number, pass_on) for number in _STOP_SIGNALS}
        try:
            status = worker.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    if received:
        sys.exit(128 + received[0])
    if status < 0:
        tell(
            f"Error: the job was killed by {signal.Signals(-status).name}. If memory ran out, "
            "lower batch_size; otherwise the same command resumes it."
        )
    return status == 0
