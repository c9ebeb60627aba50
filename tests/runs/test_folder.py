import json
import threading

import pytest

from sodlab.errors import SodlabError
from sodlab.runs.folder import RunFolder, runs_below


def test_a_second_worker_waits_for_the_folder(tmp_path, capsys):
    folder, entered = RunFolder(tmp_path), threading.Event()

    def work():
        with folder.locked():
            entered.set()

    second = threading.Thread(target=work)
    with folder.locked():
        second.start()
        assert folder.is_locked()
        assert not entered.wait(2)
    second.join()
    assert entered.is_set()
    assert not folder.is_locked()
    assert "Waiting for another process" in capsys.readouterr().err


def test_the_hash_finds_a_run_under_an_old_label(tmp_path):
    (tmp_path / "old-label-abc").mkdir()
    assert RunFolder.of(tmp_path, "new", "abc", 1).path == tmp_path / "old-label-abc/seed1"
    assert RunFolder.of(tmp_path, "new", "abd", 1).path == tmp_path / "new-abd/seed1"


def test_runs_are_listed_by_seed_without_superseded_ones(tmp_path):
    for name in ("a/seed10", "a/seed2", "a/superseded/1/seed2", "b/seed0"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "run.json").touch()
    names = [str(run.path.relative_to(tmp_path)) for run in runs_below(tmp_path)]
    assert names == ["a/seed2", "a/seed10", "b/seed0"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "newer sodlab"),
        ({"format": None}, "not written by sodlab"),
        ({"updates": "many"}, "damaged in: updates"),
    ],
)
def test_a_record_that_cannot_be_trusted_is_refused(tiny_run, change, message):
    file = tiny_run.path / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(SodlabError, match=message):
        RunFolder.existing(tiny_run.path)


def test_a_variant_folder_is_answered_with_its_seed(tiny_run):
    with pytest.raises(SodlabError, match=f"such as {tiny_run.path}"):
        RunFolder.existing(tiny_run.path.parent)
