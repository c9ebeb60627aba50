"""Each bundled model, at a size that trains in a moment."""

from sodlab.config.assembly import build_module
from sodlab.config.compose import compose_settings
from sodlab.config.files import BUNDLED

# WSS learns from no mask, so `tests/tasks/test_wss.py` holds it to the same.
MODELS = sorted({file.stem for file in BUNDLED.glob("conf/model/*.yaml")} - {"wss"})

_ON_A_SMALL_TRUNK = ("backbone=resnet18", "backbone.name=test_resnet", "model.width=0.1")
_OTHERWISE = dict.fromkeys(
    ["u2net", "u2netp", "isnet", "isnet_mask_encoder"], ("backbone=none", "model.width=0.125")
)
_OTHERWISE["poolnet_edges"] = (*_ON_A_SMALL_TRUNK, "edge_set=synthetic")


def small(model):
    """Return the overrides that choose a model, and shrink it."""
    return [f"model={model}", *_OTHERWISE.get(model, _ON_A_SMALL_TRUNK)]


def small_settings(model, *overrides):
    return compose_settings(["experiment=quickstart", *small(model), *overrides])


def small_module(model, *overrides):
    return build_module(small_settings(model, *overrides), fetch_weights=False)
