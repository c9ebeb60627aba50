import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image

from sodlab import load
from sodlab.config.assembly import build_module, stored_config
from sodlab.config.compose import compose_settings
from sodlab.data import batches
from sodlab.data.resizing import resize_input
from sodlab.data.synthetic import Scene
from sodlab.engine.trained import load_trained
from sodlab.inference import onnx_graph
from sodlab.models import Logits, Network, poolnet
from sodlab.seals import add_seal
from sodlab.training.checkpoints import write_checkpoint
from tests.inference.onnx_resize import onnx_resize
from tests.tiny import tiny_settings

OWN_SIZE = ("image_size=null", "batch_size=1")


class SizeBound(Network):
    """Tracing freezes the number that it takes from the images' height."""

    def __init__(self):
        super().__init__()
        self.head = torch.nn.Conv2d(3, 1, 1)

    def forward(self, images):
        return Logits(self.head(images) + (2 if images.shape[2] > 200 else -2))


class ValueBound(SizeBound):
    def forward(self, images):
        return Logits(self.head(images if images.mean() > 0.5 else 1 - images))


class TwoLevels(Network):
    """The least network whose inner sizes follow the images', which is quick to trace."""

    def __init__(self):
        super().__init__()
        self.down = torch.nn.Conv2d(3, 1, 3, stride=2, padding=1)

    def forward(self, images):
        coarse = 4 * self.down(images - 0.5)
        return Logits(torch.nn.functional.interpolate(coarse, images.shape[2:], mode="bilinear"))


class VitLike(TwoLevels):
    """Has a GELU, and a position embedding that is shrunk with antialiasing."""

    def __init__(self):
        super().__init__()
        self.positions = torch.nn.Parameter(torch.randn(1, 3, 150, 150))
        self.mlp = torch.nn.Sequential(
            torch.nn.Linear(3, 8), torch.nn.GELU(), torch.nn.Linear(8, 3)
        )

    def forward(self, images):
        images = images + torch.nn.functional.interpolate(
            self.positions, images.shape[2:], mode="bicubic", antialias=True
        )
        return super().forward(self.mlp(8 * images.permute(0, 2, 3, 1) - 4).permute(0, 3, 1, 2))


def checkpoint_of(settings):
    """Untrained, but with weights that carry the image through, so that the maps have contrast."""
    torch.manual_seed(0)
    module = build_module(settings, fetch_weights=False)
    for layer in module.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    batch = torch.from_numpy(images(2, (64, 64))).permute(0, 3, 1, 2)
    with torch.no_grad():
        for _ in range(30):
            module(batch)  # for batch norms
    write_checkpoint(Path("a.ckpt"), {"state_dict": module.state_dict()}, stored_config(settings))
    return "a.ckpt"


@cache
def own_size_settings():
    return tiny_settings(".", *OWN_SIZE)


def own_network(kind, monkeypatch, image_size=None):
    monkeypatch.setenv("SODLAB_TRUST", "tests")
    changes = {
        "image_size": image_size,
        "model": {"_target_": f"{__name__}.{kind.__name__}"},
        "module": {"_target_": "sodlab.training.SaliencyModule"},
    }
    return checkpoint_of(own_size_settings().model_copy(update=changes))


def images(count, size):
    return np.stack([resize_input(Scene(9, i, "clutter").image(), size) for i in range(count)])


def run_onnx(file, batch):
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    return session.run(["saliency"], {"images": batch})[0]


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "is_own_size"),
    [
        ("own", True),
        ("hed", False),
        ("basnet", False),
        ("dss", True),
        ("poolnet", True),
        ("vit", True),
    ],
)
def test_each_architecture_agrees_on_equal_pixels(sodlab, monkeypatch, name, is_own_size):
    monkeypatch.setattr(poolnet, "_MOST_LEVELS", 2)  # each takes ten seconds to trace
    small = [f"model={name}", "backbone.name=test_resnet", "model.width=0.05"]
    small = ["backbone.name=test_vit"] if name == "vit" else small
    small += OWN_SIZE if is_own_size else ["image_size=64"]
    is_own = name == "own"
    file = own_network(TwoLevels, monkeypatch) if is_own else checkpoint_of(compose_settings(small))
    assert sodlab("export", file, "--out", "a.onnx").status == 0

    resize = onnx_resize(None if is_own_size else 64)
    monkeypatch.setattr(
        batches, "resize_test_input", lambda image, *_: np.uint8(resize(image[None])[0])
    )
    for count, size in ((2, (96, 128)), (1, (131, 67)), (1, (50, 640)), (1, (1, 1))):
        batch = images(count, size)
        for image, saliency in zip(batch, run_onnx("a.onnx", batch), strict=True):
            Image.fromarray(image).save("in.png")
            assert sodlab("predict", file, "in.png", "--out", "maps").status == 0
            predicted = np.array(Image.open("maps/in.png"))
            assert size == (1, 1) or np.ptp(predicted) > 30
            np.testing.assert_allclose(np.rint(255 * saliency), predicted, atol=1, rtol=0)


@pytest.mark.slow
def test_a_trained_unet_is_one_file_within_1e_4_of_torch(sodlab, tiny_run):
    status, out, _ = sodlab("export", tiny_run.path, "--out", "new/model.onnx")
    assert (status, [path.name for path in Path("new").iterdir()]) == (0, ["model.onnx"])
    assert "(N, H, W, 3) uint8" in out
    onnx.checker.check_model("new/model.onnx", full_check=True)
    assert b"site-packages" not in Path("new/model.onnx").read_bytes()

    batch, (module, _) = images(2, (96, 128)), load_trained(tiny_run.checkpoint_file("best"))
    inputs = torch.from_numpy(np.stack([resize_input(image, (32, 32)) for image in batch]))
    with torch.no_grad():
        small = module.saliency(module(inputs.permute(0, 3, 1, 2)))
    expected = torch.nn.functional.interpolate(small, (96, 128), mode="bilinear")[:, 0]
    assert np.ptp(expected.numpy()) > 0.05
    np.testing.assert_allclose(run_onnx("new/model.onnx", batch), expected, atol=1e-4, rtol=0)


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.parametrize("backbone", [None, "test_resnet", "test_vit"])
def test_at_the_networks_own_size_it_runs_in_opencv(sodlab, monkeypatch, backbone):
    if backbone:
        settings = compose_settings([f"backbone.name={backbone}", "image_size=[48,70]"])
    file = checkpoint_of(settings) if backbone else own_network(VitLike, monkeypatch, (48, 70))
    assert sodlab("export", file, "--out", "a.onnx", "--size", 48, 70).status == 0
    onnx.checker.check_model("a.onnx", full_check=True)
    # Told here, since OpenCV would end the process.
    nodes = onnx.load("a.onnx").graph.node
    quotients = {node.output[0] for node in nodes if node.op_type == "Div"}
    assert not any(node.op_type == "Erf" and node.input[0] in quotients for node in nodes)

    network, batch = cv2.dnn.readNetFromONNX("a.onnx"), images(2, (48, 70))
    network.setInput(batch)
    predicted = np.stack(list(map(load(file), batch)))
    assert np.ptp(predicted) > 30
    np.testing.assert_allclose(np.rint(255 * network.forward()), predicted, atol=1, rtol=0)


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_file_that_would_disagree_is_refused_until_its_size_is_fixed(sodlab, monkeypatch):
    file = own_network(SizeBound, monkeypatch)
    Path("a.onnx").write_bytes(earlier := add_seal(b"earlier", ".onnx", "export"))
    status, _, err = sodlab("export", file, "--out", "a.onnx")
    assert (status, Path("a.onnx").read_bytes()) == (1, earlier)
    assert "grey levels, so it is not written" in err
    assert "--size HEIGHT WIDTH" in err

    assert sodlab("export", file, "--out", "a.onnx", "--size", 40, 50).status == 0
    assert run_onnx("a.onnx", images(2, (40, 50))).shape == (2, 40, 50)
    with pytest.raises(Exception, match="invalid dimensions"):
        run_onnx("a.onnx", images(1, (50, 40)))


@pytest.mark.slow
def test_a_file_that_would_resize_otherwise_is_refused(sodlab, monkeypatch):
    monkeypatch.setattr(onnx_graph, "_RESIZE", 'Resize <mode = "linear">')  # no antialiasing
    file = own_network(SizeBound, monkeypatch, image_size=32)
    status, _, err = sodlab("export", file, "--out", "a.onnx", "--size", 97, 131)
    assert (status, Path("a.onnx").exists()) == (1, False)
    assert "resizes images differently" in err


@pytest.mark.slow
def test_a_network_that_cannot_be_traced_gets_a_short_message(sodlab, monkeypatch):
    status, out, err = sodlab("export", own_network(ValueBound, monkeypatch), "--out", "a.onnx")
    assert (status, out, len(err.splitlines())) == (1, "", 2)
    assert "cannot be exported" in err
    assert [path.name for path in Path().iterdir()] == ["a.ckpt"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hc", "--out", "a.onnx"], "has no network"),
        (["gone", "--out", "a.onnx"], "There is no run folder"),
        ([".", "--out", "best.ckpt"], "must end in .onnx"),
        ([".", "--out", "a.onnx", "--size", 0, 5], "--size is 0 5"),
    ],
)
def test_mistakes(sodlab, arguments, message):
    assert message in sodlab("export", *arguments).err


def test_missing_packages_are_named(sodlab, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert "pip install" in sodlab("export", ".", "--out", "a.onnx").err
