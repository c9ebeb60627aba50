"""Scoring maps against masks."""

from collections.abc import Collection, Iterable
from itertools import islice

import numpy as np
import torch

from sodlab.data.groups import frame_weights
from sodlab.data.resizing import resize_map, size_of
from sodlab.data.sets import Sample
from sodlab.data.threads import map_in_threads
from sodlab.metrics.inputs import scoring_device
from sodlab.metrics.names import MASKS, SCORES, extras_among
from sodlab.metrics.protocols import protocol_named
from sodlab.metrics.tally import Tally, measure
from sodlab.runs.results import DetailedResult
from sodlab.scoring.scorer import Predictions, Scorer
from sodlab.scoring.summary import MaskFacts, describe_mask, summarise

_IMAGES_PER_MEASURE = 16


class MaskScorer(Scorer):
    """Takes the scores of salient object detection, at each mask's own size."""

    family = MASKS

    def applies(self) -> bool:
        return self.test_set.has_masks

    def score(
        self,
        predictions: Predictions,
        protocol: str,
        extra_scores: Collection[str],
        device: torch.device,
    ) -> DetailedResult:
        def on_device(arrays: Iterable[np.ndarray]) -> list[torch.Tensor]:
            return [torch.from_numpy(array).to(scoring_device(device)) for array in arrays]

        test_set, scores = self.test_set, SCORES + extras_among(extra_scores)
        rules, tallies, resized = protocol_named(protocol), [], 0
        facts: list[MaskFacts] = []
        clips = test_set.clip_numbers()
        weights = iter(frame_weights(clips).tolist() if clips else ())
        pairs = map_in_threads(_pair_with_mask, predictions)
        while batch := list(islice(pairs, _IMAGES_PER_MEASURE)):
            maps, masks, were_resized = zip(*batch, strict=True)
            own = list(islice(weights, len(batch)))
            tallies += measure([on_device(maps)], on_device(masks), scores, rules, own)
            facts += map(describe_mask, masks)
            resized += sum(were_resized)
        return summarise(
            Tally.concatenate(tallies),
            [sample.name for sample in test_set.samples],
            facts,
            fingerprint=test_set.fingerprint,
            expected_n=test_set.official_count,
            resized_maps=resized,
            hide_f=test_set.hide_f,
            clips=clips,
        )

    def picture(self, sample: Sample) -> np.ndarray:
        return sample.mask()


def _pair_with_mask(predicted: tuple[Sample, np.ndarray]) -> tuple[np.ndarray, np.ndarray, bool]:
    sample, saliency_map = predicted
    mask = np.array(sample.mask())
    return resize_map(saliency_map, size_of(mask)), mask, saliency_map.shape != mask.shape
