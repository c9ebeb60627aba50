"""Each step of a `PredictionProcedure` against the code that papers test with."""

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from pytorch_lightning import Trainer

from sodlab.data import SyntheticSet
from sodlab.data.batches import InputHandling, NetworkInput
from sodlab.errors import SodlabError
from sodlab.inference.export import export_onnx
from sodlab.inference.network import NetworkPredictor
from sodlab.losses import BCE, WeightedSum
from sodlab.models import Logits, Network
from sodlab.onnx_session import open_session
from sodlab.training import PredictionProcedure, SaliencyDataModule, SaliencyModule
from tests.sampled import sampled

IMAGE = np.random.default_rng(0).integers(256, size=(75, 21, 3), dtype=np.uint8)
SIZE = IMAGE.shape[:2]


class Redness(Network):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(4.0))

    def forward(self, images):
        return Logits(self.gain * (images[:, :1] - 0.5))


def module_with(kind=SaliencyModule, **steps):
    loss, procedure = WeightedSum({"bce": BCE()}), PredictionProcedure(**steps)
    return kind(Redness(), loss, torch.optim.Adam, lambda _: 1, procedure=procedure).eval()


def logits_of(levels):
    return 4 * (torch.as_tensor(levels)[None, None, ..., 0] / 255 - 0.5)


def stretched(values):
    return (values - values.min()) / (values.max() - values.min())


def resized(values, size=SIZE, **options):
    return F.interpolate(values, size, mode="bilinear", **options)


def as_isnet():
    planes = torch.from_numpy(IMAGE).float().permute(2, 0, 1)[None]
    levels = resized(planes, (32, 32))[0].permute(1, 2, 0).byte()
    return (255 * stretched(resized(logits_of(levels).sigmoid()))).byte()


def as_f3net():
    return (255 * resized(logits_of(cv2.resize(np.float32(IMAGE), (32, 32)))).sigmoid()).round()


def as_birefnet():
    saliency = logits_of(cv2.resize(IMAGE, (32, 32))).sigmoid()
    return (255 * resized(saliency, align_corners=True)).byte()


def as_u2net():
    saliency = stretched(logits_of(cv2.resize(np.float32(IMAGE), (32, 32))).sigmoid())
    picture = Image.fromarray(255 * saliency[0, 0].numpy()).convert("L").convert("F")
    return np.rint(picture.resize(SIZE[::-1], Image.Resampling.BILINEAR))


KEYS = ("input_resize", "resized", "map_resize", "min_max", "rounding")
PAPERS = [
    (as_isnet, ("truncated", "saliency", "bilinear", "after_resize", "down")),
    (as_f3net, ("bilinear", "logits", "bilinear", None, "nearest")),
    (as_birefnet, ("opencv", "saliency", "corners", None, "down")),
    (as_u2net, ("bilinear", "levels", "antialiased", "before_resize", "down")),
]


@pytest.mark.parametrize(("reference", "steps"), PAPERS)
def test_a_papers_steps_give_its_map(reference, steps):
    module = module_with(**dict(zip(KEYS, steps, strict=True)))
    errors = NetworkPredictor(module, 32, 1)(IMAGE) - np.float32(reference()).reshape(SIZE)
    assert np.abs(errors).max() <= 1
    assert (errors != 0).mean() < 0.02  # a wrong rounding would move half of the pixels


@pytest.mark.slow
@pytest.mark.parametrize(("reference", "steps"), sampled(PAPERS, 0))
def test_an_exported_model_follows_them(reference, steps):
    module = module_with(**dict(zip(KEYS, steps, strict=True)))
    session = open_session(export_onnx(module, 32, None, "Redness"))
    (saliency,) = session.run(None, {"images": IMAGE[None]})
    assert np.abs(255 * saliency[0] - np.float32(reference()).reshape(SIZE)).max() < 3


class AtOwnSize(SaliencyModule):
    needs_originals = True

    def infer(self, images, originals=()):
        return [torch.from_numpy(image[None, ..., 1] / np.float32(255)) for image in originals]


def test_a_module_may_read_the_originals_and_is_then_not_exported():
    module = module_with(AtOwnSize)
    np.testing.assert_array_equal(NetworkPredictor(module, 32, 1)(IMAGE), IMAGE[..., 1])
    with pytest.raises(SodlabError, match="also reads each image at its own size"):
        export_onnx(module, 32, None, "Redness")


def test_validation_prepares_images_as_prediction_does():
    scenes = SyntheticSet(count=4, seed=0).inspect("dataset")
    data = SaliencyDataModule(scenes, image_size=32, batch_size=2, epochs=1, val_fraction=0.25)
    data.trainer = Trainer(accelerator="cpu", logger=False, enable_checkpointing=False)
    data.trainer.strategy.connect(module_with(AtOwnSize, input_resize="bilinear"))
    (given,) = next(iter(data.val_dataloader())).inputs
    image = data.val_split[0].image()
    expected = NetworkInput.of(image, 32, InputHandling("bilinear"))
    np.testing.assert_array_equal(given.image, expected.image)
    np.testing.assert_array_equal(given.original, image)


def test_logits_are_not_stretched():
    with pytest.raises(SodlabError, match="Set min_max=after_resize"):
        PredictionProcedure(resized="logits", min_max="before_resize")
