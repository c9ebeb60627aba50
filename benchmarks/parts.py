"""Running commands under time limits, so that none can lose the others, and reporting on them."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

FAULTS = ("FAILED", "OUT OF TIME", "NOT RUN")
_MOST_CHARACTERS = 30_000


@dataclass
class Part:
    """A command, and what became of it.

    Attributes:
        name: Its heading in the report.
        command: The program and its arguments.
        success: Its status if it ends well and skips nothing.
        share: Its weight, where parts divide the time that is left.
    """

    name: str
    command: Sequence[str]
    success: str = "passed"
    share: float = 1
    status: str = "NOT RUN"
    seconds: float = 0
    output: str = ""


def run_parts(
    parts: Sequence[Part],
    seconds: float,
    jobs: int,
    logs: Path,
    environment: Mapping[str, str],
    on_end: Callable[[Part], None],
) -> None:
    """Run `jobs` parts at once, each for at most `seconds`, and then kill all that it started."""
    waiting, running = list(parts), []
    try:
        while waiting or running:
            if waiting and len(running) < jobs:
                part = waiting.pop(0)
                with (logs / f"{part.name}.log").open("wb") as log:
                    process = subprocess.Popen(
                        part.command,
                        env=environment,
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        start_new_session=True,
                    )
                running.append((part, process, time.monotonic()))
                continue
            time.sleep(0.02)
            for part, process, start in list(running):
                part.seconds, code = time.monotonic() - start, process.poll()
                if code is None and part.seconds < seconds:
                    continue
                _kill(process)
                running.remove((part, process, start))
                part.output = (logs / f"{part.name}.log").read_text(errors="replace").rstrip()
                part.status = _status(part, code)
                on_end(part)
    finally:
        for _, process, _ in running:
            _kill(process)


def report(preface: str, parts: Sequence[Part]) -> str:
    """Return Markdown: a table of the parts, and then what each printed."""
    lines = [preface, "", summary(parts), "", "| Part | Status | Seconds |", "|---|---|---|"]
    lines += [f"| {part.name} | {part.status} | {part.seconds:.0f} |" for part in parts]
    for part in parts:
        output, half = part.output, _MOST_CHARACTERS // 2
        if len(output) > _MOST_CHARACTERS:
            output = f"{output[:half]}\n[...]\n{output[-half:]}"
        lines += ["", f"## {part.name}: {part.status}", ""]
        lines += [f"    {line}" for line in output.splitlines()]
    return "\n".join(lines) + "\n"


def summary(parts: Sequence[Part]) -> str:
    """Count the parts by status, and name those that are not complete."""
    counts = []
    for status in dict.fromkeys(part.status for part in parts):
        alike = [part for part in parts if part.status == status]
        names = "" if status == alike[0].success else f" ({', '.join(p.name for p in alike)})"
        counts.append(f"{len(alike)} {status}{names}")
    return f"Parts: {'; '.join(counts)}."


def _status(part: Part, code: int | None) -> str:
    if code != 0:
        return "OUT OF TIME" if code is None else "FAILED"
    # As pytest and `sodlab doctor` count in their last lines.
    counts = re.findall(r"^=+ .* in [\d.]+s.*|^Nothing failed\..*", part.output, re.MULTILINE)
    if counts and re.search(r"\d skipped|Skipped: [1-9]", counts[-1]):
        return "partly skipped" if "passed" in counts[-1].lower() else "skipped"
    return part.success


def _kill(process: subprocess.Popen) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):  # a process that hangs in the driver cannot die
        process.wait(2)
