"""Carrying out `fusion`, which has any backbone read a run's `inputs` beside the image."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

from sodlab.config.components import Component
from sodlab.config.settings import Fusion
from sodlab.data.layers.base import Layer
from sodlab.errors import SodlabError
from sodlab.models import Backbone, NoBackbone
from sodlab.models.fusion import Cue, TwoStreams, add_input_channels


def check_takes_inputs(
    model: Component[Any], backbone: Component[Any], fusion: Fusion | None, names: str
) -> None:
    """Refuse a network that could not read the inputs with these `names`."""
    arguments = [*signature(model.kind).parameters, *signature(backbone.kind).parameters]
    # A user's own network may know its channels without being told.
    if not fusion and ("layer_channels" in arguments or not model.target.startswith("sodlab.")):
        return
    if issubclass(backbone.kind, NoBackbone) or "backbone" not in arguments:
        raise SodlabError(
            f"{model.kind.__name__} has no backbone through which it could read {names}. Choose "
            "another model, or set fusion=none to train on the images alone."
        )
    if not fusion:
        raise SodlabError(
            f"Say how the network reads {names}: fusion=two_streams, or fusion=channels."
        )


def fused(backbone: Backbone, fusion: Fusion | None, inputs: Mapping[str, Layer]) -> Backbone:
    """Return the backbone that the network is built on."""
    if fusion == "two_streams":
        cues = [Cue(layer.channels // layer.slices, layer.slices) for layer in inputs.values()]
        return TwoStreams(backbone, cues)
    if fusion == "channels":
        add_input_channels(backbone, sum(layer.channels for layer in inputs.values()))
    return backbone


def streams_of(backbone: Backbone) -> list[Backbone]:
    """Return the encoders to which `backbone.freeze` and its like apply, each by itself."""
    if not isinstance(backbone, TwoStreams):
        return [backbone]
    return [stream for stream in backbone.streams if isinstance(stream, Backbone)]
