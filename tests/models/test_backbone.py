import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import timm
import torch
from safetensors.torch import save_file

from sodlab.errors import SodlabError
from sodlab.models import Backbone, BASNetBackbone, PoolNetBackbone

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def pixel(*rgb):
    return torch.tensor(rgb).view(1, 3, 1, 1)


def images(side=64):
    return torch.rand(1, 3, side, side, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def classifier():
    torch.manual_seed(1)
    return timm.create_model("resnet10t", zero_init_last=False).eval()


@pytest.mark.parametrize(
    ("name", "mean", "std"),
    [("resnet10t", *IMAGENET), ("tf_mobilenetv3_small_minimal_100.in1k", (0.5,) * 3, (0.5,) * 3)],
)
def test_images_are_normalised_as_the_weights_expect(name, mean, std):
    backbone = Backbone(name, pretrained=False).eval()
    expected = backbone.trunk((images() - pixel(*mean)) / pixel(*std))
    torch.testing.assert_close(backbone(images()), expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("kind", "name", "strides"),
    [
        (Backbone, "resnet10t", [2, 4, 8, 16, 32]),
        pytest.param(
            Backbone, "swin_tiny_patch4_window7_224", [4, 8, 16, 32], marks=pytest.mark.slow
        ),
        (BASNetBackbone, "resnet18", [1, 2, 4, 8]),
        (PoolNetBackbone, "resnet18", [2, 4, 8, 16, 16]),
        (BASNetBackbone, "convnext_atto", [4, 8, 16, 32]),
        (PoolNetBackbone, "pvt_v2_b0", [4, 8, 16, 32]),
    ],
)
@torch.no_grad()
def test_levels_have_the_stated_channels_and_strides(kind, name, strides):
    backbone = kind(name, pretrained=False, image_size=64).eval()
    levels = backbone(images())
    assert backbone.strides == strides
    assert [level.shape[1] for level in levels] == backbone.channels
    # PoolNet's first pool rounds up, which adds a pixel.
    assert all(0 <= level.shape[2] - 64 // s <= 1 for level, s in zip(levels, strides, strict=True))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet18x", "no model 'resnet18x'. Did you mean 'resnet18"),
        ("resnet18.a1_in2k", "no weights 'resnet18.a1_in2k'. Did you mean 'resnet18.a1_in1k'"),
        ("local-dir:weights", "no model 'local-dir:weights'"),
    ],
)
def test_an_unknown_name_is_explained(name, message):
    with pytest.raises(SodlabError, match=message):
        Backbone(name, pretrained=False)


@pytest.mark.parametrize(("save", "suffix"), [(torch.save, "pth"), (save_file, "safetensors")])
@pytest.mark.slow
def test_weights_come_from_a_local_file(save, suffix, classifier, tmp_path):
    save(classifier.state_dict(), file := tmp_path / f"weights.{suffix}")
    backbone = Backbone("resnet10t", weights=file).eval()
    expected = classifier.forward_features(backbone.normalise(images()))
    assert backbone(images())[-1].equal(expected)


def in_pvts_own_layout(name):
    """Rename a tensor of timm's PVT-v2 to what its authors' files call it."""
    for part, theirs in [("downsample", "patch_embed"), ("blocks", "block"), ("norm", "norm")]:
        if found := re.fullmatch(rf"stages\.(\d)\.{part}(\..*)", name):
            return f"{theirs}{int(found[1]) + 1}{found[2]}".replace("dwconv", "dwconv.dwconv")
    return name.replace("patch_embed", "patch_embed1")


@pytest.mark.slow
def test_a_file_in_the_layout_of_the_backbones_authors_must_be_whole_too(tmp_path):
    classifier, file = timm.create_model("pvt_v2_b0").eval(), tmp_path / "pvt_v2_b0.pth"
    weights = {in_pvts_own_layout(name): tensor for name, tensor in classifier.state_dict().items()}
    torch.save(weights, file)
    backbone = Backbone("pvt_v2_b0", weights=file).eval()
    assert backbone(images())[-1].equal(classifier.forward_features(backbone.normalise(images())))

    del weights["block3.1.norm1.weight"]
    torch.save(weights, file)
    with pytest.raises(SodlabError, match="does not hold timm's pvt_v2_b0"):
        Backbone("pvt_v2_b0", weights=file)


@pytest.mark.slow
def test_a_file_and_a_download_leave_the_decoder_the_same_random_numbers(
    classifier, tmp_path, monkeypatch
):
    torch.save(classifier.state_dict(), file := tmp_path / "weights.pth")
    hub = "timm.models._builder.load_state_dict_from_hf"
    monkeypatch.setattr(hub, lambda *_, **__: classifier.state_dict())
    draws = []
    for weights in (None, file):
        torch.manual_seed(0)
        Backbone("resnet10t", weights=weights)
        draws.append(torch.rand(3))
    assert draws[0].equal(draws[1])


@pytest.mark.slow
def test_a_file_that_does_not_hold_the_whole_model_is_refused(classifier, tmp_path):
    file, weights = tmp_path / "weights.pth", classifier.state_dict()
    with pytest.raises(SodlabError, match=r"weights\.pth cannot be read"):
        Backbone("resnet10t", weights=file)

    del weights["layer3.0.conv1.weight"]
    torch.save(weights, file)
    with pytest.raises(SodlabError, match=r"missing, extra or of another shape: layer3\.0\.conv1"):
        Backbone("resnet10t", weights=file)
    with pytest.raises(SodlabError, match=r"backbone\.pretrained is false"):
        Backbone("resnet10t", pretrained=False, weights=file)

    torch.save({}, file)
    with pytest.raises(SodlabError, match="does not hold timm's resnet10t"):
        Backbone("resnet10t", weights=file)


@pytest.mark.parametrize(
    "given",
    [images()[0], (255 * images()).byte(), images().permute(0, 2, 3, 1)],
    ids=["alone", "8-bit", "channels last"],
)
def test_images_that_are_no_batch_in_floating_point_are_refused(given):
    with pytest.raises(SodlabError, match=r"Expected \(N, 3, H, W\) floating-point images"):
        Backbone("test_resnet", pretrained=False)(given)


class _EmptyHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        self.send_error(404)

    def do_GET(self):
        self.do_HEAD()


def test_a_failed_download_is_an_error_that_names_the_remedies(monkeypatch):
    def fail(*_, **__):
        raise OSError("no route to the hub\nand a long trace")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", fail)
    with pytest.raises(SodlabError, match=r"downloaded \(no route to the hub\).*weights=FILE"):
        Backbone("test_resnet")


@pytest.mark.exhaustive
def test_weights_that_cannot_be_downloaded_end_in_a_short_message(tmp_path):
    # In a new process, because the hub's client reads its settings when it is imported.
    script = (
        "from sodlab.console import exit_on_mistakes\n"
        "from sodlab.models import Backbone\n"
        "with exit_on_mistakes():\n"
        "    Backbone('resnet18.a1_in1k')\n"
    )
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("HF_", "HUGGINGFACE_")) and not name.lower().endswith("_proxy")
    }
    with HTTPServer(("127.0.0.1", 0), _EmptyHub) as hub:
        hub.asked = []
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", script], env=inherited | settings, capture_output=True, text=True
        )
        hub.shutdown()

    assert any("resnet18.a1_in1k" in path for path in hub.asked)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: The weights of resnet18.a1_in1k cannot be downloaded")
    assert "backbone.weights=FILE" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_basnets_trunk_divides_each_image_by_its_maximum():
    backbone = BASNetBackbone("resnet18", pretrained=False)
    mean, std = (pixel(*values) for values in IMAGENET)
    batch = torch.cat([pixel(0.1, 0.2, 0.4), pixel(1.0, 0.5, 0.0), pixel(0.0, 0.0, 0.0)])
    expected = torch.cat([pixel(0.25, 0.5, 1.0), pixel(1.0, 0.5, 0.0), pixel(0.0, 0.0, 0.0)])
    torch.testing.assert_close(backbone.normalise(batch), (expected - mean) / std)


@torch.no_grad()
@pytest.mark.slow
def test_caffe_conventions_follow_the_weights():
    caffe, other = (PoolNetBackbone("resnet50", pretrained=False).eval() for _ in range(2))
    plain = {name: tensor.clone() for name, tensor in other.state_dict().items()}
    caffe.use_caffe_conventions()
    bgr = pixel(30 - 104.00699, 20 - 116.66877, 10 - 122.67892)

    for _ in range(2):
        other.load_state_dict(caffe.state_dict())
        torch.testing.assert_close(other.normalise(pixel(10, 20, 30) / 255), bgr)
        assert (other.trunk.layer2[0].conv1.stride, other.trunk.layer3[0].conv2.stride) == (
            (2, 2),
            (1, 1),
        )

    other.load_state_dict(plain)
    assert other.trunk.layer2[0].conv1.stride == (1, 1)
    torch.testing.assert_close(other.normalise(pixel(*IMAGENET[0])), pixel(0.0, 0.0, 0.0))


def test_weights_of_a_changed_trunk_do_not_load_into_the_stock_one():
    changed, stock = (kind("resnet18", pretrained=False) for kind in (PoolNetBackbone, Backbone))
    with pytest.raises(RuntimeError, match="Unexpected key"):
        stock.load_state_dict(changed.state_dict())
