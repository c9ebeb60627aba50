"""Scoring a network or a baseline on a test set."""

from collections.abc import Collection, Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sodlab.console import Progress
from sodlab.data.corruptions import CorruptedSample
from sodlab.data.file_pairs import image_for_model
from sodlab.data.io.signatures import PictureInTheWayError, Signature, write_picture
from sodlab.data.layers.attaching import require_layers
from sodlab.data.layers.base import load_layers
from sodlab.data.resizing import resize_map, size_of
from sodlab.data.sets import Inventory, Sample
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError
from sodlab.inference.predictor import Predictor, predict_each
from sodlab.inference.rendering import Rendering
from sodlab.metrics.inputs import scoring_device
from sodlab.metrics.names import SCORES, extras_among
from sodlab.metrics.protocols import protocol_named
from sodlab.metrics.tally import Tally, measure
from sodlab.runs.results import DetailedResult
from sodlab.scoring.summary import MaskFacts, describe_mask, summarise

_IMAGES_PER_MEASURE = 16


def score_predictor(
    predictor: Predictor[Any],
    test_set: Inventory,
    *,
    label: str,
    protocol: str,
    device: torch.device,
    extra_scores: Collection[str] = (),
    maps_folder: Path | None = None,
) -> DetailedResult:
    """Take the scores at each mask's own size. With `maps_folder`, the maps are saved there."""
    require_layers(f"test_sets.{label}", test_set, predictor.input_layers, "The model")
    if not test_set.has_masks:
        raise SodlabError(f"The test set {label} has no masks to score against. Leave it out.")
    scores = SCORES + extras_among(extra_scores)
    identity, kind = predictor.identity, Rendering().signed_as(predictor.postprocess)
    signatures: dict[str, Signature] = {}

    def read(sample: Sample) -> np.ndarray:
        if isinstance(sample, CorruptedSample):
            image = sample.corrupt(image_for_model(sample.clean, predictor.scale))
        else:
            image = image_for_model(sample, predictor.scale)
        if maps_folder:
            signatures[sample.name] = Signature.of(identity, kind, image, sample.name)
        return image

    def pair_with_mask(predicted: tuple[Sample, np.ndarray]) -> tuple[np.ndarray, np.ndarray, bool]:
        sample, saliency_map = predicted
        if maps_folder:
            file = maps_folder / f"{sample.name}.png"
            try:
                write_picture(file, saliency_map, signatures.pop(sample.name))
            except PictureInTheWayError as error:
                raise SodlabError(
                    f"{file} is not replaced, as it was {error}. Move {maps_folder} away."
                ) from None
        mask = np.array(sample.mask())
        return resize_map(saliency_map, size_of(mask)), mask, saliency_map.shape != mask.shape

    def on_device(arrays: Iterable[np.ndarray]) -> list[torch.Tensor]:
        return [torch.from_numpy(array).to(scoring_device(device)) for array in arrays]

    rules, tallies, resized = protocol_named(protocol), [], 0
    facts: list[MaskFacts] = []
    read_layers = partial(load_layers, predictor.input_layers)
    predicted = predict_each(predictor, test_set.samples, read, read_layers)
    pairs = map_in_threads(pair_with_mask, predicted)
    with Progress(f"Testing on {label}", len(test_set.samples)) as progress:
        while batch := list(islice(pairs, _IMAGES_PER_MEASURE)):
            maps, masks, were_resized = zip(*batch, strict=True)
            tallies += measure([on_device(maps)], on_device(masks), scores, rules)
            facts += map(describe_mask, masks)
            resized += sum(were_resized)
            progress.advance(len(batch))
    return summarise(
        Tally.concatenate(tallies),
        [sample.name for sample in test_set.samples],
        facts,
        fingerprint=test_set.fingerprint,
        expected_n=test_set.official_count,
        resized_maps=resized,
        hide_f=test_set.hide_f,
        model=identity,
        postprocess=predictor.postprocess,
    )
