"""Uses of the ops that are not in spatial_samples, each as a one-node case in both layouts."""

import pytest

from parity.case.schema import Case
from parity.graph.ops import OPS

IMAGE = (2, 4, 7, 6)


def ints(shape, low=-(2**31) + 1, high=2**31 - 1):
    return {"shape": shape, "dtype": "int32", "uniform": [low, high]}


def whole(shape, low=-3, high=4):
    return {"shape": shape, "uniform": [low, high], "whole": True}


def mask(shape):
    return {"shape": shape, "dtype": "bool"}


WIDE = {"shape": IMAGE, "scale": 4}
POSITIVE = {"shape": IMAGE, "uniform": [0.01, 9]}
BYTES = {"shape": IMAGE, "dtype": "int8"}
FIVE = (2, 3, 2, 4, 3)

_ARITHMETIC = [
    ({}, IMAGE, (4, 1, 6)),
    ({}, (1, 4, 1, 6), IMAGE),
    ({}, ints((6,)), ints(IMAGE)),
]
_DIVISIONS = [
    ({}, WIDE, (4, 1, 6)),
    ({}, whole(IMAGE, -9, 9), whole((6,), -4, 0)),
    ({}, ints(IMAGE), ints((7, 1), 1, 9)),
    ({}, ints(IMAGE), ints((6,), -9, 0)),
]
_COMPARISONS = [
    ({}, whole(IMAGE), whole((7, 1))),
    ({}, ints((6,), 2**30, 2**30 + 3), ints(IMAGE, 2**30, 2**30 + 3)),
]
_REDUCTIONS = [
    ({"axes": -1}, IMAGE),
    ({"axes": [0, -2], "keepdims": True}, IMAGE),
    ({"keepdims": True}, (3, 5)),
    ({"axes": [3, 1]}, FIVE),
]
_POSITIONS = [({}, (3, 5)), ({"axis": 0}, whole(IMAGE)), ({"axis": -3, "keepdims": True}, IMAGE)]

# Attributes, then inputs or their shapes. Ops that work on channels have theirs in NCHW.
SAMPLES = {
    **{op: [({}, IMAGE)] for op in ("identity", "relu", "sigmoid", "mish", "tanh", "exp", "erf")},
    **{op: [({}, WIDE)] for op in ("relu6", "selu", "silu", "softsign", "square", "sin", "cos")},
    **{op: [({}, WIDE)] for op in ("hard_sigmoid", "hard_swish", "reciprocal")},
    **{op: [({}, WIDE), ({}, whole(IMAGE))] for op in ("floor", "ceil", "round", "sign")},
    **{op: [({}, POSITIVE)] for op in ("log", "sqrt")},
    **{op: [({}, IMAGE), ({}, ints(IMAGE))] for op in ("abs", "negative")},
    **dict.fromkeys(("add", "subtract", "multiply", "maximum", "minimum"), _ARITHMETIC),
    **dict.fromkeys(("floor_divide", "mod"), _DIVISIONS),
    **dict.fromkeys(("greater", "less", "equal"), _COMPARISONS),
    **dict.fromkeys(("reduce_mean", "reduce_prod", "logsumexp"), _REDUCTIONS),
    **{
        op: [*_REDUCTIONS, ({"axes": [1, 2]}, ints(IMAGE))]
        for op in ("reduce_sum", "reduce_max", "reduce_min")
    },
    **dict.fromkeys(("argmax", "argmin"), _POSITIONS),
    **{
        op: [({}, (3, 5)), ({"axis": 0}, IMAGE), ({"axis": -3}, IMAGE)]
        for op in ("softmax", "log_softmax", "cumsum")
    },
    "softplus": [({}, IMAGE)],
    "leaky_relu": [({"alpha": 0.3}, IMAGE), ({"alpha": 1.5}, (3, 5)), ({"alpha": 0.25}, (9,))],
    "prelu": [({}, IMAGE), ({}, (3, 5))],
    "elu": [({}, IMAGE), ({"alpha": 0.25}, IMAGE)],
    "gelu": [({}, WIDE), ({"approximate": True}, WIDE)],
    "clip": [({"min": -0.5, "max": 1}, IMAGE), ({"min": 0}, IMAGE), ({"max": 0}, IMAGE)],
    "affine": [({"factor": -2.5, "offset": 0.3}, IMAGE)],
    "cast": [
        ({"dtype": "int32"}, WIDE),
        ({"dtype": "int8"}, ints(IMAGE)),
        ({"dtype": "bool"}, whole(IMAGE)),
        ({"dtype": "float32"}, BYTES),
        ({"dtype": "int32"}, mask(IMAGE)),
    ],
    "divide": [({}, IMAGE, (4, 1, 6))],
    "power": [({}, POSITIVE, (7, 1)), ({}, IMAGE, whole((6,), 0, 4))],
    "where": [
        ({}, mask(IMAGE), IMAGE, IMAGE),
        ({}, mask((7, 1)), ints(IMAGE), ints((6,))),
        ({}, mask(IMAGE), BYTES, BYTES),
    ],
    "dense": [({"units": 3, "bias": True}, (4, 5)), ({"units": 3, "bias": True}, IMAGE)],
    "matmul": [
        ({}, (3, 4), (4, 5)),
        ({"transpose_b": True}, (2, 3, 4, 5), (2, 3, 2, 5)),
        ({"transpose_a": True}, (2, 4, 3), (2, 4, 5)),
        ({"transpose_b": True}, IMAGE, (3, 6)),
        ({"transpose_a": True, "transpose_b": True}, (2, 1, 4, 3), (3, 5, 4)),
    ],
    "reshape": [({"shape": [0, -1, 3]}, IMAGE)],
    "flatten": [({}, IMAGE)],
    "squeeze": [({}, (1, 3, 1, 2)), ({"axes": [-2]}, (1, 3, 1, 2))],
    "expand_dims": [({}, (3, 5)), ({"axis": -2}, mask(IMAGE))],
    "transpose": [({"order": [2, 0, 3, 1]}, IMAGE), ({"order": [2, 1, 0]}, mask((2, 3, 4)))],
    "concat": [({"axis": -2}, IMAGE, (2, 4, 1, 6), IMAGE), ({"axis": 1}, (2, 3), (2, 1))],
    "gather": [({"indices": [5, 0, 5], "axis": -1}, IMAGE), ({"indices": 1}, (3, 5))],
    "slice": [
        ({"axis": -2, "start": 1, "stop": -2}, IMAGE),
        ({"axis": 2, "start": -9, "stop": 9, "step": 3}, BYTES),
        ({"axis": -1, "start": 6, "stop": -7, "step": -2}, IMAGE),
        ({"start": -2, "stop": 0, "step": -1}, (5, 3)),
    ],
    "split": [({}, IMAGE), ({"axis": -1, "parts": 3, "index": 1}, ints(IMAGE))],
    "reverse": [({}, IMAGE), ({"axis": -2}, BYTES)],
    "tile": [({"repeats": [1, 2, 1, 3]}, IMAGE), ({"repeats": [2, 3, 2]}, (2, 3, 4))],
    "depth_to_space": [({}, (2, 12, 3, 2)), ({"block_size": 3}, ints((1, 18, 2, 3)))],
    "space_to_depth": [({}, (2, 3, 4, 6)), ({"block_size": 3}, ints((1, 2, 6, 3)))],
    "top_k": [({"k": 3}, IMAGE), ({"k": 1}, (3, 5))],
}

# The op and the number of its sample. A framework that refuses any other fails its test.
UNSUPPORTED = {
    "tensorflow": set(),
    "mxnet": {"floor_divide-2", "floor_divide-3", "matmul-4", "tile-1", "where-1"}
    | {f"logsumexp-{index}" for index in range(len(_REDUCTIONS))},
    "paddle": {"depth_to_space-1", "logsumexp-3", "reverse-1", "space_to_depth-1", "where-2"},
    "pytorch": {"slice-2", "slice-3"},
}


def one_node(op, attributes, operands, layout="NCHW"):
    """A case that ends in the node y. A bool operand is cast from an input, which cannot be one."""
    inputs, casts, names = {}, [], []
    for index, operand in enumerate(operands):
        name = f"x{index}"
        entry = dict(operand) if isinstance(operand, dict) else {"shape": operand}
        if layout == "NHWC" and OPS[op].layout == "channels":
            batch, channels, *size = entry["shape"]
            entry["shape"] = (batch, *size, channels)
        inputs[name] = entry
        if entry.get("dtype") == "bool":
            entry.update(dtype="int32", uniform=[0, 2])
            casts.append({"op": "cast", "dtype": "bool", "inputs": name, "name": f"{name}.mask"})
            name = casts[-1]["name"]
        names.append(name)
    node = {"op": op, "name": "y", "inputs": names, **attributes}
    return Case.model_validate({"layout": layout, "inputs": inputs, "graph": [*casts, node]})


def cases(table):
    return [
        pytest.param(one_node(op, attributes, shapes, layout), id=f"{op}-{index}-{layout}")
        for op, samples in table.items()
        for index, (attributes, *shapes) in enumerate(samples)
        for layout in ("NCHW", "NHWC")
    ]


CASES = cases(SAMPLES)
