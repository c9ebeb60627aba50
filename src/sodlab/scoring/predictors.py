"""Scoring a network or a baseline on a test set."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import torch

from sodlab.console import Progress, warn
from sodlab.data.corruptions import CorruptedSample
from sodlab.data.file_pairs import image_for_model
from sodlab.data.io.signatures import PictureInTheWayError, Signature, write_picture
from sodlab.data.layers.attaching import require_layers
from sodlab.data.layers.base import load_layers
from sodlab.data.layers.partial_labels import require_whole_masks
from sodlab.data.sets import Inventory, Sample
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError
from sodlab.inference.groups import groups_by_folder
from sodlab.inference.predictor import Predictor, predict_in_groups
from sodlab.inference.rendering import Rendering
from sodlab.runs.results import DetailedResult
from sodlab.scoring.fixation_scorer import FixationScorer
from sodlab.scoring.mask_scorer import MaskScorer
from sodlab.scoring.scorer import Predictions, Scorer

_SCORERS = (MaskScorer, FixationScorer)


def scorer_of(test_set: Inventory, label: str) -> Scorer:
    """Return what scores the set called `label`: the first that finds its target there."""
    require_whole_masks(f"test_sets.{label}", test_set, "scoring", "Leave it out.")
    for kind in _SCORERS:
        if (scorer := kind(test_set)).applies():
            return scorer
    targets = " or ".join(kind.family.target for kind in _SCORERS)
    raise SodlabError(f"The test set {label} has no {targets} to score against. Leave it out.")


def target_pictures(inventory: Inventory) -> Callable[[Sample], np.ndarray]:
    """Return what gives a sample's target as (H, W) uint8. It is black if nothing scores it."""
    scorers = (kind(inventory) for kind in _SCORERS)
    return next((own for own in scorers if own.applies()), MaskScorer(inventory)).picture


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
    """Take the scores that the set chooses. With `maps_folder`, the maps are saved there."""
    require_layers(f"test_sets.{label}", test_set, predictor.input_layers, "The model")
    scorer = scorer_of(test_set, label)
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

    def save(predicted: tuple[Sample, np.ndarray]) -> tuple[Sample, np.ndarray]:
        sample, saliency_map = predicted
        if maps_folder:
            file = maps_folder / f"{sample.name}.png"
            try:
                write_picture(file, saliency_map, signatures.pop(sample.name))
            except PictureInTheWayError as error:
                raise SodlabError(
                    f"{file} is not replaced, as it was {error}. Move {maps_folder} away."
                ) from None
        return predicted

    def predictions(progress: Progress) -> Predictions:
        if predictor.sees_groups and len({*map(_folder_of, test_set.samples)}) == 1:
            warn(f"The images of {label} lie in one folder, so they are all one group.")
        predicted = predict_samples(predictor, test_set.samples, test_set.samples, read)
        for pair in map_in_threads(save, predicted) if maps_folder else predicted:
            yield pair
            progress.advance()

    protocol = scorer.family.protocol or protocol
    with Progress(f"Testing on {label}", len(test_set.samples)) as progress:
        detailed = scorer.score(predictions(progress), protocol, extra_scores, device)
    origin = {"model": identity, "postprocess": predictor.postprocess}
    return detailed._replace(result=detailed.result.model_copy(update=origin))


def predict_samples(
    predictor: Predictor[Any],
    wanted: Sequence[Sample],
    whole_set: Sequence[Sample],
    read: Callable[[Sample], np.ndarray],
) -> Predictions:
    """Yield the maps of some of a set's samples, each with its layers and within its group."""
    groups = groups_by_folder(whole_set, _folder_of, read)
    read_layers = partial(load_layers, predictor.input_layers)
    return predict_in_groups(
        predictor, wanted, read, read_layers, lambda sample: groups[_folder_of(sample)]
    )


def _folder_of(sample: Sample) -> PurePosixPath:
    return PurePosixPath(sample.name).parent
