"""`sodlab preview` with several policies or epochs."""

import re
from pathlib import Path

import numpy as np
import pytest

from sodlab.config.compose import compose_settings
from sodlab.engine.data import planned_datamodule
from sodlab.preview.columns import columns_of
from sodlab.preview.method_figure import method_figure
from sodlab.preview.servings import ServedEpoch
from tests.sampled import sampled
from tests.tiny import overrides

pytestmark = pytest.mark.slow

KORNIA = (
    "augment=none",
    "augment.steps=[{_target_:sodlab.augment.Kornia,transform:RandomRotation,"
    "arguments:{degrees:40,p:1}}]",
)


@pytest.fixture
def figures(monkeypatch):
    """The figures that are drawn, in place of saving them."""
    drawn = []
    monkeypatch.setattr(
        "sodlab.preview.side_by_side.save_figure", lambda figure, *_: drawn.append(figure)
    )
    return drawn


def served_by_loader(datamodule, epoch):
    """Return, by photograph, each input and mask of an epoch, and whether it is a composite."""
    loader, samples, served = datamodule.train_dataloader(), datamodule.train_samples, {}
    loader.sampler.set_epoch(epoch)
    for batch in loader:
        for image, mask, key in zip(*datamodule.on_after_batch_transfer(batch, 0)[:3], strict=True):
            pixels = image.permute(1, 2, 0).numpy().tobytes(), mask.numpy().tobytes()
            served.setdefault(samples.source(key).name, {})[pixels] = bool(samples.composite(key))
    return served


@pytest.mark.parametrize(
    ("changes", "epochs", "titles", "composites"),
    sampled(
        [
            (["augment=none,hflip,ida"], [1], ["none", "hflip", "ida"], [False, False, True]),
            (["augment=ida_online"], [0, 1], ["epoch 0", "epoch 1"], [True, False]),
            ([*KORNIA, "seed=0,1"], [0], ["seed = 0", "seed = 1"], [False, False]),
        ],
        0,
    ),
)
def test_each_cell_is_what_training_gets_of_the_rows_photograph(
    sodlab, figures, changes, epochs, titles, composites
):
    words = overrides(*changes, "workers=0")
    flags = ("--epoch", ",".join(map(str, epochs)), "--count", 3, "--masks", "below")
    outcome = sodlab("preview", *words, *flags)
    names = re.search("Rows: (.*)", outcome.out)[1].split(", ")
    assert [text.get_text().split("\n")[0] for text in figures[0].texts] == ["source", *titles]
    cells = [np.asarray(cell.images[0].get_array()) for cell in figures[0].axes]
    images, masks, width = cells[::2], cells[1::2], len(titles) + 1
    assert len(images) == 3 * width

    for place, column in enumerate(columns_of(words, epochs), 1):
        datamodule = planned_datamodule(column.settings)
        served = served_by_loader(datamodule, column.epoch)
        sources = {sample.name: sample for sample in datamodule.train_split}
        for row, name in enumerate(names):
            assert np.array_equal(images[row * width], sources[name].image())
            cell = row * width + place
            pixels = images[cell].tobytes(), masks[cell][..., 0].tobytes()
            assert served[name][pixels] == composites[place - 1]


def test_a_batch_step_sees_one_devices_share_of_the_batch(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sodlab.training.datamodule._rank_and_world_size", lambda: (1, 2))
    datamodule = planned_datamodule(compose_settings(overrides(*KORNIA, "workers=0")))
    epoch = ServedEpoch(datamodule.train_samples, 0, batch_size=4, devices=2)
    for name, served in served_by_loader(datamodule, 0).items():
        assert tuple(part.tobytes() for part in epoch.pair(name)) in served


@pytest.mark.exhaustive
def test_vector_files_hold_their_titles_as_text(sodlab):
    words = (
        *overrides("augment=none,hflip"),
        "--count",
        1,
        "--title",
        "$a$ & <b>",
        "--title",
        "猫",
    )
    for file in ("figure.svg", "figure.pdf"):
        assert sodlab("preview", *words, "--out", file).status == 0
    svg = Path("figure.svg").read_text()
    assert re.findall(r"<text.*>(.+)</text>", svg) == ["source", "$a$ &amp; &lt;b&gt;", "猫"]
    assert 'width="237.6pt"' in svg
    assert b"/CIDFontType2" in Path("figure.pdf").read_bytes()


def test_titles_name_what_is_swept_and_no_path():
    paths = "init_from=/home/ada/work/first.ckpt,'/home/ada/second.ckpt'"
    columns = columns_of(["augment=gridmask", "augment.steps.gridmask.keep=0.3,0.5", paths], [0])
    assert [column.title for column in columns[1:3]] == [
        ["keep = 0.3", "init_from = second.ckpt"],
        ["keep = 0.5", "init_from = first.ckpt"],
    ]
    assert columns[2].settings.augment["steps"][0]["keep"] == 0.5


def test_an_experiments_own_sweep_adds_no_columns():
    assert len(columns_of(["experiment=ida_ablation"], [0])) == 1
    assert len(columns_of(["experiment=ida_ablation", "augment=none,ida"], [0])) == 2


def test_long_titles_stay_above_their_columns():
    pair = np.zeros((8, 8, 3), np.uint8), np.zeros((8, 8), np.uint8)
    figure = method_figure([["ida_gridmask_hflip_filtered", "W" * 20]] * 13, [[pair] * 13], "none")
    assert figure.get_figwidth() == 6.9
    figure.set_dpi(300)
    for text, cell in zip(figure.texts, figure.axes, strict=True):
        title, tile = text.get_window_extent(), cell.get_window_extent()
        assert tile.x0 - 4 <= title.x0 < title.x1 <= tile.x1 + 4
        assert tile.y1 <= title.y0 < title.y1 <= figure.bbox.y1


@pytest.mark.parametrize(
    ("changes", "flags", "message"),
    [
        ([], ["--epoch", "0,x"], "whole numbers"),
        ([], ["--epoch", "0,2"], "only the epochs 0 to 1"),
        ([], ["--masks", "none"], "need several columns"),
        ([], ["--epoch", "0,1", "--title", "a"], "Give one for each"),
        (["seed=range(13)"], [], "13 columns"),
        (["dataset.count=20,21"], [], "different training sets"),
    ],
)
def test_what_cannot_be_drawn_is_refused(sodlab, changes, flags, message):
    outcome = sodlab("preview", *overrides(*changes), *flags)
    assert outcome.status == 1
    assert message in outcome.err
