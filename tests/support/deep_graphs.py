"""Graphs that are deep enough to be judged block by block, and an engine for them in NumPy."""

import numpy as np
from onnx_graphs import interpreter, model, node, normal

from parity.numerics.onnx.kinds import MOVEMENT


def residual_stream(depth=12, width=64):
    """Pre-norm blocks, each of which adds little to the stream."""
    nodes, weights, last = [], {"gain": np.ones(width, "f4")}, "x"
    for n in range(depth):
        weights[f"up{n}"] = normal(width, 4 * width, seed=n, scale=width**-0.5)
        weights[f"down{n}"] = normal(4 * width, width, seed=n + 99, scale=0.2 * width**-0.5)
        nodes += [
            node("LayerNormalization", f"{last} gain", f"norm{n}"),
            node("MatMul", f"norm{n} up{n}", f"wide{n}"),
            node("Relu", f"wide{n}", f"relu{n}"),
            node("MatMul", f"relu{n} down{n}", f"branch{n}"),
            node("Add", f"{last} branch{n}", f"sum{n}"),
        ]
        last = f"sum{n}"
    nodes.append(node("ReduceMean", last, "y", axes=[0]))
    return model(nodes, {"x": [48, width]}, "y", weights), {"x": normal(48, width, seed=7)}


def unet():
    """Two steps down and up, with skips across."""
    same = {"pads": [1] * 4}
    nodes = [
        node("Conv", "x w", "c1", **same),
        node("Relu", "c1", "r1"),
        node("MaxPool", "r1", "pooled", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", "pooled w", "c2", **same),
        node("Sigmoid", "c2", "gate"),
        node("Mul", "c2 gate", "r2"),
        node("Conv", "r2 w", "c3", **same),
        node("Resize", "c3 region twice", "up"),
        node("Concat", "up r1", "joined", axis=1),
        node("Conv", "joined head", "y"),
    ]
    weights = {
        "w": normal(8, 8, 3, 3, scale=0.15),
        "head": normal(4, 16, 1, 1, scale=0.3),
        "region": np.zeros(0, "f4"),
        "twice": np.float32([1, 1, 2, 2]),
    }
    return model(nodes, {"x": [1, 8, 16, 16]}, "y", weights), {"x": normal(1, 8, 16, 16, seed=3)}


def tensors(proto, feeds, names, dtype):
    """What an engine gives that stores everything in ``dtype``, and sums in float32."""

    def stored(value):
        return value.astype(dtype).astype("f4") if value.dtype == "f4" else value

    def narrow(layer, operands, compute):
        return (
            compute(operands)
            if layer.op_type in MOVEMENT
            else [*map(stored, compute([*map(stored, operands)]))]
        )

    return interpreter(proto).run(feeds, narrow, names)
