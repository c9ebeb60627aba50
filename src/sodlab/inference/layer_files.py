"""The layers of the images that `sodlab predict` is given, from `--layer NAME=FOLDER`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from sodlab.data.findings import Findings
from sodlab.data.image_folder import inspect_images
from sodlab.data.layers.attaching import with_layers
from sodlab.data.layers.base import Layer
from sodlab.data.sets import Sample
from sodlab.errors import SodlabError, first_few, suggest
from sodlab.inference.output_paths import OutputPlan


class _OptionFindings(Findings):
    """Findings whose remedies are spelled as `--layer`."""

    def setting(self, name: str) -> str:
        return f"--layer {name.removeprefix('layers.').removesuffix('.folder')}="


def layers_as_given(inputs: Mapping[str, Layer], options: Sequence[str]) -> dict[str, Layer]:
    """Return a model's input layers with the folders and settings of `--layer`."""
    # A stored config is a stranger's data, and must not choose what is read.
    layers = {name: replace(layer, folder=None) for name, layer in inputs.items()}
    for option in options:
        key, is_assignment, text = option.partition("=")
        name, _, argument = key.partition(".")
        if not is_assignment:
            raise SodlabError(f"Write --layer NAME=FOLDER or NAME.SETTING=VALUE, not {option:.80}.")
        if name not in layers:
            taken = f"It takes {', '.join(layers)}." if layers else "Leave out --layer."
            raise SodlabError(f"The model takes no layer '{name:.80}'. {taken}")
        layer, argument = layers[name], argument or "folder"
        if argument not in (known := [field.name for field in fields(layer)]):
            raise SodlabError(f"{name} has no setting '{argument:.80}'. {suggest(argument, known)}")
        try:
            value = TypeAdapter(get_type_hints(type(layer))[argument]).validate_python(text)
        except ValidationError as error:
            raise SodlabError(f"--layer {option:.80}: {error.errors()[0]['msg']}.") from None
        change: dict[str, Any] = {
            argument: value.expanduser() if isinstance(value, Path) else value
        }
        layers[name] = replace(layer, **change)
    return layers


def samples_with_layers(plan: OutputPlan, layers: Mapping[str, Layer]) -> dict[Path, Sample]:
    """Return, by its output, each readable image with its layers. A faulty layer stops all."""
    if not layers:
        return {}
    for key, layer in layers.items():
        if layer.folder and layer.folder.is_file() and len(plan.given) > 1:
            raise SodlabError(
                f"{layer.folder} is one file, but there are {len(plan.given)} images. Give "
                f"--layer {key}=FOLDER, with a file under each image's name."
            )
    names = {target: target.relative_to(plan.folder).with_suffix("") for target in plan.images}
    paths = {names[target].as_posix(): image for target, image in sorted(plan.images.items())}
    images = inspect_images(paths, Findings("images"))  # prediction reports their faults
    findings = _OptionFindings("images")
    samples = {sample.name: sample for sample in with_layers(images, layers, findings).samples}
    if findings.faults:
        raise SodlabError(*first_few(findings.faults, 10))
    return {
        target: samples[name.as_posix()]
        for target, name in names.items()
        if name.as_posix() in samples
    }
