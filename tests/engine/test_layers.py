"""A run whose network takes a layer, through each command."""

import shutil

import numpy as np
import pytest
import yaml
from PIL import Image
from torch import nn

import sodlab as library
from sodlab.data import Depth, Layer, SoftTarget
from sodlab.errors import SodlabError
from sodlab.models import Logits, Network
from sodlab.runs.results import read_result
from sodlab.training import SaliencyModule
from tests.tiny import own_set, own_test_set, train_tiny, write_scenes

pytestmark = pytest.mark.slow
HERE = "tests.engine.test_layers"


class FollowsDepth(Network):
    """Finds what is near, from the start."""

    def __init__(self, layer_channels, widths=(), width=1):
        super().__init__()
        self.head = nn.Conv2d(3 + layer_channels, 1, 1)
        nn.init.zeros_(self.head.weight)[0, -1].data.fill_(20)
        nn.init.constant_(self.head.bias, -10)

    def forward(self, images):
        return Logits(self.head(images))


class LearnsEdges(SaliencyModule):
    target_layers = {"edges": SoftTarget}  # noqa: RUF012


def with_depth(folder, key):
    return f"+{key}.layers.depth={{_target_:sodlab.data.Depth,folder:{folder}/depth,near:dark}}"


def write_set(folder, count, seed):
    (write_scenes(folder, count, seed) / "depth").mkdir()
    for file in (folder / "masks").iterdir():
        Image.fromarray(200 - np.array(Image.open(file)) // 2).save(folder / "depth" / file.name)
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("layers")
    train, test = write_set(root / "train", 10, 0), write_set(root / "test", 3, 1)
    changes = (
        *(*own_set(train), with_depth(train, "dataset")),
        *(*own_test_set(test), with_depth(test, "test_sets.own")),
        *(f"model._target_={HERE}.FollowsDepth", "+inputs.depth._target_=sodlab.data.Depth"),
        *("augment=strong", "image_size=48", "epochs=1"),
    )
    return root, changes, train_tiny(root / "outputs", *changes)


@pytest.fixture(autouse=True)
def _trusted(monkeypatch):
    monkeypatch.setenv("SODLAB_TRUST", "tests")


def test_the_layer_reaches_the_network_in_testing_and_in_each_way_to_predict(study, sodlab):
    root, _, run = study
    assert read_result(run.result_file("own")).scores["iou"] > 0.9
    image, depth = (root / f"test/{kind}/scene_00001.png" for kind in ("images", "depth"))
    values = Depth(near="dark").read(depth, (64, 64))
    expected = library.load(run.path)(image, depth=values)
    assert np.mean((expected > 128) == (values[..., 0] > 0.5)) > 0.98
    flipped = library.load(run.path, postprocess="flip,scales")(image, depth=values)
    assert np.mean((flipped > 128) == (expected > 128)) > 0.98

    assert sodlab("export", run.path, "--out", "model").status == 0
    layer = "--layer", f"depth={depth.parent}", "--layer", "depth.near=dark"
    assert sodlab("predict", "model", image.parent, *layer, "--out", "maps").status == 0
    assert np.array_equal(Image.open("maps/scene_00001.png"), expected)

    layer = "--layer", f"depth={shutil.copy(depth, 'any.png')}", "--layer", "depth.near=dark"
    assert sodlab("predict", "model", image, *layer, "--out", "one").status == 0
    assert np.array_equal(Image.open("one/scene_00001.png"), expected)
    refused = sodlab("predict", "model", image.parent, *layer, "--out", "one")
    assert "any.png is one file, but there are 3 images" in refused.err


def test_a_layer_that_is_not_given_is_asked_for(study, sodlab):
    root, _, run = study
    images = root / "test/images"
    assert "--layer depth=FOLDER" in sodlab("predict", run.path, images, "--out", "maps").err
    layer = "--layer", f"depth={root}/test/depth"
    assert "depth.near=bright" in sodlab("predict", run.path, images, *layer, "--out", "maps").err
    assert "takes no layer 'depth'" in sodlab("predict", "hc", images, *layer, "--out", "maps").err
    assert (
        "needs the layer depth" in sodlab("evaluate", run.path, "test_sets=[synthetic_clean]").err
    )
    assert "cannot be exported to ONNX" in sodlab("export", run.path, "--out", "a.onnx").err
    model, image = library.load(run.path), np.zeros((8, 8, 3), np.uint8)
    with pytest.raises(SodlabError, match=r"model\(image, depth=array\)"):
        model(image)
    with pytest.raises(SodlabError, match=r"depth must lie in \[0, 1\]"):
        model(image, depth=np.full((8, 8), 200))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("~test_sets.own.layers", "network needs the layer depth .* test_sets.own has none"),
        (f"module._target_={HERE}.LearnsEdges", r"edges \(SoftTarget\), but dataset has depth"),
        ("~dataset.layers.depth._target_", f"instance of {Layer.__name__}"),
    ],
)
def test_a_set_without_what_is_needed_is_refused_before_any_folder(
    study, tmp_path, change, message
):
    shutil.copytree(study[0] / "outputs/cache", tmp_path / "cache")
    with pytest.raises(SodlabError, match=message):
        train_tiny(tmp_path, *study[1], change)
    assert not (tmp_path / "quickstart").exists()


def test_a_plain_run_has_no_key_of_layers(tiny_run):
    text = tiny_run.config_file.read_text()
    assert "inputs" not in yaml.safe_load(text)
    assert "layers" not in text
