"""The script under `examples/search`."""

import multiprocessing
import os
import runpy
import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path

import optuna
import pytest

from sodlab.runs.folder import runs_below
from tests.probes import PROBED
from tests.tiny import batches_in, overrides

SCRIPT = Path(__file__).parents[2] / "examples/search/search.py"
# One epoch of four updates, with a checkpoint after each.
TRIAL = overrides(PROBED, "test_sets=[synthetic_clean]", "epochs=1", "trainer.checkpoint_minutes=0")


def search(trials, *changes, probe="none"):
    """Run the script in a fork, which spares importing torch, and return its status and output."""

    def run():
        os.environ.update(PROBE=probe, PROBE_LOG="batches.log")
        sys.argv = [str(SCRIPT), "--trials", str(trials), *TRIAL, *changes]
        with Path("printed.txt").open("w") as file, redirect_stdout(file):
            runpy.run_path(str(SCRIPT), run_name="__main__")

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    return process.exitcode, Path("printed.txt").read_text()


@pytest.mark.exhaustive
@pytest.mark.slow
def test_six_trials_with_a_kill_end_with_the_best_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert search(2)[0] == 0
    assert search(6, probe="kill 0 2")[0] == -signal.SIGKILL
    status, printed = search(6)
    assert status == 0

    runs = runs_below(Path("outputs"))
    assert [run.record().status for run in runs] == ["finished"] * 6
    assert len(batches_in(Path("batches.log"))) == 6 * 4 + 1  # only the killed batch came twice
    assert not list(Path("outputs").rglob("results/*.json"))
    study = optuna.load_study(study_name="search", storage="sqlite:///search.db")
    scores = {run.record().best["s_measure"]: run for run in runs}
    assert sorted(trial.value for trial in study.trials) == sorted(scores)
    best = scores[max(scores)].record().origin.overrides
    keys = ("optimizer.lr", "optimizer.weight_decay", "augment")
    assert printed.endswith(f"Best settings: {' '.join(f'{key}={best[key]}' for key in keys)}\n")
    assert search(7, "seed=1")[0] == 2
