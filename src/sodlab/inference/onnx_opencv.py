"""Rewriting what OpenCV's DNN module gets wrong in a traced network, to the same effect."""

import numpy as np
import onnx
import onnxscript.optimizer
from onnx.numpy_helper import from_array, to_array

from sodlab.onnx_session import open_session


def adapt_to_opencv(network: onnx.ModelProto) -> None:
    """Change, in place, a network that was traced for one height and width."""
    _precompute_constant_resizes(network)
    _multiply_before_erf(network.graph)
    onnxscript.optimizer.remove_unused_nodes(network)


def _precompute_constant_resizes(network: onnx.ModelProto) -> None:
    """Store a ViT's position embedding at its final size, as OpenCV ignores `antialias`."""
    graph = network.graph
    varying = {graph.input[0].name}
    for node in list(graph.node):
        if varying.intersection(node.input):
            varying.update(node.output)
        elif node.op_type == "Resize":
            (name,) = node.output
            part = onnx.utils.Extractor(network).extract_model([], [name])
            (values,) = open_session(part.SerializeToString()).run(None, {})
            graph.initializer.append(from_array(values, name))
            graph.node.remove(node)


def _multiply_before_erf(graph: onnx.GraphProto) -> None:
    """Write GELU's division by √2 as a product. OpenCV 5.1 crashes on a ViT with the usual form."""
    erf_inputs = {node.input[0] for node in graph.node if node.op_type == "Erf"}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Div" and node.output[0] in erf_inputs and node.input[1] in constants:
            inverse = np.asarray(np.reciprocal(to_array(constants[node.input[1]])))
            node.op_type, node.input[1] = "Mul", f"{node.output[0]}/factor"
            graph.initializer.append(from_array(inverse, node.input[1]))
