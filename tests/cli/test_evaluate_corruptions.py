"""`sodlab evaluate --corrupt`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sodlab.data.corruptions import CorruptedSample
from sodlab.data.synthetic import Scene
from sodlab.engine.loading import load_predictor
from sodlab.runs.documents import write_document
from sodlab.runs.folder import RunFolder
from sodlab.runs.results import Corruption, read_result
from tests.tiny import own_test_set, write_scenes

pytestmark = pytest.mark.slow

NOISE = ("--corrupt", "noise", "--severity", "3")
BASELINE = RunFolder(Path("outputs/baselines/ft"))


@pytest.fixture
def own(tmp_path):
    return own_test_set(write_scenes(tmp_path / "set", 3, seed=7))


def stamps(folder):
    return {file.stem: file.stat().st_mtime_ns for file in folder.path.glob("results/*.json")}


def test_runs_and_baselines_get_the_same_corrupted_pixels(sodlab, tiny_run, own):
    outcome = sodlab("evaluate", tiny_run.path, "ft", *own, "batch_size=1", *NOISE, "--save-maps")
    assert outcome.out.count("own@noise3") == 2
    image, fingerprints = CorruptedSample(Scene(7, 2, "clean"), "noise", 3).image(), set()
    for model, folder in ((tiny_run.path, tiny_run), ("ft", BASELINE)):
        saved = Image.open(folder.maps_folder("own@noise3") / "scene_00002.png")
        assert np.array_equal(saved, load_predictor(model, accelerator="cpu")(image))
        clean, noisy = (read_result(folder.result_file(name)) for name in ("own", "own@noise3"))
        assert noisy.corruption == Corruption(kind="noise", severity=3, clean_set="own")
        assert clean.corruption is None
        assert noisy.mask_fingerprint == clean.mask_fingerprint
        assert noisy.scores != clean.scores
        assert noisy.fingerprint != clean.fingerprint
        fingerprints.add(noisy.fingerprint)
    assert len(fingerprints) == 1


@pytest.mark.exhaustive
def test_a_repeat_scores_only_what_is_new(sodlab, tiny_run, own):
    command = ("evaluate", tiny_run.path, "ft", *own, "--corrupt", "jpeg", "--severity")
    assert sodlab(*command, "1").status == 0
    of_run, of_baseline = stamps(tiny_run), stamps(BASELINE)
    assert sodlab(*command, "5,1").status == 0
    assert stamps(tiny_run).items() > of_run.items()
    assert stamps(BASELINE)["own@jpeg1"] == of_baseline["own@jpeg1"]
    assert "own@jpeg5" in stamps(BASELINE)


def test_corruptions_are_archived_with_their_clean_result(sodlab, own):
    assert sodlab("evaluate", "ft", *own, *NOISE).status == 0
    assert "own@noise3 goes with" in sodlab("evaluate", "ft", *own, "protocol=ida").err
    assert list(stamps(BASELINE)) == ["own"]


def test_the_count_of_training_images_carries_over(sodlab, tiny_run):
    file = tiny_run.result_file("synthetic_clean")
    write_document(file, read_result(file).model_copy(update={"trained_on": 2}))
    assert sodlab("evaluate", tiny_run.path, *NOISE).status == 0
    assert read_result(tiny_run.result_file("synthetic_clean@noise3")).trained_on == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--corrupt", "blur,nosie"], "Did you mean 'noise'?"),
        (["--corrupt", ""], "Choose from: blur"),
        (["--corrupt", "blur", "--severity", "0,6"], "from 1 to 5"),
        (["--severity", "1"], "needs a corruption"),
    ],
)
def test_bad_flags(sodlab, flags, message):
    outcome = sodlab("evaluate", "ft", *flags)
    assert outcome.status == 1
    assert message in outcome.err
