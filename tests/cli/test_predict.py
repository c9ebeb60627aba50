import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import sodlab as package
from sodlab.data.synthetic import Scene
from sodlab.training import SaliencyModule


def photo(path, index=0, size=(64, 64), mode="RGB", **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(Scene(7, index, "clean").image()).resize(size).convert(mode).save(
        path, **options
    )
    return Path(path)


def written(folder="out"):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): np.array(Image.open(path)) for path in files}


def test_each_image_gets_its_own_map(sodlab, tiny_run):
    names = ["1.jpg", "2.png", "10.JPG", "a.v1.jpg", "a.v2.jpg", "deep/er/1.jpg", "é 图.webp"]
    images = [photo(f"in/{name}", i, (40 + i, 50)) for i, name in enumerate(names)]
    Path("in/.DS_Store").write_bytes(b"\0")
    single = photo("other/single.bmp", 9)

    outcome = sodlab("predict", tiny_run.path, "in", single, "--out", "out", "--batch-size", 3)
    assert outcome == (0, "", "Files written to out: 8.\n")
    maps, model = written(), package.load(tiny_run.path)
    assert len({levels.tobytes() for levels in maps.values()}) == 8
    for name, image in zip([*names, "single.bmp"], [*images, single], strict=True):
        saved = maps[f"{name.rpartition('.')[0]}.png"]
        assert saved.dtype == np.uint8
        np.testing.assert_allclose(saved, model(image), atol=1)


def test_a_second_run_is_not_taken_for_images(sodlab, tiny_run):
    second = shutil.copytree(tiny_run.path, "second")
    photo("second/panel.png")
    outcome = sodlab("predict", tiny_run.path, second, photo("in/1.png"), "--out", "out")
    assert outcome.status == 1
    assert "second is a run folder too" in outcome.err
    assert not Path("out").exists()


def test_images_go_through_the_network_in_batches(sodlab, tiny_run, monkeypatch):
    batches, forward = [], SaliencyModule.forward
    monkeypatch.setattr(
        SaliencyModule, "forward", lambda self, x: batches.append(len(x)) or forward(self, x)
    )
    for index in range(6):
        photo(f"in/{index}.png", index, (30 + index, 20))
    assert sodlab("predict", tiny_run.path, "in", "--out", "out").status == 0
    assert batches == [4, 2]


def test_any_orientation_mode_and_size(sodlab, tiny_run):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo("in/turned.jpg", size=(60, 40), exif=exif)
    for name, mode in [("grey.png", "L"), ("rgba.png", "RGBA"), ("cmyk.jpg", "CMYK")]:
        photo(f"in/{name}", size=(97, 131), mode=mode)
    photo("in/dot.png", size=(1, 1))
    photo("in/thin.png", size=(640, 1))
    assert sodlab("predict", tiny_run.path, "in", "--out", "out").status == 0
    assert {name: levels.shape for name, levels in written().items()} == {
        **dict.fromkeys(["grey.png", "rgba.png", "cmyk.png"], (131, 97)),
        "turned.png": (60, 40),
        "dot.png": (1, 1),
        "thin.png": (1, 640),
    }


@pytest.mark.slow
def test_an_8k_image(sodlab, tiny_run):
    Image.new("RGB", (7680, 4320), "teal").save("8k.jpg")
    assert sodlab("predict", tiny_run.path, "8k.jpg", "--out", "out").status == 0
    assert Image.open("out/8k.png").size == (7680, 4320)


def test_a_renamed_checkpoint_needs_no_run(sodlab, tiny_run):
    photo("a.png")
    sodlab("predict", tiny_run.path, "a.png", "--out", "by_run")
    shutil.move(tiny_run.checkpoint_file("best"), "epoch=575.ckpt")
    shutil.rmtree("outputs")
    assert sodlab("predict", "epoch=575.ckpt", "a.png", "--out", "out").status == 0
    np.testing.assert_array_equal(written()["a.png"], written("by_run")["a.png"])


def test_bad_inputs_are_reported_and_the_rest_written(sodlab):
    for name in "abz":
        photo(f"in/{name}.jpg")
    Path("in/b.jpg").write_bytes(Path("in/b.jpg").read_bytes()[:700])
    Path("in/c.png").write_text("<html>")
    Path("in/phone.HEIC").touch()
    Path("empty").mkdir()
    status, _, err = sodlab("predict", "ft", "in", "gone.jpg", "empty", "--out", "out")
    assert (status, set(written())) == (1, {"a.png", "z.png"})
    for part in ("in/b.jpg cannot be read", "in/c.png is not a readable", "leaves out phone.HEIC"):
        assert part in err
    for part in ("no file or folder gone.jpg", "empty holds no JPEG", "written to out: 2."):
        assert part in err


def test_an_output_that_cannot_be_written_stops_no_other(sodlab):
    photo("in/a.jpg"), photo("in/sub/b.jpg"), photo("out/sub", format="PNG")
    status, _, err = sodlab("predict", "ft", "in", "--out", "out")
    assert (status, set(written())) == (1, {"a.png", "sub"})
    assert "in/sub/b.jpg is not written" in err


@pytest.mark.parametrize("rival", ["in/1.png", "other/1.jpg", "in/1.JPEG"])
def test_clashing_names_are_all_left_out(sodlab, rival):
    photo("in/1.jpg"), photo("in/2.jpg"), photo(rival, 1)
    status, _, err = sodlab("predict", "ft", "in", rival, "--out", "out")
    assert (status, set(written())) == (1, {"2.png"})
    assert "would all be saved as out/1.png" in err
    assert rival in err


def test_one_image_named_twice_is_no_clash(sodlab):
    photo("in/1.jpg")
    assert sodlab("predict", "ft", "in", "in/1.jpg", "in/../in/1.jpg", "--out", "out").status == 0
    assert set(written()) == {"1.png"}


@pytest.mark.parametrize("inputs", [["in"], ["in/1.png"], ["in/1.jpg"]])
@pytest.mark.parametrize("out", ["in", "link"])
def test_neither_an_input_nor_a_mask_beside_it_is_replaced(sodlab, inputs, out):
    photo("in/1.jpg")
    Path("link").symlink_to("in")
    before = photo("in/1.png", 1, mode="1").read_bytes()
    status, _, err = sodlab("predict", "ft", *inputs, "--out", out)
    assert (status, Path("in/1.png").read_bytes()) == (1, before)
    assert "would replace" in err


def test_repeating_replaces_earlier_maps_and_never_reads_them(sodlab):
    photo("in/1.jpg")
    for _ in range(2):
        outcome = sodlab("predict", "ft", "in", "--out", "in/maps")
        assert outcome == (0, "", "Files written to in/maps: 1.\n")
    assert set(written("in/maps")) == {"1.png"}


def test_masks_overlays_and_cutouts(sodlab):
    image = np.array(Image.open(photo("a.png")))
    for kind in ("map", "mask", "overlay", "cutout"):
        assert sodlab("predict", "hc", "a.png", "--out", f"out/{kind}", "--as", kind).status == 0
    sodlab("predict", "hc", "a.png", "--out", "out/hard", "--as", "cutout", "--threshold", 0.2)
    made = {name.partition("/")[0]: pixels for name, pixels in written().items()}
    saliency = made["map"]
    np.testing.assert_array_equal(made["mask"], 255 * (saliency > 127))
    np.testing.assert_array_equal(made["cutout"][..., 3], saliency)
    np.testing.assert_array_equal(made["hard"][..., 3], 255 * (saliency > 51))
    np.testing.assert_array_equal(made["hard"][..., :3], image * (saliency > 51)[..., None])
    opacity = 0.6 * saliency[..., None] / 255
    tinted = (1 - opacity) * image + opacity * [255, 0, 128]
    np.testing.assert_allclose(made["overlay"], tinted, atol=1.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["center"], "no run folder, checkpoint or baseline center. Did you mean 'centre'?"),
        (["a.png"], "a.png is not a sodlab checkpoint"),
        (["."], "is not a run folder"),
        (["hc", "--threshold", "0.5"], "Add --as mask"),
        (["hc", "--as", "mask", "--threshold", "128"], "a number from 0 to below 1"),
        (["hc", "--as", "mask", "--threshold", "nan"], "a number from 0 to below 1"),
        (["hc", "--as", "mask", "--threshold", "otsu"], "adaptive, saliency_cut"),
    ],
)
def test_mistakes_leave_nothing_behind(sodlab, arguments, message):
    status, _, err = sodlab("predict", *arguments, photo("a.png"), "--out", "out")
    assert (status, Path("out").exists()) == (1, False)
    assert message in err


def test_a_run_with_a_baselines_name_is_pointed_out(sodlab, tiny_run):
    shutil.move(tiny_run.path, "zeros")
    assert "write ./zeros" in sodlab("predict", "zeros", photo("a.png"), "--out", "out").err
    assert not written()["a.png"].any()
    sodlab("predict", "./zeros", "a.png", "--out", "by_run")
    assert written("by_run")["a.png"].any()
