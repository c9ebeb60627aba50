"""Each check of the machine can fail, and then names a remedy."""

import errno
import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from sodlab.config.compose import compose_settings
from sodlab.doctor import loaders, storage
from sodlab.doctor.driver import check_driver
from sodlab.doctor.presets import check_presets, check_set, chosen_sets
from sodlab.doctor.tracking import check_wandb
from sodlab.errors import SodlabError
from tests.tiny import write_scenes
from tests.training.test_gpu_support import CUDA_13, pretend_gpus
from tests.training.test_wandb_client import client, serving  # noqa: F401


def pretend_free(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))


def test_every_visible_gpu_needs_kernels(monkeypatch):
    settings = compose_settings([])
    pretend_gpus(monkeypatch, CUDA_13, (9, 0))
    assert check_driver(settings).status == "ok"
    pretend_gpus(monkeypatch, CUDA_13, (9, 0), (7, 0))
    with pytest.raises(SodlabError, match=r"(?s)no kernels for GPU 1.*cu126"):
        check_driver(settings)


def test_the_cpu_is_refused_what_a_run_would_be():
    two_nodes = ["trainer.accelerator=cpu", "trainer.num_nodes=2", "trainer.sync_batchnorm=true"]
    with pytest.raises(SodlabError, match="needs GPUs"):
        check_driver(compose_settings(two_nodes))


def test_jobs_side_by_side_each_have_a_runs_workers(monkeypatch, tmp_path):
    monkeypatch.setattr(loaders, "_SHARED_MEMORY", tmp_path)
    monkeypatch.setattr("sodlab.training.hardware.usable_cores", lambda: 16)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    pretend_free(monkeypatch, 1e10)
    assert " 32 workers" in loaders.check_shared_memory(compose_settings([]), 4).message


def test_cores_are_shared_by_the_gpus(monkeypatch):
    monkeypatch.setattr(loaders, "usable_cores", lambda: 8)
    assert [loaders.check_cores(gpus).status for gpus in (0, 1, 4)] == ["skipped", "ok", "warning"]
    with pytest.raises(SodlabError, match="--cpus-per-gpu"):
        loaders.check_cores(8)


def test_dockers_shared_memory_is_too_small_for_eight_workers(monkeypatch, tmp_path):
    monkeypatch.setattr(loaders, "_SHARED_MEMORY", tmp_path)
    pretend_free(monkeypatch, 64 * 2**20)
    assert loaders.check_shared_memory(compose_settings(["workers=2"]), 1).status == "ok"
    with pytest.raises(SodlabError, match=r"(?s)8 workers need 134 MB.*--shm-size"):
        loaders.check_shared_memory(compose_settings(["workers=2"]), 4)


@pytest.mark.parametrize(("free", "status"), [(1e11, "ok"), (5e9, "warning"), (1e8, None)])
def test_free_space(monkeypatch, tmp_path, free, status):
    pretend_free(monkeypatch, free)
    with nullcontext() if status else pytest.raises(SodlabError, match="change output_root"):
        assert storage.check_space(tmp_path / "new", "output_root").status == status


def test_a_root_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SodlabError, match=r"(?s)Nothing can be written.*Set cache_root"):
        storage.check_locks(tmp_path / "file" / "cache", "cache_root")


def test_locks_that_exclude_nobody(monkeypatch, tmp_path):
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    with pytest.raises(SodlabError, match=r"(?s)Locks.*do not work.*Set output_root"):
        storage.check_locks(tmp_path, "output_root")
    assert not any(tmp_path.iterdir())


def test_a_file_system_without_locks(monkeypatch, tmp_path):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", flock)
    with pytest.raises(SodlabError, match=r"has no locks.*`flock`"):
        storage.check_locks(tmp_path, "output_root")
    assert not any(tmp_path.iterdir())


def test_a_root_that_is_a_link(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    assert storage.check_locks(tmp_path / "link", "output_root").status == "ok"


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_preset_may_be_absent_but_not_damaged(tmp_path):
    settings = compose_settings([f"data_root='{tmp_path}'"])
    write_scenes(tmp_path / "ECSSD", 3)
    (tmp_path / "ECSSD/masks/scene_00001.png").unlink()
    with pytest.raises(SodlabError, match=r"^test_sets=\[ecssd\]: .*no mask.*Add their masks.*$"):
        check_presets(settings)


def test_a_chosen_set_must_be_there(tmp_path):
    chosen = chosen_sets(compose_settings([f"data_root='{tmp_path}'", "test_sets=[ecssd]"]), [])
    assert list(chosen) == ["test_sets.ecssd"]
    with pytest.raises(SodlabError, match="data_root"):
        check_set(*chosen.popitem())


def test_the_default_set_is_required_once_it_is_named():
    assert list(chosen_sets(compose_settings([]), ["dataset=duts"])) == ["dataset"]


@pytest.mark.slow
def test_wandb_is_asked_only_on_request(client, tmp_path):  # noqa: F811
    settings = compose_settings([])
    assert "wandb login" in check_wandb(settings, online=True).message
    with serving(401) as (url, requests):
        client(WANDB_BASE_URL=url, WANDB_API_KEY="0" * 40)
        assert check_wandb(settings, online=False).message.startswith("Runs log online")
        assert not requests
        assert not any(tmp_path.iterdir())
        with pytest.raises(SodlabError, match="WANDB_MODE=offline"):
            check_wandb(settings, online=True)
        assert requests


def test_a_misspelt_wandb_mode(client):  # noqa: F811
    client(WANDB_MODE="ofline")
    with pytest.raises(SodlabError, match="Check the WANDB_ variables"):
        check_wandb(compose_settings([]), online=False)
