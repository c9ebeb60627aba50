"""Tracing a module, and joining it with the resizing around it."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from importlib.metadata import version

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from sodlab.data.batches import NetworkInput
from sodlab.data.resizing import Size, size_of
from sodlab.inference.export.resizing import OPSET, after_network, before_network
from sodlab.runs.documents import FORMAT
from sodlab.training import SaliencyModule

# Tracing keeps only the branches that it takes. At this size no level is a single pixel, and no
# two levels have one size by chance, so it takes the general ones.
_TRACED_SIZE = (601, 779)


class _Saliency(nn.Module):
    """From (N, 3, H, W) levels in 0-255 to (N, 1, H, W) saliency."""

    def __init__(self, module: SaliencyModule) -> None:
        super().__init__()
        self.module = module

    def forward(self, pixels: Tensor) -> Tensor:
        return self.module.saliency(self.module.network(pixels / 255))


def onnx_model(
    module: SaliencyModule, image_size: int | None, size: Size | None
) -> onnx.ModelProto:
    """Return the model from (N, H, W, 3) uint8 RGB `images` to (N, H, W) float `saliency`.

    Args:
        module: On the CPU, in evaluation mode.
        image_size: The side of the network's square input; `None` keeps each image's own size.
        size: The only height and width that the model takes; `None` leaves them free.
    """
    inner = NetworkInput.of(np.zeros((*(size or _TRACED_SIZE), 3), np.uint8), image_size).image
    network = _traced(module, size_of(inner), is_size_free=not (image_size or size))
    network = onnx.compose.add_prefix(network, "network/")

    sides = "{}, {}".format(*(size or ("height", "width")))
    pixels, maps = network.graph.input[0].name, network.graph.output[0].name
    graph = onnx.compose.merge_graphs(
        before_network(image_size, sides), network.graph, [("pixels", pixels)]
    )
    links = [(maps, "inner_maps"), ("size", "outer_size")]
    graph = onnx.compose.merge_graphs(graph, after_network(sides), links, name="sodlab")
    graph.doc_string = "images: (N, H, W, 3) uint8 RGB. saliency: (N, H, W) float32 in [0, 1]."
    for node in graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this machine

    model = onnx.helper.make_model(
        graph,
        ir_version=network.ir_version,
        opset_imports=network.opset_import,
        functions=network.functions,
        producer_name="sodlab",
        producer_version=version("sodlab"),
    )
    onnx.helper.set_model_props(model, {"format": str(FORMAT)})
    return model


def _traced(module: SaliencyModule, size: Size, *, is_size_free: bool) -> onnx.ModelProto:
    axes = dict.fromkeys((0, 2, 3) if is_size_free else (0,), torch.export.Dim.DYNAMIC)
    saliency = _Saliency(module).eval().to(memory_format=torch.contiguous_format)
    with _silenced():
        # Not through torch.onnx.export alone, which on a failure tries other ways of tracing.
        program = torch.export.export(saliency, (torch.zeros(2, 3, *size),), dynamic_shapes=[axes])
        exported = torch.onnx.export(program, opset_version=OPSET, verbose=False)
    assert exported is not None
    return exported.model_proto


@contextmanager
def _silenced() -> Iterator[None]:
    """The exporter talks of its own internals, and prints whole graphs when it fails."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            yield
    finally:
        logging.disable(level)
