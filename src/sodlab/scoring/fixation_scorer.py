"""Scoring maps against fixations."""

import hashlib
from collections.abc import Collection
from functools import cached_property

import numpy as np
import torch

from sodlab.data.layers.fixations import Fixations
from sodlab.data.resizing import resize_map, size_of
from sodlab.data.sets import Sample
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError
from sodlab.metrics.fixations import FixationPool, fixation_density, measure_fixations
from sodlab.metrics.names import FIXATIONS
from sodlab.runs.results import DetailedResult, Result
from sodlab.runs.tables import Cell
from sodlab.scoring.scorer import Predictions, Scorer
from sodlab.scoring.summary import targets_fingerprint


class FixationScorer(Scorer):
    """Takes the six fixation measures on a set's first layer of `Fixations`, on the CPU.

    Images without fixations are counted, and left out.
    """

    family = FIXATIONS

    def applies(self) -> bool:
        return bool(self._layers)

    def score(
        self,
        predictions: Predictions,
        protocol: str,
        extra_scores: Collection[str],
        device: torch.device,
    ) -> DetailedResult:
        test_set, names, (_, layer) = self.test_set, self.family.scores, self._layers[0]
        pool = FixationPool(map_in_threads(self._fixated, test_set.samples))

        def measure(
            predicted: tuple[Sample, np.ndarray],
        ) -> tuple[dict[str, Cell], bytes, bool] | None:
            sample, levels = predicted
            if not (fixated := self._fixated(sample)).any():
                return None
            size, places = size_of(fixated.numpy()), fixated.nonzero().numpy()
            saliency, sigma = torch.tensor(resize_map(levels, size)), layer.sigma_of(sample.name)
            scores = measure_fixations(saliency, fixated, names, sigma, pool).tolist()
            centre_y, centre_x = ((places.mean(axis=0) + 0.5) / size).tolist()
            row = {"name": sample.name, **dict(zip(names, scores, strict=True))}
            row |= {"pixels": fixated.numel(), self.family.target: len(places)}
            digest = hashlib.sha256(repr((size, float(sigma), places.tolist())).encode())
            row |= {"centre_y": centre_y, "centre_x": centre_x}
            return row, digest.digest(), levels.shape != size

        if not (measured := list(filter(None, map_in_threads(measure, predictions)))):
            raise SodlabError("No image of the test set has a fixation. Check its layer's files.")
        rows, digests, were_resized = zip(*measured, strict=True)
        images = {column: [row[column] for row in rows] for column in rows[0]}
        result = Result(
            n=len(rows),
            protocol=protocol,
            scores={name: float(np.mean(images[name])) for name in names},
            rules={"name": protocol},
            expected_n=test_set.official_count,
            empty_masks=len(test_set.samples) - len(rows),
            resized_maps=sum(were_resized),
            fingerprint=test_set.fingerprint,
            mask_fingerprint=targets_fingerprint(digests),
            hide_f=False,
        )
        return DetailedResult(result, {}, images)

    def picture(self, sample: Sample) -> np.ndarray:
        sigma = self._layers[0][1].sigma_of(sample.name)
        density = fixation_density(self._fixated(sample), sigma).numpy()
        return np.rint(255 * density / (density.max() or 1)).astype(np.uint8)

    @cached_property
    def _layers(self) -> list[tuple[str, Fixations]]:
        layers = self.test_set.layers.items()
        return [(name, layer) for name, layer in layers if isinstance(layer, Fixations)]

    def _fixated(self, sample: Sample) -> torch.Tensor:
        name, layer = self._layers[0]
        return torch.from_numpy(layer.load(sample, name)[..., 0] != 0)
