"""Users' text stays text, on the terminal and in batch files."""

import ast
import io
import re
import sys
from pathlib import Path

import pytest

from sodlab import console
from sodlab.console import exit_on_mistakes, log, show, warn
from sodlab.errors import SodlabError

PRINTERS = ("print", "typer.echo", "sys.stdout.write", "sys.stderr.write")
FORGED = "a\x1b[2J\nseed9 finished\r\x9b\u2028\u202e\udce9"
SPELLED = r"a\x1b[2J\nseed9 finished\r\x9b\u2028\u202e\udce9"


def test_a_name_is_spelled_out_while_a_messages_lines_stay(capsys):
    show(f"é 猫 {FORGED}", "second")
    log(FORGED)
    warn(FORGED)
    with pytest.raises(SystemExit), exit_on_mistakes():
        raise SodlabError("Two faults.", FORGED)
    out, err = capsys.readouterr()
    assert out == f"é 猫 {SPELLED}\nsecond\n"
    assert err == f"{SPELLED}\nWarning: {SPELLED}\nError: Two faults.\n{SPELLED}\n"


def test_letters_that_the_locale_lacks_are_spelled_out(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    with exit_on_mistakes():
        show("café")
    assert sys.stdout.buffer.getvalue() == b"caf\\xe9\n"


def test_status_shows_no_forged_line(tiny_run, sodlab):
    tiny_run.update_record(status="failed", error=FORGED, best={"\x1b[1A": 0.5})
    tiny_run.path.rename(tiny_run.path.with_name("seed0\nseed1"))
    lines = sodlab("status", tiny_run.path.parent).out.splitlines()
    folder = rf"{tiny_run.path.parent}/seed0\nseed1"
    assert lines[2].split()[1:] == ["0", "failed", "8/8", r"\x1b[1A", "0.5000", folder]
    assert lines[3:] == [f"{folder}: {SPELLED}", "1 failed"]


def test_a_missing_file_is_named_on_one_line(sodlab):
    outcome = sodlab("predict", "ft", "a\x1b[2J\nb.png", "--out", "maps")
    assert r"a\x1b[2J\nb.png" in outcome.err
    assert "\x1b" not in outcome.err


@pytest.mark.slow
def test_hydras_list_of_jobs_is_spelled_out(sodlab):
    outcome = sodlab("train", "-m", "study='a\x1b[2J\nb',c", "init_from=missing")
    assert r"#0 : study='a\x1b[2J\nb'" in outcome.out
    assert r"Refused: study=a\x1b[2J\nb" in outcome.err
    assert "\x1b" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("output_root='out\necho forged'", "Choose another output_root"),
        ("output_root=out%j", "Choose another output_root"),
        ("output_root=out%4u", "Choose another output_root"),
        ("hydra.launcher.comment='a\necho forged'", "hydra.launcher.comment holds a line break"),
        ("+hydra.launcher.additional_parameters={note:'a\nb'}", "additional_parameters holds"),
    ],
)
def test_what_a_batch_file_would_act_on_is_refused(sodlab, tmp_path, monkeypatch, override, named):
    monkeypatch.setenv("PATH", "")  # no sbatch is within reach, whatever happens
    outcome = sodlab("train", "-m", "hydra/launcher=slurm", override)
    assert outcome.status == 1
    assert named in outcome.err
    assert not any(tmp_path.iterdir())


def test_so_is_such_a_working_directory(sodlab, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    (folder := tmp_path / "a\nb").mkdir()
    monkeypatch.chdir(folder)
    assert "Choose another output_root" in sodlab("train", "-m", "hydra/launcher=slurm").err


@pytest.mark.slow
def test_only_the_console_prints():
    def prints(node):
        return isinstance(node, ast.Call) and ast.unparse(node.func) in PRINTERS

    sources = list(Path(console.__file__).parent.rglob("*.py"))
    assert len(sources) > 100
    suspects = [file for file in sources if re.search("print|echo|sys.std", file.read_text())]
    assert not [f for f in suspects if any(map(prints, ast.walk(ast.parse(f.read_text()))))]


@pytest.mark.slow
def test_each_fault_of_a_set_has_one_line(sodlab, tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
        for name in ("a\x1b[2J\nforged", "b"):
            (tmp_path / folder / f"{name}.png").write_text("no picture")
    own = ("dataset=folder", "dataset.images=images", "dataset.masks=masks")
    for outcome in (sodlab("data", "check", *own), sodlab("preview", *own)):
        lines = (outcome.out + outcome.err).splitlines()
        faults = [line for line in lines if ".png" in line]
        assert len(faults) > 1
        assert any(r"a\x1b[2J\nforged.png" in line for line in faults)
        assert not any(line.startswith("forged") or "\x1b" in line for line in lines)
