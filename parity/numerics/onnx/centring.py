"""Normalising values that are alike, where the last place of their mean decides the result.

Emulation would subtract such a mean exactly. A kernel need not: it may compute
``x * scale - mean * scale``, or hold only one of the two unrounded. Dividing by a deviation near
zero then multiplies what is left by up to ``1 / sqrt(epsilon)``.
"""

from __future__ import annotations

import math

import numpy as np
from onnx import NodeProto, helper

from parity.arrays import Array
from parity.formats import FP32, Format
from parity.numerics.onnx.interpreter import Operands, is_float
from parity.numerics.onnx.network import attribute
from parity.numerics.onnx.normals import Normals

NORMS = frozenset({"GroupNormalization", "InstanceNormalization", "LayerNormalization"})
MEANS = frozenset({"GlobalAveragePool", "ReduceMean"})

_CLOSE = 1 / 16  # the range, over the size, of values whose mean needs an error of its own
_LAST_PLACES = 4  # values that are further apart get independent errors from their own rounding
_ROUNDINGS = 4  # beside the sum's: of the mean, of the two products, and of adding the bias


def norm_error(node: NodeProto, operands: Operands, random: Normals) -> Array | None:
    """What one of NORMS may add to its result, with statistics in float32. None if nothing."""
    x, scale = operands[:2]
    if not (is_float(x) and x.size):
        return None
    if node.op_type == "LayerNormalization":
        rows = x.reshape(-1, math.prod(x.shape[attribute(node, "axis", -1) :]))
    else:
        rows = x.reshape(len(x) * attribute(node, "num_groups", x.shape[1]), -1)
        # Before opset 21, a group norm has one scale for each group.
        scale = np.repeat(scale, x.shape[1] // scale.size).reshape(-1, *[1] * (x.ndim - 2))
    alike = _alike(rows, 1, _CLOSE)
    if not alike.any():
        return None
    values, error = rows[alike].astype(np.float64), np.zeros((len(rows), 1), np.float32)
    noise = FP32.noise * math.sqrt(rows.shape[1] / 3 + _ROUNDINGS)
    left = values.mean(axis=1) * noise * random.take((len(values),))
    epsilon = next((entry.f for entry in node.attribute if entry.name == "epsilon"), 1e-5)
    error[alike, 0] = left / np.sqrt(values.var(axis=1) + left**2 + max(epsilon, 0))
    return np.asarray(np.broadcast_to(error, rows.shape).reshape(x.shape) * scale, np.float32)


def flat_means(node: NodeProto, operands: Operands, result: Array, storage: Format) -> Array:
    """Which results of one of MEANS average values that this format hardly tells apart."""
    x = operands[0]
    if not (is_float(x) and x.size):
        return np.zeros(np.shape(result), bool)
    axes = _averaged(node, operands) if x.size > result.size else []
    last = np.moveaxis(x, axes, range(-len(axes), 0))[np.newaxis]
    return _alike(last, len(axes), _LAST_PLACES * 2.0**-storage.bits).reshape(result.shape)


def _averaged(node: NodeProto, operands: Operands) -> list[int]:
    if node.op_type == "GlobalAveragePool":
        return [*range(2, operands[0].ndim)]
    stated = [helper.get_attribute_value(e) for e in node.attribute if e.name == "axes"]
    given = [int(axis) for axes in (*stated, *operands[1:]) for axis in np.ravel(axes)]
    return given or [*range(operands[0].ndim)]


def _alike(values: Array, axes: int, share: float) -> Array:
    """Where the values along the last axes are not zero, and within that share of each other."""
    first = last = values
    for _ in range(axes):
        first, last = first[..., 0], last[..., -1]
    with np.errstate(invalid="ignore", over="ignore"):
        found = np.abs(first - last) < share * np.abs(first)  # which spares most groups a reading
        if found.any():
            groups = values[found].reshape(np.count_nonzero(found), -1)
            found[found] = np.ptp(groups, axis=1) < share * np.abs(groups[:, 0])
    return np.asarray(found)
