"""`make gpu-check` loses no part, and reports nothing as passed that has not run."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

from benchmarks import gpu_check, training_steps
from benchmarks.parts import Part, report, run_parts
from tests.tiny import wait_until

ROOT = Path(__file__).parents[1]
on_a_cpu = pytest.mark.skipif(torch.cuda.is_available(), reason="is about the rehearsal")


def run_in_shell(folder, scripts, seconds=300):
    parts = [Part(name, ["sh", "-c", script]) for name, script in scripts.items()]
    run_parts(parts, seconds, 2, folder, os.environ, lambda _: None)
    return parts


def test_a_failure_or_a_skip_is_never_a_pass(tmp_path):
    scripts = {
        "broken": "echo the reason; exit 3",
        "crashed": "kill -9 $$",
        "good": "echo '=== 2 passed in 0.1s ==='",
        "some": "echo '=== 2 passed, 1 skipped in 61.02s (0:01:01) ==='",
        "none": "echo '=== 3 skipped in 0.1s ==='",
        "doctor": "echo 'Nothing failed. Passed: 9. Warnings: 0. Skipped: 2.'",
    }
    text = report("", [*run_in_shell(tmp_path, scripts), Part("later", [])])
    assert (
        "Parts: 2 FAILED (broken, crashed); 1 passed; 2 partly skipped (some, doctor); "
        "1 skipped (none); 1 NOT RUN (later)."
    ) in text
    assert "## broken: FAILED\n\n    the reason" in text


@pytest.mark.slow
def test_a_part_that_hangs_is_killed_with_its_children(tmp_path):
    (part,) = run_in_shell(tmp_path, {"hangs": "sleep 600 & echo $!; wait"}, seconds=2)
    assert part.status == "OUT OF TIME"

    def is_gone():
        try:
            return psutil.Process(int(part.output)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(is_gone)


def test_every_file_of_gpu_tests_is_a_part(tmp_path):
    names = {part.name for part in gpu_check.tests(tmp_path, toy=True)}
    assert names == {"doctor", *(file.stem for file in ROOT.glob("tests/gpu/test_*.py"))}


@on_a_cpu
@pytest.mark.slow
def test_both_ways_of_enlarging_are_timed_beside_the_choice(capsys):
    training_steps.layers(repeats=1, shrink=8)
    out = capsys.readouterr().out
    assert (out.count("fast; a run mixes first"), out.count("fast; a run is plain")) == (2, 4)


def make_gpu_check(folder, *variables):
    file = folder / "report.md"
    command = ["make", "gpu-check", f"PYTHON={sys.executable}", f"REPORT={file}", "MINUTES=120"]
    done = subprocess.run([*command, *variables], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + file.read_text()
    assert "There is no GPU" in file.read_text()
    assert "| passed |" not in file.read_text()
    return file.read_text()


@on_a_cpu
@pytest.mark.exhaustive
def test_one_part_is_rehearsed(tmp_path):
    text = make_gpu_check(tmp_path, "PARTS=test_scoring")
    assert "| test_scoring | partly skipped |" in text
    assert "4 passed, 3 skipped" in text
    assert "Left out: doctor" in text


@on_a_cpu
@pytest.mark.exhaustive
def test_the_whole_is_rehearsed(tmp_path):
    text = make_gpu_check(tmp_path)
    assert text.count("The device waits for data") == 2
    assert "sodlab is" in text
