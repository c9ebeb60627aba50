"""`sodlab preview`, `sodlab data stats` and `sodlab data prepare`."""

import re

import numpy as np
import pytest
from PIL import Image

from sodlab.data import FolderSet
from sodlab.engine.data import planned_datamodule
from sodlab.preview.box_biases import Boxes, bias_figure
from tests.augment.sets import FILTERED
from tests.data.files import box, photograph, save
from tests.tiny import overrides, tiny_settings


def own_set(root, masks):
    for seed, (name, mask) in enumerate(masks.items()):
        save(root / f"images/{name}.png", photograph(seed, mask.shape))
        save(root / f"masks/{name}.png", mask)
    folders = (f"dataset.{kind}={root}/{kind}" for kind in ("images", "masks"))
    return "dataset=folder", *folders, "val_fraction=0", "checkpoint=last"


@pytest.fixture
def sheets(monkeypatch):
    """The figures that `sodlab preview` draws, in place of saving them."""
    figures = []
    monkeypatch.setattr(
        "sodlab.preview.samples.save_figure", lambda sheet, *_: figures.append(sheet)
    )
    return figures


def pictures(figure, title):
    return [cell.images[0].get_array() for cell in figure.axes if cell.get_title() == title]


@pytest.mark.slow
def test_preview_shows_what_the_network_gets_in_that_epoch(sodlab, sheets, tmp_path):
    policy = "augment=ida_gridmask_hflip_ramp"
    assert sodlab("preview", *overrides(policy), "--epoch", 1, "--count", 4).status == 0
    samples = planned_datamodule(tiny_settings(tmp_path / "outputs", policy)).train_samples
    images, _, keys, _ = next(samples.batches(1, 4))
    assert {shown.tobytes() for shown in pictures(sheets[0], "input")} == {
        image.permute(1, 2, 0).numpy().tobytes() for image in images
    }
    composites = list(filter(None, map(samples.composite, keys)))
    assert composites
    shown = pictures(sheets[0], "background and patch")
    assert np.array_equal(shown, [composite.background for composite in composites])
    boxes = [patch.get_bbox().bounds for cell in sheets[0].axes for patch in cell.patches]
    assert boxes == [(b.left - 0.5, b.top - 0.5, b.width, b.height) for *_, b in composites]
    assert "gridmask_probability 1" in sheets[0].get_suptitle()


@pytest.mark.slow
@pytest.mark.filterwarnings("error:Glyph")
def test_preview_takes_odd_names_and_empty_masks(sodlab, tmp_path):
    data = own_set(tmp_path, {r"$\frac$ 猫": box(), "empty": box(inside=0)})
    outcome = sodlab("preview", *data, "augment=anda", "image_size=32")
    assert outcome.status == 0
    assert "1 of 2 images give no composite" in outcome.err
    assert Image.open(tmp_path / "outputs/preview-anda.png").width > 1000


@pytest.mark.parametrize("command", [["preview"], ["data", "stats"]])
@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--epoch", 2], "only the epochs 0 to 1"), (["--out", "sheet.doc"], "must end in")],
)
def test_bad_flags(sodlab, command, flags, message):
    outcome = sodlab(*command, *overrides(), *flags)
    assert outcome.status == 1
    assert message in outcome.err


@pytest.mark.slow
def test_stats_before_and_after_a_flip(sodlab, tmp_path):
    wide, corner = np.zeros((2, 40, 80), np.uint8)
    wide[:, :60], corner[:10, :20] = 255, 255
    data = own_set(tmp_path, {"wide": wide, "corner": corner, "empty": box(inside=0)})
    flipped = ("augment.steps.0.probability=1", "image_size=null", "batch_size=1")
    outcome = sodlab("data", "stats", *data, *flipped, "--out", "plots.pdf")
    table = re.sub(" +", " ", outcome.out)
    areas = "50 0 0 0 0 0 0 50 0 0"
    assert f"dataset 2 1 0.250 ± 0.125 0.312 ± 0.188 {areas}" in table
    assert f"under hflip 2 1 0.750 ± 0.125 0.312 ± 0.188 {areas}" in table
    assert (tmp_path / "plots.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_stats_of_an_epoch_without_composites(sodlab):
    outcome = sodlab("data", "stats", *overrides("augment=ida_online"), "--epoch", 1)
    assert re.search(r"its composites alone +0 +0 +- +-", outcome.out)
    assert re.search(r"test_sets\.synthetic_clean +5 ", outcome.out)


def test_the_heat_map_lies_as_the_image_does():
    top_right = Boxes(x=np.array([0.99]), y=np.array([0.01]), area=np.array([1.0]), empty=0)
    _, heat, areas, *_ = bias_figure({"set": top_right}).subfigs[0].axes
    assert heat.images[0].get_array()[0, -1] == 1
    assert (heat.images[0].get_extent(), heat.get_ylim()) == ([0, 1, 1, 0], (1, 0))
    assert [bar.get_height() for bar in areas.patches] == [0] * 9 + [1]


@pytest.mark.exhaustive
@pytest.mark.slow
def test_prepare_builds_every_cache_of_a_sweep(sodlab, tmp_path):
    sweep = overrides("augment=hflip,anda,ida,ida_online", "cache_root=kept")
    assert sodlab("data", "prepare", *sweep).err.count("Preparing") == 2
    assert len(list(tmp_path.glob("kept/*/matches.*"))) == 2
    again = sodlab("data", "prepare", *sweep)
    assert (again.status, again.err) == (0, "")
    for policy in ("anda", "ida", "ida_online"):
        assert f"{policy}: 16 objects are ready." in again.out.splitlines()
    assert not (tmp_path / "outputs").exists()


@pytest.mark.slow
def test_prepare_asks_for_the_backbones_weights(sodlab, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    outcome = sodlab("data", "prepare", *overrides("backbone.pretrained=true"))
    assert outcome.status == 1
    assert "weights of test_resnet cannot be downloaded" in outcome.err


@pytest.mark.slow
def test_prepare_writes_the_composites_that_training_gets(sodlab, tmp_path):
    assert sodlab("data", "prepare", *overrides("augment=ida"), "--out", "set").status == 0
    assert sorted(path.name for path in (tmp_path / "set").iterdir()) == ["images", "masks"]
    written = FolderSet(images=tmp_path / "set/images", masks=tmp_path / "set/masks").inspect("")
    whole = ("augment=ida", "image_size=64", "epoch_size=list")
    samples = planned_datamodule(tiny_settings(tmp_path / "outputs", *whole))
    trained = {
        (image.permute(1, 2, 0).numpy().tobytes(), mask.numpy().tobytes())
        for batch in samples.train_samples.batches(0, 32)
        for image, mask in zip(*batch[:2], strict=True)
    }
    names = [f"{sample.name}_ida" for sample in samples.train_split]
    assert [sample.name for sample in written.samples] == names
    assert all((s.image().tobytes(), s.mask().tobytes()) in trained for s in written.samples)
    assert "exists already" in sodlab("data", "prepare", "augment=ida", "--out", "set").err


@pytest.mark.exhaustive
@pytest.mark.slow
def test_prepare_writes_a_filtered_set_once_its_judge_is_trained(sodlab, tiny_run, tmp_path):
    command = ("data", "prepare", *overrides(*FILTERED), "--out", "set")
    assert "Train it first" in sodlab(*command, "seed=1").err
    assert sodlab(*command).status == 0
    assert len(list(tmp_path.glob("set/images/*"))) == 12


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "message"), [("ida_online", "fixed composites"), ("ida,anda", "give 2")]
)
def test_prepare_writes_one_fixed_set_only(sodlab, policy, message):
    assert message in sodlab("data", "prepare", f"augment={policy}", "--out", "set").err
