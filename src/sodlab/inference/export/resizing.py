"""The ONNX graphs before and after the network. They repeat how `predict` resizes."""

import onnx
import onnx.inliner

from sodlab.data.batches import MOST_NATIVE_PIXELS, SHORTEST_NATIVE_SIDE

OPSET = 18

_UINT8, _INT32, _INT64 = onnx.TensorProto.UINT8, onnx.TensorProto.INT32, onnx.TensorProto.INT64
_FLOAT, _DOUBLE = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
_FIXED_POINT_ONE = 2**22

_OWN_SIZE = f"""
    sides = Cast <to = {_DOUBLE}> (size)
    area = ReduceProd (sides)
    most = Constant <value = double {{{MOST_NATIVE_PIXELS}}}> ()
    kept_area = Min (area, most)
    share = Div (kept_area, area)
    scale = Sqrt (share)
    scaled = Mul (scale, sides)
    whole = Cast <to = {_INT64}> (scaled)
    least = Constant <value_int = {SHORTEST_NATIVE_SIDE}> ()
    inner_size = Max (whole, least)
"""

# Pillow's bilinear filter, in its own fixed-point arithmetic. ONNX's Resize rounds a few pixels in
# a hundred the other way, and a network with sharp edges turns that into several grey levels.
# `places` and `weights` are (new_side, taps): the pixels that make a new one, and their shares.
_RESIZE_FIRST_AXIS = f"""
    <domain: "sodlab", opset_import: ["": {OPSET}]>
    ResizeFirstAxis (levels, new_side) => (resized) {{
        zero = Constant <value = double {{0}}> ()
        half = Constant <value = double {{0.5}}> ()
        one = Constant <value = double {{1}}> ()
        second_axis = Constant <value_ints = [1]> ()

        side = Shape <end = 1> (levels)
        length = Cast <to = {_DOUBLE}> (side)
        new_length = Cast <to = {_DOUBLE}> (new_side)
        scale = Div (length, new_length)
        reach = Max (scale, one)
        new_count = Squeeze (new_length)
        new_places = Range (zero, new_count, one)
        new_column = Unsqueeze (new_places, second_axis)
        new_centres = Add (new_column, half)
        centres = Mul (new_centres, scale)

        starts = Sub (centres, reach)
        raised_starts = Add (starts, half)
        firsts = Floor (raised_starts)
        span = Add (reach, reach)
        tap_count = Squeeze (span)
        taps = Range (zero, tap_count, one)
        unclipped_places = Add (firsts, taps)
        last = Sub (length, one)
        early_places = Min (unclipped_places, last)
        places = Max (early_places, zero)

        corner_offsets = Sub (unclipped_places, centres)
        offsets = Add (corner_offsets, half)
        distances = Abs (offsets)
        slope = Div (one, reach)
        drops = Mul (distances, slope)
        heights = Sub (one, drops)
        triangle = Max (heights, zero)
        is_inside = Equal (places, unclipped_places)
        inside = Cast <to = {_DOUBLE}> (is_inside)
        kept = Mul (triangle, inside)
        totals = ReduceSum (kept, second_axis)
        weights = Div (kept, totals)

        unit = Constant <value = double {{{_FIXED_POINT_ONE}}}> ()
        scaled_weights = Mul (weights, unit)
        raised_weights = Add (scaled_weights, half)
        whole_weights = Cast <to = {_INT32}> (raised_weights)
        weight_rows = Unsqueeze (whole_weights, second_axis)
        lines = Flatten (levels)
        indices = Cast <to = {_INT64}> (places)
        gathered = Gather (lines, indices)
        whole_levels = Cast <to = {_INT32}> (gathered)
        sums = MatMul (weight_rows, whole_levels)
        half_unit = Constant <value = int32 {{{_FIXED_POINT_ONE // 2}}}> ()
        whole_unit = Constant <value = int32 {{{_FIXED_POINT_ONE}}}> ()
        raised_sums = Add (sums, half_unit)
        rounded = Div (raised_sums, whole_unit)

        new_lines = Cast <to = {_UINT8}> (rounded)
        other_sides = Shape <start = 1> (levels)
        new_shape = Concat <axis = 0> (new_side, other_sides)
        resized = Reshape (new_lines, new_shape)
    }}
"""

# Each pass rounds, so their order matters. Pillow 13 takes the height first if it shrinks, and by
# over twice as many pixels as the width does.
_IN_PILLOWS_ORDER = """
    inner_height, inner_width = Split <num_outputs = 2> (inner_size)
    losses = Sub (size, inner_size)
    lost_rows, lost_columns = Split <num_outputs = 2> (losses)
    twice_lost_columns = Add (lost_columns, lost_columns)
    none = Constant <value_int = 0> ()
    bar = Max (twice_lost_columns, none)
    is_height_first = Greater (lost_rows, bar)
    planes = If (is_height_first) <
        then_branch = height_first () => (uint8[?, 3, ?, ?] height_first_planes) {
            rows = Transpose <perm = [1, 0, 3, 2]> (images)
            new_rows = sodlab.ResizeFirstAxis (rows, inner_height)
            short_columns = Transpose <perm = [3, 1, 2, 0]> (new_rows)
            final_columns = sodlab.ResizeFirstAxis (short_columns, inner_width)
            height_first_planes = Transpose <perm = [1, 2, 3, 0]> (final_columns)
        },
        else_branch = width_first () => (uint8[?, 3, ?, ?] width_first_planes) {
            columns = Transpose <perm = [2, 0, 3, 1]> (images)
            new_columns = sodlab.ResizeFirstAxis (columns, inner_width)
            short_rows = Transpose <perm = [3, 1, 2, 0]> (new_columns)
            final_rows = sodlab.ResizeFirstAxis (short_rows, inner_height)
            width_first_planes = Transpose <perm = [1, 2, 0, 3]> (final_rows)
        }
    >
"""


def before_network(image_size: int | None, sides: str) -> onnx.GraphProto:
    """Return the graph from `images` to the network's `pixels`, and to the images' `size`.

    Args:
        image_size: The side of the network's square input; `None` keeps each image's own size.
        sides: The images' height and width as ONNX declares them, by name or number.
    """
    square = f"inner_size = Constant <value_ints = [{image_size}, {image_size}]> ()"
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": {OPSET}, "sodlab": 1]>
        before (uint8[batch, {sides}, 3] images) => (float[batch, 3, ?, ?] pixels, int64[2] size) {{
            size = Shape <start = 1, end = 3> (images)
            {square if image_size else _OWN_SIZE}
            {_IN_PILLOWS_ORDER}
            pixels = Cast <to = {_FLOAT}> (planes)
        }}
        {_RESIZE_FIRST_AXIS}
    """)
    return onnx.inliner.inline_local_functions(model).graph


def after_network(sides: str) -> onnx.GraphProto:
    """Return the graph from the network's `inner_maps` to `saliency` at the `outer_size`."""
    return onnx.parser.parse_graph(f"""
        after (float[batch, 1, ?, ?] inner_maps, int64[2] outer_size)
        => (float[batch, {sides}] saliency) {{
            maps_leading = Shape <end = 2> (inner_maps)
            maps_shape = Concat <axis = 0> (maps_leading, outer_size)
            maps = Resize <mode = "linear", antialias = 1, exclude_outside = 1>
                (inner_maps, "", "", maps_shape)
            channel_axis = Constant <value_ints = [1]> ()
            unclipped = Squeeze (maps, channel_axis)
            lowest = Constant <value_float = 0.0> ()
            highest = Constant <value_float = 1.0> ()
            saliency = Clip (unclipped, lowest, highest)
        }}
    """)
