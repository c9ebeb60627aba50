"""Giving a set its layers, and refusing a set that lacks one."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from sodlab.data.findings import Findings
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.layers.base import Layer
from sodlab.data.sets import Inventory
from sodlab.errors import SodlabError

_NAME = re.compile(r"[A-Za-z]\w{0,39}")


def check_layer_name(name: str) -> None:
    """Refuse a name that could not be a keyword argument beside the image."""
    if not _NAME.fullmatch(name) or name in ("image", "mask", "self"):
        raise SodlabError(
            f"'{name:.80}' cannot name a layer. Take up to 40 letters, digits and _, but not "
            "'image' or 'mask'."
        )


def with_layers(
    inventory: Inventory, layers: Mapping[str, Layer] | None, findings: Findings
) -> Inventory:
    """Return an inventory of bundled samples with these layers, and all that `findings` holds."""
    if not (layers and inventory.samples):
        return inventory
    attached = {}
    for name, layer in layers.items():
        try:
            check_layer_name(name)
            attached[name] = layer.attach(name, inventory.samples, findings)
        except SodlabError as error:
            findings.fault(str(error))
    samples = [
        replace(
            cast(Any, sample),
            layers=cast(Any, sample).layers
            | {
                name: reader
                for name, found in attached.items()
                if (reader := found.readers.get(sample.name))
            },
        )
        for sample in inventory.samples
    ]
    fingerprints = {name: found.fingerprint for name, found in attached.items()}
    return replace(
        inventory,
        samples=samples,
        fingerprint=fingerprint_of([inventory.fingerprint, fingerprints]),
        faults=findings.faults,
        notes=findings.notes,
        layers={**inventory.layers, **{name: found.layer for name, found in attached.items()}},
    )


def kind_of(layer: Layer) -> tuple[str, int]:
    """Return what layers must share to stand in for each other: a base class, and channels."""
    kinds = [kind for kind in type(layer).__mro__ if issubclass(kind, Layer)]
    return kinds[-2:][0].__name__, layer.channels


def require_layers(
    key: str, inventory: Inventory, wanted: Mapping[str, Layer | type[Layer]], user: str
) -> None:
    """Refuse the set at a config `key` unless it has each layer that its `user` wants."""
    for name, kind in wanted.items():
        if isinstance(kind, type):
            description = kind.__name__
            fits = isinstance(inventory.layers.get(name), kind)
        else:
            description = "{} with C = {}".format(*kind_of(kind))
            fits = name in inventory.layers and kind_of(inventory.layers[name]) == kind_of(kind)
        if not fits:
            own = (f"{n} ({kind_of(layer)[0]})" for n, layer in inventory.layers.items())
            raise SodlabError(
                f"{user} needs the layer {name} ({description}), but {key} has "
                f"{', '.join(own) or 'none'}. Choose a set that has it, or add {key}.layers.{name}."
            )
