import hydra
import numpy as np
import pytest
from hydra.core.global_hydra import GlobalHydra

import sodlab
from sodlab.data.resizing import resize_input
from sodlab.data.synthetic import Scene
from sodlab.engine.trained import load_trained
from sodlab.errors import SodlabError
from sodlab.inference import DenseCRF, Flip, InputSize, PostProcessor, Scales
from sodlab.inference.network import NetworkPredictor
from sodlab.inference.postprocess.wrapper import PostProcessedPredictor

IMAGE = resize_input(Scene(3, 1, "clutter").image(), (45, 70))


class Function(PostProcessor):
    def __init__(self, function):
        self.function = function

    def __call__(self, image, predict):
        return self.function(image, predict)


@pytest.fixture
def module(shared_run):
    return load_trained(shared_run().path)[0]


def sizes_seen(module, image_size, steps, image=IMAGE):
    sizes = []
    module.network.register_forward_pre_hook(lambda _, given: sizes.append(given[0].shape[2:]))
    saliency = PostProcessedPredictor(NetworkPredictor(module, image_size, 1), steps)(image)
    assert (saliency.shape, saliency.dtype) == (image.shape[:2], np.uint8)
    return sizes


@pytest.mark.slow
@pytest.mark.parametrize("vertical", [False, True])
def test_flip_is_the_mean_of_the_mirrored_maps(shared_run, vertical):
    plain = sodlab.load(shared_run().path)
    views = [(), (1,), (0,), (0, 1)][: 2 + 2 * vertical]
    maps = [np.flip(plain(np.flip(IMAGE, axes)), axes) for axes in views]
    flipped = sodlab.load(shared_run().path, postprocess=Flip(vertical=vertical))(IMAGE)
    assert np.abs(flipped - np.mean(maps, axis=0)).max() <= 0.5
    assert np.abs(flipped - maps[0].astype(int)).max() > 1


@pytest.mark.slow
def test_scales_are_the_mean_of_the_maps_at_each_size(module):
    maps = [NetworkPredictor(module, size, 1)(IMAGE) for size in [(32, 48), (96, 144)]]
    scaled = PostProcessedPredictor(NetworkPredictor(module, (64, 96), 1), [Scales([0.5, 1.5])])
    assert np.abs(scaled(IMAGE) - np.mean(maps, axis=0)).max() <= 0.5
    assert np.abs(maps[0] - maps[1].astype(int)).max() > 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("image_size", "steps", "sizes"),
    [
        (32, [InputSize((40, 56))], [(40, 56)]),
        (32, [InputSize(None)], [(45, 70)]),
        (32, [InputSize(64), Scales([0.75, 1]), Flip()], [(48, 48), (64, 64)] * 2),
        (32, [Scales([0.75, 1]), InputSize(64)], [(48, 48), (64, 64)]),
        ((32, 64), [Scales([0.75])], [(32, 48)]),
        (None, [Scales([1, 2])], [(45, 70), (90, 140)]),
    ],
)
def test_the_sizes_that_the_network_sees(module, image_size, steps, sizes):
    assert sizes_seen(module, image_size, steps) == sizes


@pytest.mark.slow
def test_no_scale_exceeds_the_limit_of_native_sizes(module, monkeypatch):
    monkeypatch.setattr("sodlab.inference.network.MOST_NATIVE_PIXELS", 80 * 80)
    large = resize_input(IMAGE, (400, 400))
    assert sizes_seen(module, None, [Scales([0.5, 2])], large) == [(40, 40), (80, 80)]


@pytest.mark.slow
def test_a_network_of_one_size_is_named_as_such(module):
    def refuse(_, given):
        assert given[0].shape[2] == 32, "Input height doesn't match model"

    module.network.register_forward_pre_hook(refuse)
    with pytest.raises(SodlabError, match=r"fails on an input of 40×40 .* without another size"):
        sizes_seen(module, 32, [Scales()])


@pytest.mark.parametrize("baseline", ["centre", "ft", "hc", "rc", "mr", "itti"])
def test_a_baseline_takes_every_step(baseline):
    plain = sodlab.load(baseline)
    assert np.array_equal(sodlab.load(baseline, postprocess=Scales([1]))(IMAGE), plain(IMAGE))
    halved = sodlab.load(baseline, postprocess=[InputSize((90, 140)), Scales([0.5])])
    assert np.array_equal(halved(IMAGE), plain(IMAGE))
    every = sodlab.load(baseline, postprocess=[Scales([0.5]), Flip(), DenseCRF()])
    for size in [(1, 1), (1, 50), (20, 30)]:
        assert every(IMAGE[: size[0], : size[1], 0]).shape == size


@pytest.mark.slow
def test_names_and_objects_give_the_same_steps_in_their_order():
    flipped = sodlab.load("rc", postprocess=Flip())(IMAGE)
    steps = [Flip(), DenseCRF(iterations=2)]
    refined = sodlab.load("rc", postprocess=steps)(IMAGE)
    by_hand = 255 * steps[1].refine(IMAGE, flipped / 255)
    assert np.abs(refined - by_hand).mean() < 1
    with hydra.initialize(version_base="1.3"):
        callers = GlobalHydra.instance().hydra
        for chosen in ("[flip, crf.iterations=2]", ["flip", steps[1]]):
            assert np.array_equal(sodlab.load("rc", postprocess=chosen)(IMAGE), refined)
        assert GlobalHydra.instance().hydra is callers
    assert "with DenseCRF, Flip" in repr(sodlab.load("rc", postprocess=["crf", "flip"]))


def test_each_step_is_around_those_before_it():
    add = Function(lambda image, predict: predict(image) + 0.4)
    halve = Function(lambda image, predict: predict(image) / 2)
    assert (sodlab.load("zeros", postprocess=[add, halve])(IMAGE) == 51).all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda image, predict: 255 * predict(image), "values from .* to 255"),
        (lambda image, predict: np.nan * predict(image), "values from nan"),
        (lambda image, predict: predict(image[1:]), r"returned \(44, 70\) float32"),
        (lambda image, predict: image[..., 0], "uint8"),
        (lambda image, predict: None, "a NoneType"),
        (lambda image, predict: predict(image / 255), "must give `predict`"),
    ],
)
def test_a_faulty_step_is_named(function, message):
    with pytest.raises(SodlabError, match=f"Function .*{message}"):
        sodlab.load("hc", postprocess=Function(function))(IMAGE)


@pytest.mark.parametrize("chosen", [Flip, {"flip", "crf"}, {"crf": {}}, [3], True])
def test_only_names_and_steps_are_taken(chosen):
    with pytest.raises(SodlabError, match="takes names and PostProcessor objects"):
        sodlab.load("hc", postprocess=chosen)
