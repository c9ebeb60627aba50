"""The ONNX graphs before and after the network. They repeat how `predict` resizes."""

import onnx

from sodlab.data.batches import MOST_NATIVE_PIXELS, SHORTEST_NATIVE_SIDE

# Pillow's filter, which is also torch's with antialiasing. It needs opset 18.
_RESIZE = 'Resize <mode = "linear", antialias = 1, exclude_outside = 1>'

_OWN_SIZE = f"""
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


def before_network(image_size: int | None, sides: str) -> onnx.GraphProto:
    """Return the graph from `images` to the network's `pixels`, and to the images' `size`.

    Args:
        image_size: The side of the network's square input; `None` keeps each image's own size.
        sides: The images' height and width as ONNX declares them, by name or number.
    """
    square = f"inner_size = Constant <value_ints = [{image_size}, {image_size}]> ()"
    # Pillow resizes the rows and then the columns, and rounds to 8 bits after each.
    return onnx.parser.parse_graph(f"""
        before (uint8[batch, {sides}, 3] images) => (float[batch, 3, ?, ?] pixels, int64[2] size) {{
            size = Shape <start = 1, end = 3> (images)
            {square if image_size else _OWN_SIZE}
            inner_height, inner_width = Split <num_outputs = 2> (inner_size)
            leading = Shape <end = 1> (images)
            three = Constant <value_ints = [3]> ()
            height = Shape <start = 1, end = 2> (images)
            half = Constant <value_float = 0.5> ()

            planes = Transpose <perm = [0, 3, 1, 2]> (images)
            levels = Cast <to = {onnx.TensorProto.FLOAT}> (planes)
            rows_shape = Concat <axis = 0> (leading, three, height, inner_width)
            rows = {_RESIZE} (levels, "", "", rows_shape)
            raised_rows = Add (rows, half)
            rounded_rows = Floor (raised_rows)
            pixels_shape = Concat <axis = 0> (leading, three, inner_size)
            columns = {_RESIZE} (rounded_rows, "", "", pixels_shape)
            raised_columns = Add (columns, half)
            pixels = Floor (raised_columns)
        }}
    """)


def after_network(sides: str) -> onnx.GraphProto:
    """Return the graph from the network's `inner_maps` to `saliency` at the `outer_size`."""
    return onnx.parser.parse_graph(f"""
        after (float[batch, 1, ?, ?] inner_maps, int64[2] outer_size)
        => (float[batch, {sides}] saliency) {{
            maps_leading = Shape <end = 2> (inner_maps)
            maps_shape = Concat <axis = 0> (maps_leading, outer_size)
            maps = {_RESIZE} (inner_maps, "", "", maps_shape)
            channel_axis = Constant <value_ints = [1]> ()
            unclipped = Squeeze (maps, channel_axis)
            lowest = Constant <value_float = 0.0> ()
            highest = Constant <value_float = 1.0> ()
            saliency = Clip (unclipped, lowest, highest)
        }}
    """)
