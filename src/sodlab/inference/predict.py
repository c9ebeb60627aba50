"""Writing a predictor's maps, masks, overlays or cutouts for `sodlab predict`."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from sodlab.atomic import given_folder
from sodlab.console import Progress, log
from sodlab.data.io.pictures import read_image, read_picture, read_scale
from sodlab.data.io.scales import Scale
from sodlab.data.io.signatures import (
    PictureInTheWayError,
    Signature,
    refuse_other_signature,
    write_picture,
)
from sodlab.data.layers.base import load_layers
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError, describe, some_of
from sodlab.inference.groups import Group, groups_by_folder
from sodlab.inference.layer_files import layers_as_given, samples_with_layers
from sodlab.inference.output_paths import OutputPlan
from sodlab.inference.predictor import Layers, Predictor, predict_in_groups
from sodlab.inference.rendering import Rendering


def write_predictions(
    predictor: Predictor[Any],
    plan: OutputPlan,
    rendering: Rendering,
    layer_options: Sequence[str] = (),
) -> None:
    """Write a PNG file for each planned image, and then raise one error for those without."""
    out, images, faults = plan.folder, plan.images, [*plan.faults]
    layers = layers_as_given(predictor.input_layers, layer_options)
    samples = samples_with_layers(plan, layers)
    out.mkdir(parents=True, exist_ok=True)
    identity = predictor.identity  # once, before the threads ask for it
    kind = rendering.signed_as(predictor.postprocess)
    scale = predictor.scale.completed_by(map_in_threads(_try_read_scale, images.values()))
    signatures: dict[Path, Signature] = {}
    failed: dict[Path, str] = {}
    kept: dict[Path, str] = {}

    def read(target: Path) -> np.ndarray | None:
        try:
            image = read_image(images[target], scale)
            # Relative, so that it survives moving the project, and owes nothing to a user's name.
            place = os.path.relpath(images[target].resolve(), target.parent.resolve())
            signatures[target] = Signature.of(identity, kind, image, place)
            refuse_other_signature(target, signatures[target])  # before the work of predicting
            return image
        except PictureInTheWayError as error:
            kept[target] = str(error)
        except SodlabError as error:
            failed[target] = str(error)
        return None

    def read_layers(target: Path) -> Layers:
        return load_layers(layers, samples[target]) if layers else {}

    def write(predicted: tuple[Path, np.ndarray]) -> None:
        target, saliency_map = predicted
        try:
            # The image is read again: keeping a batch of large ones would fill the memory.
            pixels, metadata = rendering.render(
                saliency_map, lambda: read_picture(images[target]), scale
            )
            write_picture(target, pixels, signatures.pop(target), metadata)
        except PictureInTheWayError as error:
            kept[target] = str(error)
        except (SodlabError, OSError) as error:
            failed[target] = f"The output for {images[target]} is not written. {describe(error)}"

    groups = _groups(plan.given, scale) if predictor.sees_groups else {}
    predicted = predict_in_groups(
        predictor, images, read, read_layers, lambda target: groups[_folder_of(images[target])]
    )
    with given_folder(out), Progress("Predicting", len(images)) as progress:
        for _ in map_in_threads(write, predicted):
            progress.advance()
    log(f"Files written to {out}: {len(images) - len(failed) - len(kept)}.")
    for reason in sorted(set(kept.values())):  # a line each, since the files may be thousands
        files = some_of(sorted(file for file in kept if kept[file] == reason))
        faults.append(f"Not replaced, as {reason}: {files}. Change --out, or remove those files.")
    if faults := faults + [failed[target] for target in sorted(failed)]:
        raise SodlabError("Some inputs have no output.", *faults)


def _groups(images: Sequence[Path], scale: Scale) -> dict[PurePath, Group]:
    def read(image: Path) -> np.ndarray | None:
        try:
            return read_image(image, scale)
        except SodlabError:  # which is reported when its own map is due
            return None

    distinct = {_folder_of(image) / image.name: image for image in images}
    groups = groups_by_folder(distinct.values(), _folder_of, read)
    log(f"The images of a folder are a group. Groups: {len(groups)}.")
    return groups


def _folder_of(image: Path) -> Path:
    return image.parent.resolve()


def _try_read_scale(image: Path) -> Scale:
    try:
        return read_scale(image)
    except SodlabError:  # which is reported when the image is read
        return Scale()
