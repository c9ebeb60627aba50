"""DeepFill v2 and PConv are the published networks, and take the released files alone."""

import os
import runpy
import sys

import h5py
import numpy as np
import pytest
import torch

from sodlab.augment.inpainting_networks.deepfill import contextual_attention
from sodlab.augment.inpainting_networks.pconv import PartialConv
from sodlab.augment.inpainting_networks.released import load_deepfill, load_pconv
from sodlab.errors import SodlabError
from tests.augment.composite.released import blank_pconv_weights, deepfill_weights, write_keras

ONE = torch.ones(1)


def seeded(reference, name):
    return runpy.run_path(reference / "seeded_weights.py")["seeded_state_dict"](name)


def waves_and_hole(height, width):
    y, x = np.indices((height, width))
    waves = np.stack([np.sin(y / (7 + 3 * c)) + np.cos(x / (11 + 2 * c)) for c in range(3)])
    hole = ((y / height - 0.45) / 0.25) ** 2 + ((x / width - 0.6) / 0.2) ** 2 < 1
    return torch.from_numpy(waves).float()[None], torch.from_numpy(hole).float()[None, None]


def assert_matches(reference, name, found):
    expected = np.load(reference / "outputs_inpainters.npz")[name]
    np.testing.assert_allclose(found[0], expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def outputs_of(layer):
    outputs = []
    layer.register_forward_hook(lambda _, __, output: outputs.append(output))
    return outputs


@pytest.mark.slow
@pytest.mark.realdata
@torch.no_grad()
def test_deepfill_gives_the_outputs_of_the_authors_code(reference, tmp_path):
    weights = seeded(reference, "deepfill_v2")
    gained = {name: tensor * (1 + name.endswith("weight")) for name, tensor in weights.items()}
    torch.save({"G": gained}, tmp_path / "states.pth")
    network, (waves, hole) = load_deepfill(tmp_path / "states.pth"), waves_and_hole(96, 128)
    coarse = outputs_of(network.coarse)
    # The original would apply the first image's hole to the second.
    refined = network(torch.cat([-waves, waves]) / 2, torch.cat([hole.flip(3), hole]))
    assert_matches(reference, "deepfill_v2_coarse", coarse[0][1:])
    assert_matches(reference, "deepfill_v2", refined[1:])


@pytest.mark.slow
@pytest.mark.realdata
@torch.no_grad()
def test_pconv_gives_the_outputs_of_the_keras_code(reference, tmp_path):
    weights = seeded(reference, "pconv")
    for name, tensor in weights.items():
        if name.startswith("p_conv2d") and name.endswith("weight"):
            tensor *= tensor.shape[1]
    network = load_pconv(write_keras(tmp_path / "pconv.h5", weights))
    (tmp_path / "pconv.h5").unlink()  # 130 MB
    bottom, (waves, hole) = outputs_of(network.encoder[-1].norm), waves_and_hole(256, 512)
    assert_matches(reference, "pconv", network(waves / 4 + 0.5, 1 - hole)[..., ::3, ::3])
    assert_matches(reference, "pconv_bottom", bottom[0])


def test_attention_copies_from_outside_the_hole_alone():
    features, hole = torch.ones(2, 16, 24), torch.zeros(1, 64, 96)
    features[..., 16:], hole[..., 64:] = 50, 1
    assert contextual_attention(features, hole)[:, 1:-1, 16:-1].max() == pytest.approx(1)
    assert not contextual_attention(features, torch.ones_like(hole)).any()


@torch.no_grad()
def test_a_partial_convolution_makes_up_for_what_is_missing():
    layer = PartialConv(2, 1, 3, 1, norm=False)
    layer.conv.weight.fill_(1)
    layer.conv.bias.fill_(0.5)
    known = (torch.arange(6) < 3).float().expand(1, 1, 3, 6)
    features, new_known = layer(((99 - 98 * known).expand(1, 2, 3, 6), known))
    assert features[0, 0, 0].tolist() == pytest.approx([9.5] * 4 + [0.5] * 2)
    assert new_known[0, 0, 0].tolist() == [1] * 4 + [0] * 2


@pytest.fixture(scope="module")
def weights():
    return deepfill_weights()


def test_loading_draws_nothing_from_torchs_generator(tmp_path, weights):
    torch.save({"G": weights, "n_iter": 3}, tmp_path / "states.pth")
    before = torch.get_rng_state()
    network = load_deepfill(tmp_path / "states.pth")
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.equal(network.after_attention[1].conv.weight, weights["pmconv10.conv.weight"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _: {"G": {"stage1.conv1.conv.weight": ONE}}, "states_pt_places2.pth"),
        (lambda _: [ONE], "no generator's tensors"),
        (lambda _: {"G": {"conv1.conv.weight": ONE}}, "another shape: conv1.conv.weight"),
        (lambda weights: {"G": weights | {"fc.bias": ONE}}, "another shape: fc.bias"),
        (lambda weights: {"G": weights | {"conv17.conv.bias": torch.ones(3) / 0}}, "infinity"),
    ],
)
def test_other_tensors_are_no_deepfill(tmp_path, weights, change, cause):
    torch.save(change(weights), tmp_path / "other.pth")
    with pytest.raises(SodlabError, match=f"other.pth does not fit.*{cause}.*states_tf_places2"):
        load_deepfill(tmp_path / "other.pth")


def test_code_in_a_file_is_not_run(tmp_path):
    class Folder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"G": Folder()}, tmp_path / "code.pth")
    with pytest.raises(SodlabError, match="code is never run"):
        load_deepfill(tmp_path / "code.pth")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("load", "name", "cause"),
    [
        (load_deepfill, "page.pth", "it is damaged"),
        (load_deepfill, "snap-0.data-00000-of-00001", "TensorFlow checkpoint"),
        (load_pconv, "page.h5", "no HDF5 file"),
    ],
)
def test_a_file_of_another_format(tmp_path, load, name, cause):
    with pytest.raises(SodlabError, match="There is no file"):
        load(tmp_path / name)
    (tmp_path / name).write_text("<html>Quota exceeded</html>")
    with pytest.raises(SodlabError, match=cause):
        load(tmp_path / name)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"extra.bias": ONE}, "91 arrays instead of 90"),
        ({"encoder.0.conv.bias": ONE}, r"bias:0 of shape \(1,\) cannot be encoder.0.conv.bias"),
    ],
)
def test_other_arrays_are_no_pconv(tmp_path, changes, cause):
    file = write_keras(tmp_path / "other.h5", blank_pconv_weights() | changes, "model_weights")
    with pytest.raises(SodlabError, match=f"{cause}.*pconv_imagenet.h5"):
        load_pconv(file)


def test_an_hdf5_file_that_is_not_whole(tmp_path):
    file, bias = write_keras(tmp_path / "a.h5", blank_pconv_weights()), "layer_8/layer_8/bias:0"
    (tmp_path / "cut.h5").write_bytes(file.read_bytes()[:5000])
    with pytest.raises(SodlabError, match="it is damaged"):
        load_pconv(tmp_path / "cut.h5")

    (tmp_path / "raw").write_bytes(bytes(256))
    with h5py.File(file, "a") as content:
        del content[bias]
        content.create_dataset(bias, (64,), "f4", external=tmp_path / "raw")
    with pytest.raises(SodlabError, match="refers to data elsewhere"):
        load_pconv(file)

    with h5py.File(file, "a") as content:
        del content[bias]
        content[bias] = h5py.ExternalLink("cut.h5", bias)
    with pytest.raises(SodlabError, match="refers to data elsewhere"):
        load_pconv(file)


def test_h5py_is_asked_for(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(SodlabError, match="pip install h5py"):
        load_pconv(tmp_path / "pconv.h5")
