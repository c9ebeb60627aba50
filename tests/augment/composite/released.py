"""Files that are laid out as the released weights of DeepFill v2 and PConv."""

import h5py
import torch

from sodlab.augment.inpainting_networks.deepfill import DeepFill
from sodlab.augment.inpainting_networks.pconv import PConvUNet

_SUFFIXES = {2: "_downsample", 4: "_downsample", 13: "_upsample.conv", 15: "_upsample.conv"}
_LAYERS = {
    "conv": range(1, 18),
    "xconv": range(1, 11),
    "pmconv": (1, 2, 3, 4, 5, 6, 9, 10),
    "allconv": range(11, 18),
}
_NORM = {"weight": "gamma", "bias": "beta"}
_NORM |= {"running_mean": "moving_mean", "running_var": "moving_variance"}


def deepfill_weights():
    """Random tensors under the released names, strong enough for the input to reach the output."""
    names = []
    for prefix, numbers in _LAYERS.items():
        for number in numbers:
            is_dilated = 7 <= number <= 10 and prefix != "pmconv"
            layer = f"{prefix}{number}{'_atrous' if is_dilated else _SUFFIXES.get(number, '')}"
            names += [f"{layer}.conv.weight", f"{layer}.conv.bias"]
    with torch.device("meta"):
        layout = DeepFill().state_dict().values()
    generator = torch.Generator().manual_seed(0)
    return {
        name: torch.randn(like.shape, generator=generator) * (2.1 / like[0].numel() ** 0.5)
        if like.ndim > 1
        else torch.zeros(like.shape)
        for name, like in zip(names, layout, strict=True)
    }


def blank_pconv_weights():
    """PConv's tensors by layer and without values, which `write_keras` stores as zeros."""
    with torch.device("meta"):
        state = PConvUNet().state_dict()
    return {name: tensor for name, tensor in state.items() if tensor.ndim}


def write_keras(file, weights, root="/"):
    """Save PyTorch's tensors as Keras 2 does, under names whose alphabetical order is wrong."""
    layers = {"inputs_img": {}}
    for name, tensor in weights.items():
        layer, _, kind = name.rpartition(".")
        if f"{layer}.running_var" in weights:
            kind = _NORM[kind]
        elif kind == "weight":
            kind = "kernel" if tensor.shape[-1] == 1 else "img_kernel"
        stored = tensor.permute(2, 3, 1, 0) if tensor.ndim == 4 else tensor
        layers.setdefault(layer, {})[kind] = stored
    with h5py.File(file, "w") as content:
        top = content.require_group(root)
        names = [f"layer_{number + 7}" for number in range(len(layers))]
        top.attrs.create("layer_names", [name.encode() for name in names], dtype="S20")
        for name, arrays in zip(names, layers.values(), strict=True):
            group, paths = top.create_group(name), [f"{name}/{kind}:0" for kind in arrays]
            group.attrs.create("weight_names", [path.encode() for path in paths], dtype="S40")
            for path, tensor in zip(paths, arrays.values(), strict=True):
                values = None if tensor.is_meta else tensor.numpy()
                group.create_dataset(path, tuple(tensor.shape), "f4", values)
    return file
