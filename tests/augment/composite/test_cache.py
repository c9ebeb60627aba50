import multiprocessing
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from sodlab.augment import ANDA, IDA, Epoch, OpenCVInpainter
from sodlab.augment.composite.cache import Cache
from sodlab.augment.composite.compositor import CacheCompositor
from sodlab.data import FolderSet
from sodlab.data.boxes import bounding_box
from sodlab.data.findings import Findings
from sodlab.errors import SodlabError
from tests.augment.sets import Pair, photographs, split_of
from tests.data.files import box, photograph

FIRST, TELEA = Epoch(0, 2), OpenCVInpainter()


@dataclass(frozen=True)
class Watched(OpenCVInpainter):
    """Notes each image in `log`, and dies at the one called `fatal`."""

    log: Path = Path()
    fatal: str = ""

    def background(self, name, image, hole):
        if name == self.fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        with self.log.open("a") as file:
            file.write(f"{name}\n")
        return super().background(name, image, hole)


def prepared(root, samples, method=IDA(), inpainter=TELEA, fingerprint="set"):  # noqa: B008
    return Cache.prepare(split_of(samples, root, fingerprint), method, inpainter)


def content(cache):
    return {file.name: file.read_bytes() for file in cache.folder.rglob("*.safetensors")}


def in_processes(count, *arguments):
    fork = multiprocessing.get_context("fork")
    processes = [fork.Process(target=prepared, args=arguments) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    return [process.exitcode for process in processes]


@pytest.mark.parametrize("method", [IDA(), ANDA()])
def test_unusable_masks_are_skipped_with_a_count(tmp_path, capsys, method):
    empty, pixel, specks, line = (box(inside=0) for _ in range(4))
    pixel[5, 5] = specks[5, 5] = specks[25, 25] = line[5] = 255
    masks = [empty, box(), box(outside=255), pixel, box(), empty, specks, line]
    samples = [Pair(str(seed), photograph(seed), mask) for seed, mask in enumerate(masks)]
    cache = prepared(tmp_path, samples, method)
    assert (cache.sources.tolist(), cache.matches.tolist()) == ([1, 4], [[4], [1]])
    counts = "2 with an empty mask, 3 with a tiny object, 1 with no background"
    assert f"6 of 8 images give no composite: {counts}." in capsys.readouterr().err
    assert not CacheCompositor(method, prepared(tmp_path, samples[:1], method)).sources
    assert "Warning: 1 of 1 images" in capsys.readouterr().err


@pytest.mark.parametrize("method", [IDA(), ANDA()])
def test_a_set_of_one_image_uses_its_own_background(tmp_path, method):
    cache = prepared(tmp_path, photographs(1), method)
    composite = CacheCompositor(method, cache).fixed(0, 22, FIRST)
    assert np.array_equal(composite.background, cache.background(0)[0])
    assert bounding_box(composite.mask) == composite.box


@pytest.mark.parametrize(
    ("method", "areas"),
    [(IDA(), [0.0875, 0.15, 0.25] * 2), (ANDA(), [0.05, 0.15, 0.65, 0.75, 0.85, 0.05])],
)
def test_fixed_composites_take_the_size_classes_in_turn(tmp_path, method, areas):
    mask = np.pad(np.full((60, 60), 255, np.uint8), 30)
    samples = [Pair(str(seed), photograph(seed, (120, 120)), mask) for seed in range(6)]
    compositor = CacheCompositor(method, prepared(tmp_path, samples, method))
    made = [[compositor.fixed(index, seed, FIRST) for index in range(6)] for seed in range(20)]
    found = np.mean([[composite.mask.mean() / 255 for composite in row] for row in made], axis=0)
    assert found == pytest.approx(areas, rel=0.08)


def test_fresh_composites_draw_on_eight_backgrounds_and_every_size_class(tmp_path):
    cache = prepared(tmp_path, photographs(12))
    compositor, random = CacheCompositor(IDA(), cache), np.random.default_rng(0)
    made = [compositor.fresh(3, random, FIRST) for _ in range(80)]
    allowed = {cache.background(position)[0].tobytes() for position in cache.matches[3]}
    assert len(allowed) == 8
    assert {composite.background.tobytes() for composite in made} == allowed
    areas = [composite.mask.mean() / 255 for composite in made]
    assert set(np.digitize(areas, [0.1, 0.2])) == {0, 1, 2}


def test_the_key_follows_the_data_and_the_slow_steps_alone(tmp_path):
    samples = photographs(3)
    first = prepared(tmp_path, samples).folder
    assert prepared(tmp_path, samples, IDA(opacity=1, size_classes=[(0.1, 0.1)])).folder == first
    others = [
        prepared(tmp_path, samples[:2]),
        prepared(tmp_path, samples, fingerprint="changed"),
        prepared(tmp_path, samples, inpainter=OpenCVInpainter(radius=4)),
        prepared(tmp_path, samples, IDA(hole_margin=6)),
        prepared(tmp_path, samples, ANDA(hole_margin=5, merge_margin=0, feather=5)),
    ]
    assert len({first, *(cache.folder for cache in others)}) == 6


@pytest.mark.slow
def test_a_killed_build_goes_on_where_it_stopped(tmp_path):
    samples, log = photographs(60), tmp_path / "log"
    fatal = Watched(log=tmp_path / "first", fatal="photo50")
    assert in_processes(1, tmp_path / "a", samples, IDA(), fatal) == [-signal.SIGKILL]
    done = len(list((tmp_path / "a").rglob("*.safetensors")))
    resumed = prepared(tmp_path / "a", samples, inpainter=Watched(log=log))
    assert 10 < done == 60 - len(log.read_text().split())
    assert content(resumed) == content(prepared(tmp_path / "b", samples))


@pytest.mark.slow
def test_of_33_jobs_that_start_together_one_builds(tmp_path):
    samples, log = photographs(40), tmp_path / "log"
    assert in_processes(33, tmp_path, samples, IDA(), Watched(log=log)) == [0] * 33
    assert sorted(log.read_text().split()) == sorted(sample.name for sample in samples)


def test_a_damaged_file_is_named_with_the_remedy(tmp_path):
    cache = prepared(tmp_path, photographs(2))
    file = next(cache.folder.rglob("000001.*"))
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(SodlabError, match=rf"000001.*delete {cache.folder}"):
        cache.background(1)


def test_a_place_that_cannot_hold_the_cache(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SodlabError, match="Set cache_root"):
        prepared(tmp_path / "file", photographs(2))


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.realdata
def test_idas_boxes_on_duts_have_the_papers_sizes_and_spread_wider(tmp_path, real_data):
    images, masks = (real_data / f"DUTS-TR/DUTS-TR-{kind}" for kind in ("Image", "Mask"))
    samples = FolderSet(images=images, masks=masks).find_pairs(Findings("dataset"))[::22]
    compositor = CacheCompositor(IDA(), prepared(tmp_path, samples))
    made = [compositor.fixed(source, 22, FIRST).mask for source in compositor.sources]

    def boxes(masks):
        shares = np.array([np.divide(bounding_box(mask), mask.shape * 2) for mask in masks])
        return shares[:, :2] + shares[:, 2:] / 2, shares[:, 2:].prod(axis=1)

    (before, _), (after, areas) = boxes(sample.mask() for sample in samples), boxes(made)
    low, high = np.resize([(0.075, 0.1), (0.1, 0.2), (0.2, 0.3)], (len(made), 2)).T
    # Sides are rounded to whole pixels, and an object that would not fit is made smaller.
    assert (areas <= 1.02 * high).all()
    assert (areas >= 0.98 * low).mean() > 0.9
    assert (after.std(axis=0) > 2 * before.std(axis=0)).all()
