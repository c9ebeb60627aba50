"""What is submitted to Slurm, whose programs are stand-ins here."""

import re

import pytest

from tests.launch.test_search import search  # noqa: F401
from tests.tiny import overrides

pytestmark = pytest.mark.slow

# Keeps each batch file, and refuses once it has them all.
REFUSING = """#!/bin/sh
echo "$SRUN_CPUS_PER_TASK" > inherited
/bin/cp "$1" "batch-$$.tmp" && /bin/mv "batch-$$.tmp" "batch-$$.sh"
until set -- batch-*.sh; [ $# -ge "$ARRAYS" ]; do /bin/sleep 0.05; done
echo "sbatch: error: invalid partition specified: nowhere" >&2
echo "sbatch: error: Batch job submission failed: Invalid partition name specified" >&2
exit 1
"""


@pytest.fixture
def submit(sodlab, tmp_path, monkeypatch):
    (programs := tmp_path / "bin").mkdir()
    for name in ("sbatch", "srun"):
        (programs / name).write_text(REFUSING)
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs))  # no real sbatch is within reach

    def run(*changes, arrays=1):
        monkeypatch.setenv("ARRAYS", str(arrays))
        return sodlab("train", "-m", "hydra/launcher=slurm", *overrides(*changes))

    return run


def test_a_refused_submission_is_one_line(submit):
    outcome = submit("hydra.launcher.partition=nowhere")
    (line,) = outcome.err.partition("1 new.\n")[2].splitlines()
    assert outcome.status == 1
    assert re.fullmatch(r"Error: Slurm refused .*specified: nowhere .*name specified.*", line)


def test_each_job_asks_for_what_its_devices_need(submit, tmp_path):
    setup = "hydra.launcher.setup=['export OWN=$HOME']"
    outcome = submit("trainer.devices=1,2", "trainer.num_nodes=2", "seed=0,1", setup, arrays=2)
    assert "Slurm refused" in outcome.err
    keys = ("gpus-per-node", "nodes", "cpus-per-task", "mem", "array")
    keys += ("SRUN_CPUS_PER_TASK", "OWN", "export")
    files = [
        dict(re.findall(r"(?:#SBATCH --|export )([\w-]+)=(.*)", file.read_text()))
        for file in tmp_path.glob("batch-*.sh")
    ]
    assert sorted(tuple(map(file.get, keys)) for file in files) == [
        ("1", "2", "8", "32GB", "0-1%2", "8", "$HOME", None),
        ("2", "2", "16", "64GB", "0-1%2", "16", "$HOME", None),
    ]


def test_a_sweepers_jobs_get_their_cores_too(submit, search, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("ARRAYS", "1")
    monkeypatch.setenv("SRUN_CPUS_PER_TASK", "1")
    assert "Slurm refused" in search("hydra/launcher=slurm", "trainer.devices=2").err
    assert (tmp_path / "inherited").read_text() == "16\n"


def test_a_machine_without_slurm_is_told_so(submit, tmp_path):
    (tmp_path / "bin/srun").unlink()
    assert "srun is not on the PATH" in submit().err
