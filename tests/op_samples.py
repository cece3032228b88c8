"""Uses of every op, each as a one-node case in both layouts."""

import pytest

from parity.checking.case import Case
from parity.graph.ops import OPS

IMAGE = (2, 4, 7, 6)

# Attributes, then input shapes. Ops that work on channels have theirs in NCHW.
SAMPLES = {
    "conv2d": [
        ({"filters": 3, "kernel": [3, 2], "bias": True}, IMAGE),
        ({"filters": 3, "kernel": 3, "stride": 2, "padding": "same"}, IMAGE),
        ({"filters": 6, "kernel": 2, "groups": 2, "stride": [2, 1], "padding": [1, 2]}, IMAGE),
        ({"filters": 3, "kernel": 3, "dilation": [2, 1], "padding": [0, 2, 1, 0]}, IMAGE),
        ({"filters": 3, "kernel": 2, "dilation": 3, "padding": "same"}, IMAGE),
        ({"filters": 3, "kernel": 3, "dilation": 2, "stride": 2, "padding": "same"}, IMAGE),
        ({"filters": 3, "kernel": 1, "stride": 3, "padding": "same"}, IMAGE),
    ],
    "depthwise_conv2d": [
        ({"kernel": 3, "multiplier": 2, "stride": 2, "padding": "same", "bias": True}, IMAGE),
        ({"kernel": [2, 3], "dilation": 2, "padding": [1, 0, 0, 2]}, IMAGE),
        ({"kernel": 2, "dilation": 3, "padding": "same"}, IMAGE),
        ({"kernel": 3, "stride": [1, 2]}, IMAGE),
    ],
    "conv2d_transpose": [
        ({"filters": 3, "kernel": [3, 2], "stride": 2, "bias": True}, IMAGE),
        ({"filters": 3, "kernel": [3, 4], "stride": 2, "padding": "same"}, IMAGE),
        ({"filters": 3, "kernel": 3, "stride": [1, 2], "padding": [0, 2, 1, 0]}, IMAGE),
    ],
    "max_pool": [
        ({"kernel": 2}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": "same"}, IMAGE),
        ({"kernel": [3, 2], "stride": 1, "padding": [2, 0, 0, 1]}, IMAGE),
    ],
    "avg_pool": [
        ({"kernel": [2, 3]}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": "same"}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": 1}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": "same", "count_padding": True}, IMAGE),
        ({"kernel": 3, "stride": 1, "padding": [2, 0, 0, 1], "count_padding": True}, IMAGE),
    ],
    "global_avg_pool": [({}, IMAGE)],
    "bias_add": [({}, IMAGE), ({}, (3, 5))],
    "batch_norm": [({"epsilon": 1e-6}, IMAGE), ({"epsilon": 0.01}, (3, 5))],
    "pad": [
        ({"pads": [1, 2, 0, 3], "value": -1.5}, IMAGE),
        ({"pads": [2, 0, 1, 3], "mode": "reflect"}, IMAGE),
    ],
    "dense": [({"units": 3, "bias": True}, (4, 5)), ({"units": 3, "bias": True}, IMAGE)],
    "matmul": [({}, (3, 4), (4, 5)), ({}, (2, 3, 4, 5), (2, 3, 5, 2))],
    "identity": [({}, IMAGE)],
    "relu": [({}, IMAGE)],
    "leaky_relu": [({"alpha": 0.3}, IMAGE), ({"alpha": 1.5}, (3, 5))],
    "sigmoid": [({}, IMAGE)],
    "mish": [({}, IMAGE)],
    "upsample": [({}, IMAGE), ({"factor": 3}, IMAGE)],
    "tanh": [({}, IMAGE)],
    "softmax": [({}, (3, 5)), ({"axis": 1}, IMAGE)],
    "add": [({}, IMAGE, (4, 1, 6))],
    "subtract": [({}, (1, 4, 1, 6), IMAGE)],
    "multiply": [({}, IMAGE, (6,))],
    "reshape": [({"shape": [0, -1, 3]}, IMAGE)],
    "flatten": [({}, IMAGE)],
    "squeeze": [({}, (1, 3, 1, 2)), ({"axes": [-2]}, (1, 3, 1, 2))],
    "transpose": [({"order": [2, 0, 3, 1]}, IMAGE)],
    "concat": [({"axis": -2}, IMAGE, (2, 4, 1, 6), IMAGE)],
    "gather": [({"indices": [5, 0, 5], "axis": -1}, IMAGE), ({"indices": 1}, (3, 5))],
    "argmax": [({}, (3, 5)), ({"axis": 1}, IMAGE)],
    "top_k": [({"k": 3}, IMAGE)],
}


def _case(op, attributes, shapes, layout):
    if layout == "NHWC" and OPS[op].layout == "channels":
        shapes = [(s[0], *s[2:], s[1]) for s in shapes]
    inputs = {f"x{index}": {"shape": shape} for index, shape in enumerate(shapes)}
    node = {"op": op, "name": "y", "inputs": list(inputs), **attributes}
    return Case.model_validate({"layout": layout, "inputs": inputs, "graph": [node]})


CASES = [
    pytest.param(_case(op, attributes, shapes, layout), id=f"{op}-{index}-{layout}")
    for op, samples in SAMPLES.items()
    for index, (attributes, *shapes) in enumerate(samples)
    for layout in ("NCHW", "NHWC")
]
