import pickle
from functools import partial

import numpy as np
import onnx
import pytest
import torch

from sodlab.augment import ANDA, IDA, FolderInpainter, OnnxInpainter, OpenCVInpainter
from sodlab.augment.composite.inpainting import Hole
from sodlab.config.assembly import component
from sodlab.config.compose import compose_settings
from sodlab.errors import SodlabError
from tests.data.files import box, photograph, save

GREEN = (0, 200, 0)
SCENE = box(inside=(255, 0, 0), outside=GREEN)


def hole_of(method, mask):
    return Hole.around(mask > 0, method.hole_margin, method.merge_margin, method.feather)


HOLE = hole_of(IDA(), box())


def save_model(path, side=512):
    """A network with LaMa's inputs and output, which paints the hole (51, 102, 204)."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        paint (float[1,3,{side},{side}] image, float[1,1,{side},{side}] mask) => (float[] output)
        <float[1,3,1,1] colour = {{0.2, 0.4, 0.8}}, float white = {{255}}> {{
            change = Sub(colour, image)
            within = Mul(change, mask)
            painted = Add(image, within)
            output = Mul(painted, white)
        }}""")
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def test_holes_and_their_weights():
    mask = np.zeros((41, 60), np.uint8)
    mask[:, :10] = 255
    ida, anda = hole_of(IDA(), mask), hole_of(ANDA(), mask)
    assert (ida.mask[20].sum(), anda.mask[20].sum()) == (10 + 5, 10 + 3)
    assert (11 * ida.weight[20, 9:21]).round().tolist() == list(range(11, -1, -1))
    assert anda.weight[20].tolist() == [1] * (10 + 12) + [0] * 38


@pytest.mark.parametrize("method", [IDA(), ANDA()])
def test_opencv_paints_the_object_away(method):
    background = OpenCVInpainter().background("scene", SCENE, hole_of(method, box()))
    assert abs(background.astype(int) - GREEN).max() <= 12


@pytest.mark.parametrize(("bgr", "colour"), [(False, [51, 102, 204]), (True, [204, 102, 51])])
def test_an_onnx_file(tmp_path, bgr, colour):
    inpainter = OnnxInpainter(file=save_model(tmp_path / "model.onnx"), bgr=bgr)
    image, mask = (
        np.pad(plane, ((0, 8), (0, 30), (0, 0))[: plane.ndim], "edge") for plane in (SCENE, box())
    )
    background = inpainter.background("scene", image, hole_of(IDA(), mask))
    assert (background[8:24, 8:24] == colour).all()
    assert (background[:, 35:] == GREEN).all()
    assert pickle.loads(pickle.dumps(inpainter)).fingerprint() == inpainter.fingerprint()


def test_the_lama_preset_takes_its_file_from_the_hubs_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    settings = compose_settings(["augment=ida", "inpainter=lama"])
    inpainter = component(settings, "augment").build().composites.inpainter
    with pytest.raises(SodlabError, match=r"cannot be downloaded.*inpainter\.file=FILE"):
        inpainter.fingerprint()

    repository, commit = tmp_path / "models--opencv--inpainting_lama", "0" * 40
    save_model(repository / "snapshots" / commit / "inpainting_lama_2025jan.onnx")
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs/main").write_text(commit)
    assert inpainter.background("scene", SCENE, HOLE)[16, 16].tolist() == [51, 102, 204]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"side": 64}, r"It takes: image \[1, 3, 32, 32\]"),
        ({"mask_input": "hole"}, "inpainter.mask_input"),
        ({"output_white": 1}, "output_white=1"),
        ({"output_white": 65535}, "output_white=65535"),
    ],
)
def test_a_model_that_does_not_fit_its_settings(tmp_path, settings, message):
    inpainter = OnnxInpainter(file=save_model(tmp_path / "m.onnx", 32), **{"side": 32} | settings)
    with pytest.raises(SodlabError, match=message):
        inpainter.background("scene", SCENE, HOLE)


def test_onnx_runtime_gets_a_gpu_only_if_the_run_has_one(tmp_path, monkeypatch):
    cuda, cpu, given = "CUDAExecutionProvider", "CPUExecutionProvider", []
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: [cuda, cpu])
    monkeypatch.setattr("onnxruntime.InferenceSession", lambda *every: given.append(every[2]))
    for device in ("cpu", "cuda:1"):
        with OnnxInpainter(file=tmp_path / "model.onnx").loaded(partial(torch.device, device)):
            pass
    assert given == [[cpu], [(cuda, {"device_id": 1}), cpu]]


def test_a_file_that_is_no_model(tmp_path):
    (file := tmp_path / "model.onnx").write_text("<html>Not found</html>")
    with pytest.raises(SodlabError, match="cannot be loaded as an ONNX model"):
        OnnxInpainter(file=file).background("scene", SCENE, HOLE)


def test_a_folder_gives_each_image_its_namesake(tmp_path):
    for seed, file in enumerate(["cats/cafe\u0301.v1.PNG", "twice.png", "twice.jpg"]):
        save(tmp_path / file, photograph(seed, (20, 40)))
    inpainter = FolderInpainter(tmp_path)
    background = inpainter.background("cats/caf\u00e9.v1", SCENE, HOLE)
    assert np.array_equal(background, photograph(0, (20, 40)))
    with pytest.raises(SodlabError, match="For absent it has none"):
        inpainter.background("absent", SCENE, HOLE)
    with pytest.raises(SodlabError, match=r"several: twice\.jpg, twice\.png"):
        inpainter.background("twice", SCENE, HOLE)
