import copy
import doctest
import pickle

import pytest
import torch
from torchmetrics import MetricCollection

from sodlab.errors import SodlabError
from sodlab.metrics import (
    SCORES,
    SaliencyMetrics,
    SaliencyScore,
    classes,
    functional,
    saliency_scores,
)
from tests.metrics.samples import BOX, floats, random_pairs, tensors

MAPS, MASKS = map(tensors, random_pairs(1, count=9))


def expected(part=slice(None), **options):
    return pytest.approx(floats(saliency_scores(MAPS[part], MASKS[part], **options)), abs=1e-12)


@pytest.mark.parametrize("module", [classes, functional])
def test_the_docstrings_examples_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed


@pytest.mark.parametrize("protocol", ["pysodmetrics", "ida", "basnet"])
def test_batches_and_their_order_change_no_score(protocol):
    metrics = SaliencyMetrics(protocol=protocol)
    for part in (slice(7, 9), slice(0, 0), slice(0, 1), slice(1, 7)):
        metrics.update(MAPS[part], MASKS[part])
    assert tuple(metrics.compute()) == SCORES
    assert floats(metrics.compute()) == expected(protocol=protocol)


def test_nothing_leaks_into_the_next_set():
    metrics = SaliencyMetrics()
    with torch.inference_mode():
        metrics.reset()
        metrics.update(MAPS[:4], MASKS[:4])
        metrics.compute()
        metrics.reset()
    metrics.update(MAPS[4:], MASKS[4:])
    assert floats(metrics.compute()) == expected(slice(4, None))


def test_a_call_scores_its_batch_and_adds_it():
    metrics = SaliencyMetrics()
    assert floats(metrics(MAPS[:4], MASKS[:4])) == expected(slice(4))
    assert floats(metrics(MAPS[4:], MASKS[4:])) == expected(slice(4, None))
    assert floats(metrics.compute()) == expected()


def test_a_collection_does_not_merge_metrics_that_agree_on_a_perfect_first_batch():
    def members():
        return {
            "iou": SaliencyScore("iou"),
            "dice": SaliencyScore("dice"),
            "max_f": SaliencyScore("max_f"),
            "twin": SaliencyScore("max_f"),
            "stretched": SaliencyScore("mae"),
            "as_it_is": SaliencyScore("mae", protocol="ida"),
        }

    together, alone = MetricCollection(members()), members()
    for batch in ((tensors([BOX]), tensors([BOX])), (MAPS[:4], MASKS[:4]), (MAPS[4:], MASKS[4:])):
        for metric in (together, *alone.values()):
            metric.update(*batch)
        assert together.compute() == {name: metric.compute() for name, metric in alone.items()}
    assert len(set(floats(together.compute()).values())) == 5


@pytest.mark.parametrize("change", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_carries_on_by_itself(change):
    original = SaliencyMetrics()
    original.update(MAPS[:4], MASKS[:4])
    twin = change(original)
    twin.update(MAPS[4:], MASKS[4:])
    assert floats(twin.compute()) == expected()
    assert floats(original.compute()) == expected(slice(4))


def test_a_parent_in_low_precision_costs_no_digit():
    metrics = SaliencyMetrics()
    metrics.update(MAPS[:4], MASKS[:4])
    parent = torch.nn.ModuleList([metrics]).to(torch.bfloat16)
    metrics.update(MAPS[4:], MASKS[4:])
    assert floats(metrics.compute()) == expected()
    assert not parent.state_dict()


def test_images_and_curves_are_kept():
    metrics = SaliencyMetrics(["mae", "max_f"], "basnet")
    metrics.update(MAPS[:4], MASKS[:4])
    metrics.update(MAPS[4:], MASKS[4:])
    images, curves, scores = metrics.per_image(), metrics.curves(), metrics.compute()
    pixels = images["tp"] + images["fp"] + images["fn"] + images["tn"]
    assert pixels.tolist() == [mask.numel() for mask in MASKS]
    assert images["mae"].mean() == scores["mae"]
    assert curves["f"].shape == (255,)
    assert curves["f"].max() == scores["max_f"]


def test_a_single_score_knows_its_direction():
    lower = [score for score in SCORES if not SaliencyScore(score).higher_is_better]
    assert lower == ["mae", "fpr", "fnr", "pwc", "ber"]


@pytest.mark.filterwarnings("ignore:The ``compute`` method")
def test_there_is_no_score_before_an_update():
    with pytest.raises(SodlabError, match="no score without images"):
        SaliencyMetrics().compute()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_lightning_logs_a_score_of_the_whole_set():
    from pytorch_lightning import LightningModule, Trainer

    class Module(LightningModule):
        def __init__(self):
            super().__init__()
            self.max_f = SaliencyScore("max_f")

        def validation_step(self, index):
            self.max_f.update(MAPS[index], MASKS[index])
            self.log("max_f", self.max_f, batch_size=1)

    module, trainer = Module(), Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    for count in (9, 4):
        (logged,) = trainer.validate(module, range(count), verbose=False)
        whole = saliency_scores(MAPS[:count], MASKS[:count], ["max_f"])
        assert logged == pytest.approx(floats(whole))
