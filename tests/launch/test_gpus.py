import tempfile

import pytest

from sodlab.launch.gpus import claimed_gpus


def test_jobs_get_other_gpus_and_a_waiting_one_can_give_up(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with claimed_gpus(2) as first:
        assert first == {"CUDA_VISIBLE_DEVICES": "4,5"}
        patience = iter([False] * 3)
        with claimed_gpus(2, lambda: next(patience, True)):
            assert next(patience, None) is None
        with claimed_gpus(1) as second:
            assert second == {"CUDA_VISIBLE_DEVICES": "6"}


@pytest.fixture
def claim(tmp_path, monkeypatch):
    """Claims GPUs as a process would that sees only some of the machine's, or gives up soon."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def claimed(visible, uuids, count=1, gives_up=None):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        monkeypatch.setattr("subprocess.check_output", lambda *_, **__: uuids.replace(" ", "\n"))
        patience = iter([False] * 2)
        return claimed_gpus(count, gives_up or (lambda: next(patience, True)))

    return claimed


def test_a_gpu_is_known_by_its_uuid(claim):
    with claim("0", "GPU-aa"), claim("0", "GPU-bb") as other_allocation:
        assert other_allocation == {"CUDA_VISIBLE_DEVICES": "0"}
        with claim("GPU-b,2", "GPU-aa GPU-bb GPU-cc") as by_name:
            assert by_name == {"CUDA_VISIBLE_DEVICES": "2"}


def test_a_job_that_waits_holds_up_none_that_wants_other_gpus(claim):
    machine, got = "GPU-aa GPU-bb", []

    def meanwhile():
        got.append(None)
        if len(got) < 3:  # it has its turn, and has tried once
            return False
        with claim("1", machine) as free:
            got.append(free)
        return True

    with claim("0", machine), claim("1,0", machine, count=2, gives_up=meanwhile):
        assert got[-1] == {"CUDA_VISIBLE_DEVICES": "1"}
