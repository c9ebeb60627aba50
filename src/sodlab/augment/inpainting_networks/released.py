"""Loading the released weights of DeepFill v2 and PConv. Nothing but arrays is read from a file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sodlab.augment.inpainting_networks.deepfill import DeepFill
from sodlab.augment.inpainting_networks.pconv import PConvUNet
from sodlab.errors import SodlabError, first_line, some_of

# The authors' prefix of each stage's layers, and the number of its first.
_DEEPFILL_STAGES = {
    "coarse": ("conv", 1),
    "dilated": ("xconv", 1),
    "before_attention": ("pmconv", 1),
    "after_attention": ("pmconv", 9),
    "decoder": ("allconv", 11),
}
# Keras' names of a layer's arrays, each with how ours ends.
_KERAS_ARRAYS: dict[str, str | tuple[str, ...]] = {
    "img_kernel": "conv.weight",
    "kernel": "head.weight",
    "bias": ("conv.bias", "head.bias"),
    "gamma": "norm.weight",
    "beta": "norm.bias",
    "moving_mean": "norm.running_mean",
    "moving_variance": "norm.running_var",
}


def load_deepfill(file: Path) -> DeepFill:
    """Return DeepFill v2 with the authors' weights, as deepfillv2-pytorch has converted them."""
    with torch.device("meta"):  # drawing first weights would move torch's generator
        network = DeepFill()
    with _refusing(file, "DeepFill v2", "states_tf_places2.pth of nipponjo/deepfillv2-pytorch"):
        weights, state = _generator_in(file), network.state_dict()
        ours = {_authors_name(network, name): name for name in state}
        unfit = [name for name in weights if name not in ours]
        unfit += [n for n in ours if n not in weights or weights[n].shape != state[ours[n]].shape]
        if unfit:
            raise SodlabError(
                f"these tensors are missing, extra or of another shape: {some_of(unfit, limit=3)}"
            )
        _assign(network, {ours[name]: tensor for name, tensor in weights.items()})
    return network.eval()


def load_pconv(file: Path) -> PConvUNet:
    """Return PConv with the weights in an HDF5 file of PConv-Keras."""
    try:
        import h5py
    except ImportError:
        raise SodlabError("PConv's weights are an HDF5 file. Run: pip install h5py") from None
    with torch.device("meta"):
        network = PConvUNet()
    with _refusing(file, "PConv", "pconv_imagenet.h5, the ImageNet weights of PConv-Keras"):
        if not h5py.is_hdf5(file):
            raise SodlabError("it is no HDF5 file, and the weights of PyTorch's ports do not fit")
        try:
            with h5py.File(file, "r", locking=False) as content:
                weights = _matched_by_order(network, _keras_arrays(content))
        except SodlabError:
            raise
        except Exception as error:  # h5py raises whatever the bytes lead it to
            raise SodlabError(f"it is damaged ({first_line(error)})") from error
        _assign(network, weights)
    return network.eval()


@contextmanager
def _refusing(file: Path, network: str, released: str) -> Iterator[None]:
    """Put the file before a cause that the block raises, and the remedy after it."""
    remedy = f"Set inpainter.weights to {released}."
    if not file.exists():
        raise SodlabError(f"There is no file {file}. {remedy}")
    try:
        yield
    except SodlabError as error:
        raise SodlabError(f"{file} does not fit {network}: {error}. {remedy}") from error


def _assign(network: nn.Module, weights: Mapping[str, Tensor]) -> None:
    if not all(
        tensor.is_floating_point() and tensor.isfinite().all() for tensor in weights.values()
    ):
        raise SodlabError("it has NaN, infinity or integers among its weights")
    counters = dict.fromkeys(network.state_dict(), torch.tensor(0))  # of batch norm; never read
    floats = {name: tensor.float().contiguous() for name, tensor in weights.items()}
    network.load_state_dict(counters | floats, assign=True)


def _generator_in(file: Path) -> dict[str, Tensor]:
    if file.is_dir() or file.suffix.startswith((".index", ".meta", ".data-")):
        raise SodlabError("sodlab reads no folder, and no TensorFlow checkpoint")
    try:
        content = torch.load(file, map_location="cpu", weights_only=True)
    except OSError as error:
        raise SodlabError(f"it cannot be read ({error.strerror})") from error
    except Exception as error:  # the unpickler raises whatever the bytes lead it to
        raise SodlabError(
            "it is damaged, or is no file of PyTorch's with tensors alone; code is never run"
        ) from error
    weights = content.get("G", content) if isinstance(content, dict) else None
    if not isinstance(weights, dict) or not all(map(torch.is_tensor, weights.values())):
        raise SodlabError("it has no generator's tensors under 'G'")
    if "stage1.conv1.conv.weight" in weights:
        raise SodlabError(
            "it is laid out as states_pt_places2.pth, which was fine-tuned for another padding"
        )
    return weights


def _authors_name(network: DeepFill, name: str) -> str:
    """Return what the released file calls a tensor, such as `conv2_downsample.conv.bias`."""
    stage, position, *_, kind = name.split(".")
    prefix, first = _DEEPFILL_STAGES[stage]
    layer = network.get_submodule(f"{stage}.{position}")
    conv: Any = getattr(layer, "conv", layer)
    if getattr(layer, "upsample", False):
        suffix = "_upsample.conv"
    else:
        suffix = "_downsample" * (conv.stride[0] > 1) + "_atrous" * (conv.dilation[0] > 1)
    return f"{prefix}{first + int(position)}{suffix}.conv.{kind}"


def _keras_arrays(content: Any) -> dict[str, Any]:
    """Return a Keras file's datasets by their paths, in the order of its layers. None is read."""
    import h5py

    def refuse_outside(path: str, link: object) -> str | None:
        is_inside = isinstance(link, h5py.HardLink) and not (
            isinstance(item := content[path], h5py.Dataset) and (item.external or item.is_virtual)
        )
        return None if is_inside else path

    if path := content.visititems_links(refuse_outside):
        raise SodlabError(f"its {path} refers to data elsewhere")
    layers = content.get("model_weights", content)  # where a whole saved model has them
    if "layer_names" not in layers.attrs:
        raise SodlabError("it lacks the list of layers that Keras 2 writes")
    groups = (layers[name] for name in layers.attrs["layer_names"])
    datasets = (group[name] for group in groups for name in group.attrs["weight_names"])
    return {dataset.name: dataset for dataset in datasets}


def _matched_by_order(network: PConvUNet, arrays: Mapping[str, Any]) -> dict[str, Tensor]:
    """Name Keras' arrays. The numbers in its own names depend on what was built before them."""
    state = {name: tensor for name, tensor in network.state_dict().items() if tensor.ndim}
    if len(arrays) != len(state):
        raise SodlabError(f"it has {len(arrays)} arrays instead of {len(state)}")
    weights = {}
    for (name, tensor), (path, dataset) in zip(state.items(), arrays.items(), strict=True):
        axes = (2, 3, 1, 0) if tensor.ndim == 4 else (0,)  # Keras' kernels are H×W×in×out
        shape = tuple(tensor.shape[axis] for axis in axes)
        ending = _KERAS_ARRAYS.get(path.rpartition("/")[2].partition(":")[0], ())
        if dataset.shape != shape or dataset.dtype.kind != "f" or not name.endswith(ending):
            raise SodlabError(f"its {path} of shape {dataset.shape} cannot be {name}, {shape}")
        values = np.asarray(dataset, np.float32).transpose(np.argsort(axes))
        weights[name] = torch.from_numpy(values)
    return weights
