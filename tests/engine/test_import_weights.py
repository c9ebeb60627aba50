import hashlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from sodlab.config.compose import compose_settings
from sodlab.engine.import_weights import import_weights
from sodlab.engine.train import train
from sodlab.engine.trained import checkpoint_at, load_trained
from sodlab.runs.folder import RunFolder
from sodlab.runs.results import read_result

RECIPE = "poolnet_vgg16"


def authors_weights():
    """Random weights, named and shaped as in the authors' PoolNet on VGG-16."""
    shapes, channels = {}, 3
    stages = {(0, 2): 64, (5, 7): 128, (10, 12, 14): 256, (17, 19, 21, 24, 26, 28): 512}
    for layers, width in stages.items():
        for layer in layers:
            shapes[f"base.vgg16.base.{layer}.weight"] = (width, channels, 3, 3)
            shapes[f"base.vgg16.base.{layer}.bias"] = (channels := width,)
    shapes |= {f"base.ppms.{n}.1.weight": (512, 512, 1, 1) for n in range(3)}
    shapes["base.ppm_cat.0.weight"] = (512, 2048, 3, 3)
    for n, (coarse, fine) in enumerate([(512, 512), (512, 256), (256, 128), (128, 128)]):
        shapes |= {f"deep_pool.{n}.convs.{m}.weight": (coarse, coarse, 3, 3) for m in range(3)}
        shapes[f"deep_pool.{n}.conv_sum.weight"] = (fine, coarse, 3, 3)
        if n < 3:
            shapes[f"deep_pool.{n}.conv_sum_c.weight"] = (fine, fine, 3, 3)
            shapes[f"base.infos.{n}.0.weight"] = (fine, 512, 3, 3)
    shapes |= {"score.score.weight": (1, 128, 1, 1), "score.score.bias": (1,)}
    torch.manual_seed(0)
    return {name: 0.01 * torch.randn(shape) for name, shape in shapes.items()}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """A run from a file as torch 0.4 and DataParallel saved them."""
    folder = tmp_path_factory.mktemp("imported")
    weights = {f"module.{name}": tensor for name, tensor in authors_weights().items()}
    torch.save(weights, folder / "final.pth", _use_new_zipfile_serialization=False)
    return import_weights(RECIPE, folder / "final.pth", folder / "run").path


@pytest.mark.exhaustive
@pytest.mark.slow
def test_the_run_has_the_weights_their_preprocessing_and_their_origin(imported):
    module, settings = load_trained(checkpoint_at(imported))
    by_sum = [p.double().sum().item() for p in module.parameters()]
    expected = [tensor.double().sum().item() for tensor in authors_weights().values()]
    assert sorted(by_sum) == pytest.approx(sorted(expected))

    red = torch.tensor([1.0, 0, 0]).view(1, 3, 1, 1)
    bgr = module.network.backbone.normalise(red).flatten().tolist()
    assert bgr == pytest.approx([-104.00699, -116.66877, 255 - 122.67892])
    assert settings.image_size is None

    digest = hashlib.sha256((imported.parent / "final.pth").read_bytes()).hexdigest()
    assert RunFolder(imported).record().imported_sha256 == digest


@pytest.mark.exhaustive
@pytest.mark.slow
def test_predict_works_on_any_size(imported, sodlab):
    for name, size in {"dot": (1, 1), "odd": (45, 37)}.items():
        Image.new("RGB", size, "red").save(f"{name}.jpg")
    assert sodlab("predict", imported, "dot.jpg", "odd.jpg", "--out", "maps").status == 0
    assert [Image.open(f"maps/{name}.png").size for name in ("dot", "odd")] == [(1, 1), (45, 37)]


def write_pairs(root):
    random = np.random.default_rng(0)
    for folder in ("images", "masks"):
        (root / folder).mkdir()
    for n, size in enumerate([(40, 48), (44, 36)]):
        mask = np.zeros(size, np.uint8)
        mask[8:24, 8:24] = 255
        Image.fromarray(mask).save(root / "masks" / f"{n}.png")
        image = random.integers(256, size=(*size, 3), dtype=np.uint8)
        Image.fromarray(image).save(root / "images" / f"{n}.png")


@pytest.mark.exhaustive
def test_evaluate_scores_it(imported, sodlab, tmp_path):
    write_pairs(tmp_path)
    mine = ["+test_sets.mine.images=images", "+test_sets.mine.masks=masks"]
    outcome = sodlab("evaluate", imported, *mine)
    assert outcome.status == 0, outcome.err
    assert read_result(RunFolder(imported).result_file("mine")).n == 2


@pytest.mark.exhaustive
@pytest.mark.slow
def test_training_starts_from_it_with_its_preprocessing(imported, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pairs(tmp_path)
    overrides = [f"experiment={RECIPE}", f"init_from='{imported}'", "test_sets=[]", "logger=none"]
    overrides += ["dataset=folder", "dataset.images=images", "dataset.masks=masks", "epochs=1"]
    tuned = train(compose_settings(overrides))

    before, after = (load_trained(checkpoint_at(run))[0].network for run in (imported, tuned.path))
    assert 0 < (after.head.weight - before.head.weight).abs().max() < 1e-4  # one step of 5e-5
    image = torch.rand(1, 3, 2, 2)
    assert after.backbone.normalise(image).equal(before.backbone.normalise(image))


class _MakesAFolder:
    def __reduce__(self):
        return Path.mkdir, (Path("unpickled"),)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"weight": _MakesAFolder()}, "holds more than tensors"),
        ({"epoch": 3, "model": {"weight": torch.ones(1)}}, "not a bare state dict"),
        ([torch.ones(1)], "not a bare state dict"),
        ({"weight": torch.tensor([torch.nan])}, "NaN or infinity in weight"),
        ({"inconv.weight": torch.ones(1)}, "does not fit poolnet_resnet50: these tensors"),
        ({"refunet.conv0.weight": torch.ones(64, 1, 3, 3)}, "`sodlab import-weights basnet`"),
    ],
)
def test_another_kind_of_file_is_refused_and_leaves_nothing(content, message, sodlab, tmp_path):
    torch.save(content, "given.pth")
    outcome = sodlab("import-weights", "poolnet_resnet50", "given.pth", "--out", "run")
    assert outcome.status == 1
    assert outcome.err.startswith("Error: given.pth")
    assert message in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["given.pth"]


def test_a_missing_or_cut_file_and_an_unknown_recipe_are_named(sodlab):
    assert "no file cut.pth" in sodlab("import-weights", RECIPE, "cut.pth", "--out", "run").err
    torch.save({"weight": torch.ones(1000)}, file := Path("cut.pth"))
    file.write_bytes(file.read_bytes()[:2000])
    assert "cut.pth is damaged" in sodlab("import-weights", RECIPE, file, "--out", "run").err
    assert "poolnet_res2net50" in sodlab("import-weights", "dss", file, "--out", "run").err


def test_a_folder_with_content_is_left_alone(sodlab, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "config.yaml").write_text("mine")
    outcome = sodlab("import-weights", RECIPE, "final.pth", "--out", "run")
    assert "run is not empty" in outcome.err
    assert (tmp_path / "run" / "config.yaml").read_text() == "mine"
