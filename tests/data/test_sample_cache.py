"""The cache of large photographs changes speed, and never a pixel."""

import multiprocessing
import os
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sodlab.data.batches import ScoringSamples
from sodlab.data.io.masks.reading import MaskReading
from sodlab.data.loading import PairLoader, ValidationSamples
from sodlab.data.resizing import resize_input
from sodlab.data.sample_cache import SampleCache
from sodlab.errors import SodlabError
from tests.data.files import edit_unseen
from tests.data.large import inspected, write_large

ENTRY = 32 * 32 * 4 + 4


@pytest.fixture(autouse=True)
def one_shard(monkeypatch):
    monkeypatch.setattr("sodlab.data.sample_cache._SHARDS", 1)
    monkeypatch.setattr("sodlab.data.sample_cache._LEFT_FOR_CHECKPOINTS", 0)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return inspected(write_large(tmp_path_factory.mktemp("large"), 3)).samples


def loader(root, entries=100, size=32):
    return PairLoader(size, resizes_first=True, cache=SampleCache(root, entries * ENTRY))


def files_in(root):
    return {file: file.stat().st_ino for file in root.glob("samples/*/*")}


def assert_loads(load, samples):
    for sample in samples:
        expected = [resize_input(part, (32, 32)) for part in (sample.image(), sample.mask())]
        assert np.array_equal(load.stacked(sample), np.dstack(expected))


def in_processes(count, work):
    processes = [multiprocessing.get_context("fork").Process(target=work) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    return [process.exitcode for process in processes]


def test_another_job_opens_none_of_the_photographs(tmp_path, samples, monkeypatch):
    cold = loader(tmp_path).stacked(samples[0])
    assert_loads(loader(tmp_path), samples[:1])
    monkeypatch.delattr("sodlab.data.file_pairs._read")
    assert np.array_equal(loader(tmp_path).stacked(samples[0]), cold)


def test_another_reading_or_size_has_an_entry_of_its_own(tmp_path, samples):
    sample = samples[0]
    loader(tmp_path).stacked(sample)
    loader(tmp_path, size=(16, 64)).stacked(sample)
    metadata = sample.metadata._replace(is_mask_plain=False)
    inverted = replace(sample, mask_reading=MaskReading(foreground="dark"), metadata=metadata)
    assert_loads(loader(tmp_path), [inverted])
    assert len(files_in(tmp_path)) == 3


@pytest.mark.parametrize("has_change_times", [True, False])
@pytest.mark.parametrize("kind", ["image", "mask"])
def test_an_edit_that_keeps_size_and_time_is_noticed(tmp_path, monkeypatch, kind, has_change_times):
    monkeypatch.setattr("sodlab.data.io.stamps._HAS_CHANGE_TIMES", has_change_times)
    (sample,) = inspected(write_large(tmp_path, 1)).samples
    loader(tmp_path).stacked(sample)
    getattr(sample, f"{kind}_path").touch()
    assert_loads(loader(tmp_path), [sample])

    (sample,) = inspected(tmp_path).samples
    edit_unseen(getattr(sample, f"{kind}_path"))
    time.sleep(0.03)  # so that it has a stamp again
    with pytest.raises(SodlabError, match="has changed since"):
        loader(tmp_path).stacked(sample)


def test_a_file_with_new_pixels_gets_a_new_entry(tmp_path, samples):
    loader(tmp_path).stacked(inspected(write_large(tmp_path, 1)).samples[0])
    shutil.copy(samples[1].image_path, tmp_path / "images/0.jpg")
    assert_loads(loader(tmp_path), inspected(tmp_path).samples)


def test_damaged_entries_are_written_anew(tmp_path, samples):
    assert_loads(loader(tmp_path), samples)
    sound = {file: file.read_bytes() for file in files_in(tmp_path)}
    cut, flipped, swapped = sound
    cut.write_bytes(sound[cut][:100])
    flipped.write_bytes(bytes([sound[flipped][0] ^ 1]) + sound[flipped][1:])
    swapped.write_bytes(sound[cut])
    assert_loads(loader(tmp_path), samples)
    assert {file: file.read_bytes() for file in files_in(tmp_path)} == sound


def test_a_full_cache_keeps_its_jobs_entries_and_evicts_older_ones(tmp_path, samples):
    load = loader(tmp_path, entries=2)
    load = replace(load, cache=replace(load.cache, opened_at=time.time() - 5))
    assert_loads(load, samples)
    first, second = held = files_in(tmp_path)
    assert_loads(load, samples[::-1])
    assert files_in(tmp_path) == held

    os.utime(first, (0, 0))
    os.utime(second, (1, 1))
    (foreign := first.with_name("notes.txt")).write_text("mine")
    os.utime(foreign, (0, 0))
    assert_loads(load, samples[2:])
    assert files_in(tmp_path).keys() & {first, second, foreign} == {second, foreign}
    assert len(files_in(tmp_path)) == 3


@pytest.mark.slow
def test_writers_side_by_side_keep_the_limit(tmp_path, samples):
    assert in_processes(3, lambda: assert_loads(loader(tmp_path, 2), samples)) == [0] * 3
    assert len(files_in(tmp_path)) <= 2
    assert_loads(loader(tmp_path, 2), samples)


def test_what_a_killed_writer_leaves_is_never_read_and_makes_room(tmp_path, samples):
    def killed():
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        loader(tmp_path).stacked(samples[0])

    assert in_processes(1, killed) == [-signal.SIGKILL]
    (partial,) = files_in(tmp_path)
    os.utime(partial, (0, 0))
    assert_loads(loader(tmp_path, entries=1), samples[:1])
    assert [file.suffix for file in files_in(tmp_path)] == [".pixels"]


@pytest.mark.parametrize("trouble", ["full", "nearly full", "read-only", "link", "off"])
def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, samples, monkeypatch, trouble):
    def fail(*_, **__):
        raise OSError(trouble)

    if trouble == "full":
        monkeypatch.setattr(os, "fsync", fail)
    elif trouble == "nearly full":
        monkeypatch.setattr("sodlab.data.sample_cache._LEFT_FOR_CHECKPOINTS", 10**18)
    elif trouble == "read-only":  # permissions would not stop root
        monkeypatch.setattr(Path, "mkdir", fail)
    elif trouble == "link":
        (tmp_path / "elsewhere").mkdir()
        (tmp_path / "samples").symlink_to("elsewhere")
    assert_loads(loader(tmp_path, entries=0 if trouble == "off" else 9), samples[:1])
    assert not files_in(tmp_path)


@pytest.mark.parametrize("image_size", [32, None])
def test_validation_has_the_pixels_of_prediction(tmp_path, samples, image_size):
    expected = ScoringSamples(samples, image_size)[0]
    for _ in ("cold", "warm"):
        validation = ValidationSamples(samples, image_size, loader(tmp_path).cache)
        names, (given,), (mask,), _ = validation[0]
        assert (names, given.size) == (expected.names, expected.inputs[0].size)
        assert np.array_equal(given.image, expected.inputs[0].image)
        assert np.array_equal(mask, expected.masks[0])
    assert len(files_in(tmp_path)) == bool(image_size)
