"""Co-saliency: groups, the consensus step and CBCS."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sodlab as library
from sodlab.compare.figures import grid_rows
from sodlab.config.assembly import data_sets
from sodlab.config.compose import compose_settings
from sodlab.data import SyntheticGroups
from sodlab.engine.train import train
from sodlab.errors import SodlabError
from sodlab.inference import Consensus, Flip
from sodlab.inference.groups import Group
from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.sampled import sampled
from tests.tasks.checks import assert_resumes_exactly
from tests.tiny import overrides

RED, GREEN, BLUE, GREY = (220, 20, 20), (20, 200, 20), (20, 20, 220), (120, 120, 120)
BRIEF = (
    *("experiment=quickstart_cosaliency", "logger=none", "max_updates=2", "dataset.groups=2"),
    *("backbone.name=test_resnet", "model.widths=[8,8,8]", "image_size=32"),
    *("test_sets.synthetic_groups.groups=2", "test_sets.synthetic_groups.group_size=2"),
)


def scenes(groups, size, seed=3):
    return SyntheticGroups(groups=groups, group_size=size, seed=seed).inspect("set").samples


def write(samples, images, masks=None):
    for sample in samples:
        for folder, picture in ((images, sample.image()), (masks, sample.mask())):
            if folder:
                (file := Path(folder, f"{sample.name}.png")).parent.mkdir(0o777, True, True)
                Image.fromarray(picture).save(file)


def maps_in(folder):
    files = sorted(Path(folder).rglob("*.png"))
    return {file.relative_to(folder).as_posix(): np.array(Image.open(file)) for file in files}


def two_squares(left, right):
    image = np.full((40, 60, 3), GREY, np.uint8)
    image[14:26, 12:24], image[14:26, 36:48] = left, right
    return image


class Colours:
    """A model that finds all that is not grey, and whose features are the colours."""

    def __call__(self, image):
        return (image != GREY).any(axis=2).astype(np.float32)

    def features(self, image, grid):
        return image[::2, ::2] - np.float32(100)


def test_one_scene_does_not_tell_the_common_object_from_the_decoy():
    both = SyntheticGroups(groups=150, group_size=1, seed=3, marked="both").inspect("set").samples
    larger = brighter = 0
    for scene, every in zip(scenes(150, 1), both, strict=True):
        common, image = scene.mask() > 0, scene.image()
        decoy = (every.mask() > 0) & ~common
        larger += common.sum() > decoy.sum()
        brighter += image[common].mean() > image[decoy].mean()
    assert [larger, brighter] == pytest.approx([75, 75], abs=18)


def test_the_consensus_is_icnets():
    images = [two_squares(RED, GREEN), two_squares(BLUE, RED), two_squares(RED, BLUE)]
    model = Colours()
    features = [model.features(image, 0).reshape(-1, 3).astype(float) for image in images]
    features = [part / np.linalg.norm(part, axis=1, keepdims=True) for part in features]
    sums = [model(i)[::2, ::2].ravel() @ part for i, part in zip(images, features, strict=True)]
    cosines = [features[0] @ vector / np.linalg.norm(features[0] @ vector) for vector in sums]
    weights = np.exp([sum(own @ other for other in cosines) for own in cosines])
    agreed = np.average(cosines, axis=0, weights=weights).reshape(20, 30)
    expected = (agreed - agreed.min()) / np.ptp(agreed)

    found = Consensus().for_group(Group.of(*images), model)(images[0], model)
    assert found[20, [18, 42]] == pytest.approx(expected[10, [9, 21]], abs=1e-5)
    assert found[20, 18] > 0.9 > 0.1 > found[20, 42]
    assert not found[:10].any()


def test_an_image_in_which_nothing_is_salient_has_no_say():
    images, empty, model = [two_squares(RED, GREEN)] * 2, two_squares(GREY, GREY), Colours()
    steps = (Consensus().for_group(Group.of(*group), model) for group in (images, [*images, empty]))
    np.testing.assert_array_equal(*(step(images[0], model) for step in steps))
    assert not Consensus()(empty, model).any()


@pytest.mark.slow
def test_cbcs_dims_what_the_group_does_not_share():
    decoys = GREEN, BLUE, (220, 220, 20), (220, 20, 220)
    images = [two_squares(RED, decoy) for decoy in decoys]
    cbcs = library.load("cbcs")
    maps = cbcs.predict_group(images)
    assert all(levels[20, 18] > 2 * int(levels[20, 42]) for levels in maps)
    assert cbcs(images[1])[20, 42] >= cbcs(images[1])[20, 18]  # alone, blue stands out more
    np.testing.assert_array_equal(maps, cbcs.predict_group(images[::-1])[::-1])


@pytest.mark.slow
@pytest.mark.realdata
def test_cbcs_agrees_with_its_authors_maps(real_data):
    files = sorted((real_data / "iCoseg/images/football_player").iterdir())
    published = real_data / "published/maps/CBCS/iCoseg/football_player"
    theirs = [np.array(Image.open(published / f"{file.stem}.png").convert("L")) for file in files]
    pairs = list(zip(library.load("cbcs").predict_group(files), theirs, strict=True))
    assert np.median([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in pairs]) >= 0.9
    assert np.median([abs(a.mean() / b.mean() - 1) for a, b in pairs]) < 0.2  # so, not stretched


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", ["cbcs", "consensus"])
def test_any_group_gives_finite_maps(model, shared_run):
    noise = np.random.default_rng(0).integers(256, size=(3, 900, 3), dtype=np.uint8)
    odd = [noise, noise[:1, :1], noise[:, :40, 0], np.zeros((8, 8, 3), np.uint8)]
    predictor = library.load("cbcs")
    if model == "consensus":  # whose wrapper refuses NaN
        predictor = library.load(shared_run().path, postprocess=[Consensus()])
    maps = [*predictor.predict_group(odd), *map(predictor, odd)]
    assert [levels.shape for levels in maps] == [image.shape[:2] for image in odd] * 2
    assert predictor.predict_group([]) == []
    np.testing.assert_array_equal(predictor.predict_group(odd[:1])[0], predictor(odd[0]))


@pytest.mark.slow
@pytest.mark.parametrize("model", sampled(["consensus", "cbcs"], 0))
def test_a_map_depends_on_its_whole_group_and_on_nothing_else(model, shared_run, sodlab):
    run = shared_run().path
    command = ["cbcs"] if model == "cbcs" else [run, "--postprocess", "flip,consensus"]
    write(samples := scenes(2, 3), "images", "masks")
    files = sorted(Path("images/group_001").iterdir())

    def predicted(out, *inputs, status=0):
        assert sodlab("predict", *command, *inputs, "--out", out).status == status
        return maps_in(out)

    every = predicted("every", "images")
    alone = predicted("alone", *files[::-1], "--batch-size", 1)
    for name, levels in alone.items():
        np.testing.assert_array_equal(levels, every[f"group_001/{name}"])
    fewer = predicted("fewer", *files[:2])
    assert not np.array_equal(fewer[files[0].name], alone[files[0].name])

    Path("blocked").mkdir()
    Image.new("L", (1, 1)).save(f"blocked/{files[2].name}")
    Path("images/group_001/broken.png").write_text("no picture")
    blocked = predicted("blocked", "images/group_001", status=1)
    np.testing.assert_array_equal(blocked[files[0].name], alone[files[0].name])
    Path("images/group_001/broken.png").unlink()

    steps = [Flip(), Consensus()] * (model != "cbcs")
    predictor = library.load(command[0], postprocess=steps)
    in_python = predictor.predict_group(sample.image() for sample in samples[3:])
    np.testing.assert_array_equal(in_python, list(alone.values()))

    own = ["test_sets=[]", "+test_sets.own={images:images,masks:masks}"]
    own += ["postprocess=[flip,consensus]"] * (model != "cbcs")
    subject = "cbcs" if model == "cbcs" else run / "checkpoints/best.ckpt"
    assert sodlab("evaluate", subject, *own, "--save-maps").status == 0
    (saved,) = Path("outputs").rglob("maps/own")
    np.testing.assert_equal(maps_in(saved), every)


@pytest.mark.exhaustive
@pytest.mark.slow
def test_train_tests_with_and_without_the_step_which_is_no_part_of_the_run(sodlab, tmp_path):
    assert sodlab("train", *BRIEF, "postprocess=[]").status == 0
    (run,) = runs_below(tmp_path / "outputs")
    before = run.checkpoint_file("last").read_bytes(), run.config_file.read_text()
    assert (run.record().updates, run.postprocessed_folders()) == (2, [])

    assert "Post-processing: consensus." in sodlab("train", *BRIEF).out
    assert (run.checkpoint_file("last").read_bytes(), run.config_file.read_text()) == before
    (folder,) = run.postprocessed_folders()
    assert read_result(folder.result_file("synthetic_groups")).n == 4
    found = library.results("outputs", postprocess="all")
    assert len(found) == len(set(found["mae"])) == 2


@pytest.mark.slow
def test_the_grid_of_a_comparison_shows_the_maps_that_were_scored(sodlab, monkeypatch):
    drawn = []

    def fetch_rows(*arguments, real=grid_rows.fetch_rows):
        drawn.extend(real(*arguments)[0])
        raise SodlabError("Nothing needs to be drawn.")

    monkeypatch.setattr(grid_rows, "fetch_rows", fetch_rows)
    write(samples := scenes(2, 2), "CoCA/images", "CoCA/masks")
    assert sodlab("evaluate", "cbcs", "test_sets=[coca]", "data_root=.").status == 0
    sodlab("compare", "outputs", "--row", samples[3].name, "--extremes", "0", "--data-root", ".")
    _, expected = library.load("cbcs").predict_group(sample.image() for sample in samples[2:])
    np.testing.assert_array_equal(drawn[0].maps["cbcs"], expected)


@pytest.mark.slow
def test_mistakes_are_named(shared_run):
    image = two_squares(RED, GREEN)
    with pytest.raises(SodlabError, match="hc is a baseline, which has no features"):
        library.load("hc", postprocess=[Consensus()])(image)
    for one in (image, "folder", Path("folder")):
        with pytest.raises(SodlabError, match="Expected a list of images"):
            library.load("cbcs").predict_group(one)
    with pytest.raises(SodlabError, match="group_size must lie in"):
        SyntheticGroups(groups=1, group_size=0, seed=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "images", "masks"),
    sampled(
        [
            ("coca", "CoCA/image", "CoCA/binary"),
            ("cosod3k", "images/CoSOD3k", "gts/CoSOD3k"),
            ("cosod3k", "CoSOD3k/Image", "CoSOD3k/GroundTruth"),
            ("cosal2015", "CoSal2015/Image", "CoSal2015/GT"),
            ("icoseg", "iCoseg/images", "iCoseg/ground_truth"),
            ("msrc", "MSRC/images", "MSRC/masks"),
        ],
        0,
        1,
    ),
)
def test_a_preset_finds_its_groups_in_which_names_repeat(name, images, masks, tmp_path):
    write(samples := scenes(2, 2), tmp_path / images, tmp_path / masks)
    settings = compose_settings([f"test_sets=[{name}]", f"data_root='{tmp_path}'"])
    ((key, preset),) = data_sets(settings, training=False).items()
    found = preset.inspect(key)
    assert not found.faults
    assert [sample.name for sample in found.samples] == [sample.name for sample in samples]
    np.testing.assert_array_equal(found.samples[3].mask(), samples[3].mask())


@pytest.mark.exhaustive
def test_a_network_without_a_backbone_is_refused_and_keeps_its_plain_results(tmp_path):
    u2net = ("model=u2netp", "backbone=none", "model.width=0.125", "max_updates=1")
    given = [
        line for line in overrides(*u2net) if not line.startswith(("backbone.", "model.widths"))
    ]
    settings = compose_settings([*given, f"output_root='{tmp_path}'", "postprocess=[consensus]"])
    with pytest.raises(SodlabError, match="U2NetP has no backbone"):
        train(settings)
    (run,) = runs_below(tmp_path)
    assert (run.record().status, run.result_file("synthetic_clean").exists()) == ("finished", True)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("trusting")
@pytest.mark.parametrize("probe", ["kill", "terminate"])
def test_a_resumed_run_has_the_same_scores_with_the_step(sodlab, probe):
    changes = *BRIEF, "max_updates=null", "epochs=2", "dataset.group_size=6", "batch_size=4"
    resumed, unbroken = (
        read_result(run.postprocessed_folders()[0].result_file("synthetic_groups")).scores
        for run in assert_resumes_exactly(sodlab, changes, probe)
    )
    assert resumed == unbroken


@pytest.mark.exhaustive
def test_two_devices_test_with_the_step(sodlab, tmp_path):
    assert "consensus" in sodlab("train", *BRIEF, "trainer.devices=2").out
    (run,) = runs_below(tmp_path / "outputs")
    assert len(run.postprocessed_folders()) == 1


@pytest.mark.exhaustive
def test_the_group_beats_the_same_model_without_it_by_a_wide_margin(sodlab, tmp_path):
    assert sodlab("train", "experiment=quickstart_cosaliency", "logger=none").status == 0
    (run,) = runs_below(tmp_path / "outputs")
    alone, together = (
        read_result(folder.result_file("synthetic_groups")).scores
        for folder in (run, *run.postprocessed_folders())
    )
    assert together["max_f"] > alone["max_f"] + 0.2
    assert together["mae"] < 0.7 * alone["mae"]

    assert sodlab("compare", "outputs", "--out", "report").status == 0
    assert "+consensus" in Path("report/report.html").read_text()
