"""Uses of the ops that are not in spatial_samples, each as a one-node case in both layouts."""

import pytest

from parity.checking.case import Case
from parity.graph.ops import OPS

IMAGE = (2, 4, 7, 6)

# Attributes, then input shapes. Ops that work on channels have theirs in NCHW.
SAMPLES = {
    "dense": [({"units": 3, "bias": True}, (4, 5)), ({"units": 3, "bias": True}, IMAGE)],
    "matmul": [({}, (3, 4), (4, 5)), ({}, (2, 3, 4, 5), (2, 3, 5, 2))],
    "identity": [({}, IMAGE)],
    "relu": [({}, IMAGE)],
    "leaky_relu": [({"alpha": 0.3}, IMAGE), ({"alpha": 1.5}, (3, 5))],
    "sigmoid": [({}, IMAGE)],
    "mish": [({}, IMAGE)],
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


def cases(table):
    return [
        pytest.param(_case(op, attributes, shapes, layout), id=f"{op}-{index}-{layout}")
        for op, samples in table.items()
        for index, (attributes, *shapes) in enumerate(samples)
        for layout in ("NCHW", "NHWC")
    ]


CASES = cases(SAMPLES)
