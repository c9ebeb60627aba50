"""As much of Slurm as submitit needs for one job, with every node on this machine.

`install` writes its programs into a folder, which then also holds their state.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def install(folder):
    folder.mkdir()
    for name in ("sbatch", "srun", "scontrol", "sacct"):
        command = shlex.join([sys.executable, __file__, str(folder), name])
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)


def sbatch(state, script):
    (state / "job.sh").write_text(Path(script).read_text())
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.Popen([sys.executable, __file__, state, "schedule"], **quiet)
    print("Submitted batch job 7")


def schedule(state):
    """Run the batch script, and again after a requeue."""
    nodes = re.search(r"--nodes=(\d+)", (state / "job.sh").read_text())[1]
    variables = {"JOB_ID": 7, "JOB_NUM_NODES": nodes, "NTASKS": nodes, "NTASKS_PER_NODE": 1}
    for restarts in range(2):
        variables |= {"NODELIST": "127.0.0.[1-2]", "RESTART_COUNT": restarts}
        job = subprocess.Popen(["bash", state / "job.sh"], env=with_variables(variables))
        job.wait()
        if not (state / "requeued").exists():
            break
        (state / "requeued").unlink()
    (state / "ended").touch()


def srun(state, _unbuffered, _output, log, *command):
    """Start a task on each node. As under `--kill-on-bad-exit`, one that fails ends the others."""
    tasks = []
    for node in range(int(os.environ["SLURM_NTASKS"])):
        file = Path(log.replace("%j", "7").replace("%t", str(node))).open("a")  # noqa: SIM115
        environment = with_variables({"NODEID": node, "PROCID": node, "LOCALID": 0})
        tasks.append(subprocess.Popen(command, env=environment, stdout=file, stderr=file))
    (state / "tasks").write_text(" ".join(str(task.pid) for task in tasks))
    while None in (statuses := [task.poll() for task in tasks]) and not any(statuses):
        time.sleep(0.02)
    for task in tasks:
        task.kill()


def scontrol(state, _requeue, _job):
    (state / "requeued").touch()


def sacct(state, *_):
    print(f"JobID|State|NodeList\n7|{'COMPLETED' if (state / 'ended').exists() else 'RUNNING'}|a")


def warn_of_time_limit(state):
    for task in (state / "tasks").read_text().split():
        with suppress(ProcessLookupError):
            os.kill(int(task), signal.SIGUSR2)


def with_variables(variables):
    return os.environ | {f"SLURM_{name}": str(value) for name, value in variables.items()}


if __name__ == "__main__":
    globals()[sys.argv[2]](Path(sys.argv[1]), *sys.argv[3:])
