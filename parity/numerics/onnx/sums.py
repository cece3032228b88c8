"""How long the sums inside a node are, and how a kernel adds them up."""

from __future__ import annotations

import math

import numpy as np
from onnx import NodeProto

from parity.arrays import Array
from parity.formats import FP32, Format
from parity.numerics.onnx.interpreter import Compute, Operands, is_float
from parity.numerics.onnx.network import attribute

SUMS = frozenset({"AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum"})
_BY_CHANNEL = frozenset({"GroupNormalization", "InstanceNormalization"})
_SUMMING = (SUMS - {"AveragePool"}) | _BY_CHANNEL | {"LayerNormalization", "LogSoftmax", "Softmax"}
_SUMMING |= {"LpNormalization", "ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceSumSquare"}
_LONG = 1000  # terms
_CORE_WIDTH, _SHORT = 8, 64
_LARGE_WINDOW = 4


def terms(node: NodeProto, operands: Operands, result: Array) -> float:
    """How many values are added up for each element of the result."""
    first: Array = operands[0]
    if node.op_type == "Conv":
        return float(operands[1][0].size)
    if node.op_type == "ConvTranspose":
        return float(max(first.size * operands[1][0].size / result.size, 1))
    if node.op_type == "Gemm":
        return float(first.shape[0 if attribute(node, "transA", 0) else -1])
    if node.op_type == "MatMul":
        return float(first.shape[-1])
    if node.op_type == "Einsum":  # exact for two operands without a batch axis, and else more
        return max(math.sqrt(math.prod(value.size for value in operands) / result.size), 1)
    if node.op_type == "AveragePool":
        return math.prod(next(e.ints for e in node.attribute if e.name == "kernel_shape"))
    return max(first.size / result.size, 1)


def is_serial(node: NodeProto, operands: Operands) -> bool:
    """Over fewer channels than tensor cores take, a long window is summed one product at a time."""
    if node.op_type != "Conv":
        return False
    return bool(operands[1].shape[1] < _CORE_WIDTH and operands[1][0].size > _SHORT)


def is_long(node: NodeProto, operands: Operands, results: Operands) -> bool:
    """Whether the node reduces or normalises so many values that their order matters."""
    if node.op_type not in _SUMMING or not (is_float(results[0]) and results[0].size):
        return False
    shape = operands[0].shape
    within = math.prod(shape[2:]) if node.op_type in _BY_CHANNEL else max(shape, default=1)
    count = within if results[0].shape == shape else operands[0].size / results[0].size
    return bool(count >= _LONG)


def swing(node: NodeProto, operands: Operands, compute: Compute) -> Array | None:
    """What a large window adds to a convolution's energy.

    Neighbouring pixels are alike. So under an edge filter, the running sum grows far beyond the
    result over one half of the window, and returns over the other.
    """
    if node.op_type != "Conv" or (rows := operands[1].shape[2]) < _LARGE_WINDOW:
        return None
    upper = operands[1].copy()
    upper[:, :, rows // 2 :] = 0
    unbiased = [operands[0], upper, *map(np.zeros_like, operands[2:])]
    return np.asarray(3 * np.square(compute(unbiased)[0]))


def steps(count: float, accumulator: Format) -> float:
    """How often a sum is rounded. Tensor cores add 8 products at a time, but not in short sums."""
    return count if accumulator == FP32 else min(count, max(count / 8, 32))
