"""Building the ONNX model of a module: resize, the traced network, and resize back."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from importlib.metadata import version
from typing import cast

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from torch import Tensor, nn

from sodlab.data.batches import MOST_NATIVE_PIXELS, SHORTEST_NATIVE_SIDE, NetworkInput
from sodlab.data.resizing import ImageSize, InputResize, Size, as_size, size_of
from sodlab.inference.onnx_opencv import adapt_to_opencv
from sodlab.runs.documents import FORMAT
from sodlab.training import PredictionProcedure, SaliencyModule

OPSET = 18
RESIZED_IMAGES = "resized_images"
"""The name, within the model, of the (N, 3, H, W) levels of the images at the network's size."""

# Pillow's and torch's bilinear filter. On uint8, ONNX Runtime also rounds much as Pillow does.
_RESIZE = 'Resize <mode = "linear", antialias = 1, exclude_outside = 1>'
_PLAIN_RESIZE = 'Resize <mode = "linear">'
_MAP_RESIZES = {
    "antialiased": _RESIZE,
    "bilinear": _PLAIN_RESIZE,
    "corners": 'Resize <mode = "linear", coordinate_transformation_mode = "align_corners">',
}
_INPUT_ROUNDINGS = {"bilinear": "Identity", "truncated": "Floor", "opencv": "Round"}
_MIN_MAX = """
    pixel_axes = Constant <value = int64[2] {2, 3}> ()
    low = ReduceMin (probabilities, pixel_axes)
    high = ReduceMax (probabilities, pixel_axes)
    above_low = Sub (probabilities, low)
    span = Sub (high, low)
    stretched = Div (above_low, span)
    varies = Greater (high, low)
    finished = Where (varies, stretched, probabilities)
"""
# The size that `NetworkInput.of` gives an image under `image_size=None`.
_NATIVE_SIZE = f"""
    sides = Cast <to = {onnx.TensorProto.DOUBLE}> (size)
    area = ReduceProd (sides)
    most = Constant <value = double {{{MOST_NATIVE_PIXELS}}}> ()
    kept_area = Min (area, most)
    share = Div (kept_area, area)
    scale = Sqrt (share)
    scaled = Mul (scale, sides)
    whole = Cast <to = {onnx.TensorProto.INT64}> (scaled)
    least = Constant <value_int = {SHORTEST_NATIVE_SIDE}> ()
    inner_size = Max (whole, least)
"""
_MAPS_AS_SALIENCY = """
    channel_axis = Constant <value = int64[1] {1}> ()
    unclipped = Squeeze (finished, channel_axis)
    lowest = Constant <value = float {0}> ()
    highest = Constant <value = float {1}> ()
    saliency = Clip (unclipped, lowest, highest)
"""
# Tracing keeps only the branches that it takes. At this size no level is a single pixel, and no
# two levels have one size by chance, so it takes the general ones. The height is one over a
# multiple of 32, so that no level is exactly twice the next, as a ViT's pyramid would make it.
_TRACED_SIZE = (609, 779)
# The exporter's optimiser searches the whole graph from every node, which takes minutes beyond this
# many traced operations. ONNX Runtime makes the same fusions when it loads a file.
_MOST_OPTIMISED_NODES = 1000


class _Saliency(nn.Module):
    """From (N, 3, H, W) levels in 0-255 to the (N, 1, h, w) values that are resized to a map."""

    def __init__(self, module: SaliencyModule) -> None:
        super().__init__()
        self.module = module

    def forward(self, pixels: Tensor) -> Tensor:
        return self.module.procedure.before_resize(cast(Tensor, self.module.infer(pixels)))


def build_model(
    module: SaliencyModule, image_size: ImageSize | None, size: Size | None
) -> onnx.ModelProto:
    """Return the model from (N, H, W, 3) uint8 RGB `images` to (N, H, W) float `saliency`.

    Args:
        module: On the CPU, in evaluation mode.
        image_size: The network's input, as a side or (H, W); `None` keeps each image's own size.
        size: The only height and width that the model takes; `None` leaves them free.
    """
    inner = NetworkInput.of(np.zeros((*(size or _TRACED_SIZE), 3), np.uint8), image_size).image
    is_own_size, is_size_free = size == size_of(inner), not (image_size or size)
    network = _trace(module, size_of(inner), is_size_free=is_size_free, for_opencv=is_own_size)
    if is_own_size:
        adapt_to_opencv(network)
    map_size = tuple(side.dim_value for side in network.graph.output[0].type.tensor_type.shape.dim)
    network = onnx.compose.add_prefix(network, "network/")

    sides = "{}, {}".format(*(size or ("height", "width")))
    pixels, maps = network.graph.input[0].name, network.graph.output[0].name
    links = [(maps, "inner_maps")]
    procedure = module.procedure
    if size and is_own_size:  # OpenCV's DNN module fails on resizes to a size that is computed
        before, after = _graphs_at_own_size(size, procedure, resizes_maps=map_size[2:] != size)
    else:
        before = preprocessing_graph(image_size, sides, procedure.input_resize)
        after = _postprocessing_graph(sides, procedure)
        links.append(("size", "outer_size"))
    graph = onnx.compose.merge_graphs(before, network.graph, [("pixels", pixels)])
    graph = onnx.compose.merge_graphs(graph, after, links, name="sodlab")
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


def preprocessing_graph(
    image_size: ImageSize | None, sides: str, method: InputResize = "antialiased"
) -> onnx.GraphProto:
    """Return the graph from `images` of the declared `sides` to the network's float `pixels`."""
    fixed = f"inner_size = Constant <value_ints = {list(as_size(image_size or 0))}> ()"
    resize = f'{RESIZED_IMAGES} = {_RESIZE} (planes, "", "", inner_shape)'
    if method != "antialiased":
        resize = f"""
            levels = Cast <to = {onnx.TensorProto.FLOAT}> (planes)
            unrounded = {_PLAIN_RESIZE} (levels, "", "", inner_shape)
            {RESIZED_IMAGES} = {_INPUT_ROUNDINGS[method]} (unrounded)
        """
    return onnx.parser.parse_graph(f"""
        before (uint8[batch, {sides}, 3] images) => (float[batch, 3, ?, ?] pixels, int64[2] size) {{
            size = Shape <start = 1, end = 3> (images)
            {fixed if image_size else _NATIVE_SIZE}
            planes = Transpose <perm = [0, 3, 1, 2]> (images)
            leading = Shape <end = 2> (planes)
            inner_shape = Concat <axis = 0> (leading, inner_size)
            {resize}
            pixels = Cast <to = {onnx.TensorProto.FLOAT}> ({RESIZED_IMAGES})
        }}
    """)


def _postprocessing_graph(sides: str, procedure: PredictionProcedure) -> onnx.GraphProto:
    """Return the graph from the network's `inner_maps` to `saliency` at the `outer_size`."""
    return onnx.parser.parse_graph(f"""
        after (float[batch, 1, ?, ?] inner_maps, int64[2] outer_size)
        => (float[batch, {sides}] saliency) {{
            {_map_resize(procedure)}
            {_after_resize(procedure)}
        }}
    """)


def _map_resize(procedure: PredictionProcedure) -> str:
    """Return the nodes from `inner_maps` to `maps` at the `outer_size`."""
    return f"""
        maps_leading = Shape <end = 2> (inner_maps)
        maps_shape = Concat <axis = 0> (maps_leading, outer_size)
        maps = {_MAP_RESIZES[procedure.map_resize]} (inner_maps, "", "", maps_shape)
    """


def _after_resize(procedure: PredictionProcedure) -> str:
    """Return the nodes from resized `maps` to `saliency`, which is not rounded to 8 bits."""
    return f"""
        probabilities = {"Sigmoid" if procedure.resized == "logits" else "Identity"} (maps)
        {_MIN_MAX if procedure.min_max == "after_resize" else "finished = Identity (probabilities)"}
        {_MAPS_AS_SALIENCY}
    """


def _graphs_at_own_size(
    size: Size, procedure: PredictionProcedure, *, resizes_maps: bool
) -> tuple[onnx.GraphProto, onnx.GraphProto]:
    """Return the graphs before and after a network whose own input has the images' `size`."""
    sides, resize = "{}, {}".format(*size), "maps = Identity (inner_maps)"
    if resizes_maps:
        resize = f"""
            outer_size = Constant <value_ints = {list(size)}> ()
            {_map_resize(procedure)}
        """
    before = onnx.parser.parse_graph(f"""
        before (uint8[batch, {sides}, 3] images) => (float[batch, 3, {sides}] pixels) {{
            {RESIZED_IMAGES} = Transpose <perm = [0, 3, 1, 2]> (images)
            pixels = Cast <to = {onnx.TensorProto.FLOAT}> ({RESIZED_IMAGES})
        }}
    """)
    after = onnx.parser.parse_graph(f"""
        after (float[batch, 1, ?, ?] inner_maps) => (float[batch, {sides}] saliency) {{
            {resize}
            {_after_resize(procedure)}
        }}
    """)
    return before, after


def _trace(
    module: SaliencyModule, size: Size, *, is_size_free: bool, for_opencv: bool
) -> onnx.ModelProto:
    axes = dict.fromkeys((0, 2, 3) if is_size_free else (0,), torch.export.Dim.DYNAMIC)
    saliency = _Saliency(module).eval().to(memory_format=torch.contiguous_format)
    with _silence_exporter():
        # Not through torch.onnx.export alone, which on a failure tries other ways of tracing.
        program = torch.export.export(saliency, (torch.zeros(2, 3, *size),), dynamic_shapes=[axes])
        optimises = for_opencv or len(program.graph.nodes) <= _MOST_OPTIMISED_NODES
        exported = torch.onnx.export(
            program, opset_version=OPSET, optimize=optimises, verbose=False
        )
        assert exported is not None
        if not optimises:
            onnxscript.optimizer.fold_constants(exported.model)
            onnxscript.optimizer.remove_unused_nodes(exported.model)
    return exported.model_proto


@contextmanager
def _silence_exporter() -> Iterator[None]:
    """Hide the exporter's output: notes on its internals, and whole graphs when it fails."""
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
