import tempfile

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
