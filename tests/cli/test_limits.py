"""Absurd input gets a short refusal. All of it is tried in one process with 4 GB of addresses."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch

from tests.tiny import load

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap"),
]

UNDER_A_CAP = """
import contextlib, io, json, resource, signal, sys, traceback
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30,) * 2)
from sodlab.cli.app import main

def hung(*_):
    raise BaseException("it hangs")

signal.signal(signal.SIGALRM, hung)
outcomes = {}
for name, arguments in json.load(sys.stdin).items():
    sys.argv, printed, status = ["sodlab", *arguments], io.StringIO(), None
    signal.alarm(120)
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            main()
        except SystemExit as exit_:
            status = exit_.code
        except BaseException:
            traceback.print_exc()
    outcomes[name] = status, printed.getvalue()
print(json.dumps(outcomes))
"""


def nine_levels(first, reference):
    levels = [f"a{n}: &a{n} [{', '.join([reference.format(n - 1)] * 9)}]" for n in range(1, 10)]
    return "\n".join([f"a0: &a0 {first}", *levels])


EXPERIMENTS = {
    "own_alias": ("a: &a [*a]", "more than 10,000 values"),
    "brackets": (f"a: {'[' * 200}{']' * 200}", "more than 32 levels"),
    "aliases": (nine_levels("x", "*a{}"), "more than 10,000 values"),
    "merges": (nine_levels("{x: 1}", "{{<<: *a{}}}"), "more than 10,000 values"),
    "interpolations": (nine_levels("x", "'${{a{}}}'"), "more than 10,000 values"),
    "own_key": ("study: ${study}", "leads back to itself"),
    "own_defaults": ("defaults: [own_defaults]", "leads back to itself"),
    "long_list": (f"a: [{'1,' * 20_000}]", "more than 10,000 values"),
    "declared_sweep": ("hydra: {sweeper: {params: {seed: range(1e9)}}}", "10,000 jobs"),
}
COMMANDS = {
    "train -m seed=range(1000000000)": "more than 10,000 jobs",
    "train -m seed=shuffle(range(1000000000))": "more than 10,000 jobs",
    "train -m seed=range(100) epochs=range(1,100) batch_size=range(1,100)": "10,000 jobs",
    "train -m seed=range(0)": "there is no job",
    "data prepare optimizer.lr=range(0,1,1e-9)": "more than 10,000 jobs",
    "train -m hydra/launcher=local_gpus hydra.launcher.n_jobs=100000": "at most 256",
    "data check dataset=synthetic dataset.count=1000000000": "[1, 1,000,000]",
    "data check workers=100000": "at most 256",
    "data check trainer.devices=1000 batch_size=1000": "at most 64",
    "data check epochs=1000000000": "at most 1,000,000",
    "data check batch_size=1000 image_size=4096": "pixels at once",
    f"data check seed={'9' * 300}": "seed is 999",
    f"train model.widths={'[' * 200}{']' * 200}": "32 levels of brackets",
    "train -cd large_config -cn config": "is too large",
    "compare deep_result": "is damaged (it is nested",
    "compare large_result": "is too large",
    "compare large_table": "is too large",
    "compare long_line": "a line has more than",
    **{f"train experiment={name}": message for name, (_, message) in EXPERIMENTS.items()},
    # Last, since a CUDA build of torch maps nearly all of the 4 GB.
    "evaluate device_config": "no regular file",
    "evaluate pipe_config": "no regular file",
    "evaluate wide.ckpt": "at most 4,096 channels",
    "evaluate large.ckpt": "is damaged",
}
RECORDS = {
    "deep": ("[" * 200_000, "is damaged (it is nested"),
    "wide": (f"[{'{},' * 2_000_000}1]", "more than 1,000,000 values"),
    "infinite": ('{"format": 1, "best": {"mae": 1e999}}', "no finite number"),
    "large": (6_000_000_000, "is too large"),
}


def replace(file, content):
    """Write text, or so many zeros, which take no room on the disk."""
    file.write_text(content if isinstance(content, str) else "")
    if isinstance(content, int):
        os.truncate(file, content)


@pytest.fixture(scope="module")
def outcomes(_tiny_run, tmp_path_factory):
    root = tmp_path_factory.mktemp("absurd")

    def in_a_copy(name, file):
        run = shutil.copytree(_tiny_run.path, root / name)
        (run / file).unlink()
        return run / file

    (root / "experiments").mkdir()
    for name, (text, _) in EXPERIMENTS.items():
        replace(root / f"experiments/{name}.yaml", text)
    for name, (content, _) in RECORDS.items():
        replace(in_a_copy(f"study/{name}", "run.json"), content)
    shutil.copytree(_tiny_run.path, root / "study/sound")
    replace(in_a_copy("large_config", "config.yaml"), "# comment\n" * 1_000_000)
    in_a_copy("device_config", "config.yaml").symlink_to("/dev/zero")
    os.mkfifo(in_a_copy("pipe_config", "config.yaml"))
    replace(in_a_copy("deep_result", "results/synthetic_clean.json"), "[" * 200_000)
    replace(in_a_copy("large_result", "results/synthetic_clean.json"), 6_000_000_000)
    replace(in_a_copy("large_table", "results/synthetic_clean.images.csv"), 6_000_000_000)
    replace(in_a_copy("long_line", "results/synthetic_clean.images.csv"), 900_000_000)
    checkpoint = load(_tiny_run)
    checkpoint["config"]["model"]["widths"] = [12_000] * 3
    torch.save(checkpoint, root / "wide.ckpt")
    replace(root / "large.ckpt", 6_000_000_000)

    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP],
        input=json.dumps({command: command.split() for command in ["status study", *COMMANDS]}),
        cwd=root,
        capture_output=True,
        text=True,
        timeout=600,
    )
    shutil.rmtree(root)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.exhaustive
def test_each_is_refused_in_a_few_lines(outcomes):
    wrong = {
        command[:80]: printed[-300:]
        for command, (status, printed) in outcomes.items()
        if command in COMMANDS
        and not (status == 1 and COMMANDS[command] in printed and len(printed) < 1000)
    }
    assert not wrong, json.dumps(wrong, indent=1)
    status, printed = outcomes["status study"]
    assert status == 0
    assert printed.endswith(("4 unreadable, 1 finished\n", "1 finished, 4 unreadable\n"))
    causes = {line.partition("/run.json")[0]: line for line in printed.splitlines()}
    for name, (_, message) in RECORDS.items():
        assert message in causes[f"study/{name}"]
        assert "move the whole run folder away" in causes[f"study/{name}"]
