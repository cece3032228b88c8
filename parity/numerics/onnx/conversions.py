"""Casts and quantisers, for which the CPU lacks the types.

A float of under 32 bits is held as float32, and an integer of under 8 bits as a byte.
"""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from onnx import NodeProto, TensorProto, helper

from parity.arrays import Array, widen
from parity.numerics.onnx.network import Network, attribute, element_type
from parity.precisions import PRECISIONS

NARROW = {element_type(name): spec.storage for name, spec in PRECISIONS.items() if spec.narrow}


def cast_type(network: Network, node: NodeProto) -> int | None:
    """The type to which a node casts, if that is held as a wider one."""
    if node.op_type not in ("Cast", "CastLike"):
        return None
    to = attribute(node, "to", 0) or network.types.get(node.input[-1], 0)
    dtype = helper.tensor_dtype_to_np_dtype(to or TensorProto.FLOAT)
    return to if widen(np.zeros(0, dtype)).dtype != dtype else None


def cast(node: NodeProto, x: Array, to: int) -> Array:
    """As a Cast or CastLike node gives it."""
    if to in NARROW:
        return NARROW[to].cast(x.astype(np.float32))
    from onnx.reference import ReferenceEvaluator

    plain = helper.make_node("Cast", ["x"], ["y"], to=to)
    plain.attribute.extend(entry for entry in node.attribute if entry.name != "to")
    results: Any = ReferenceEvaluator(plain).run(None, {"x": x})
    return widen(results[0])


def quantiser(
    network: Network, node: NodeProto, x: Array, scale: Array, zero: Array | None = None
) -> Array:
    """The result of a QuantizeLinear or DequantizeLinear node."""
    axis, block = attribute(node, "axis", 1), attribute(node, "block_size", 0)

    def spread(values: Array) -> Array:
        if values.size == 1:
            return values.reshape(())
        if block:
            return np.take(values, np.arange(x.shape[axis]) // block, axis)
        along = [1] * x.ndim
        along[axis] = -1
        return values.reshape(along)

    offset = np.float32(0) if zero is None else spread(zero).astype(np.float32)
    if node.op_type == "DequantizeLinear":
        return np.asarray((x.astype(np.float32) - offset) * spread(scale))
    dtype = _code_type(network, node, zero)
    if "float" in dtype.name:
        largest = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
        largest = largest if attribute(node, "saturate", 1) else np.inf
        return widen(np.asarray(np.clip(x / spread(scale) + offset, -largest, largest), dtype))
    limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    codes = np.clip(np.rint(x / spread(scale)) + offset, limits.min, limits.max)
    return np.asarray(codes, widen(np.zeros(0, dtype)).dtype)


def _code_type(network: Network, node: NodeProto, zero: Array | None) -> np.dtype[np.generic]:
    if zero is None:
        declared = attribute(node, "output_dtype", 0) or TensorProto.UINT8
    elif not (declared := network.types.get(node.input[2]) or network.types.get(node.output[0], 0)):
        return zero.dtype
    return helper.tensor_dtype_to_np_dtype(declared)
