"""Casts and quantisers, for which the CPU lacks the types.

A float of under 32 bits is held as float32, and an integer of under 8 bits as a byte.
"""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from onnx import NodeProto, TensorProto, helper

from parity.arrays import Array, widen
from parity.formats import FP4, FP8
from parity.numerics.onnx.kinds import DEQUANTISING
from parity.numerics.onnx.network import Network, attribute, element_type
from parity.numerics.onnx.tensorrt_ops import RESULT_TYPES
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


def quantiser(network: Network, node: NodeProto, x: Array, *settings: Array) -> list[Array]:
    """The results of a node that quantises or dequantises."""
    if node.op_type == "TRT_MXFP8DequantizeLinear":  # its scales are biased exponents
        return [_linear(network, node, x, _power_of_two(settings[0]))]
    if node.op_type == "TRT_MXFP8DynamicQuantize":
        with np.errstate(divide="ignore"):
            needed = np.ceil(np.log2(_block_peaks(node, x) / FP8.largest))
        exponents = np.clip(np.nan_to_num(needed + 127), 0, 254).astype(np.uint8)
        return [_linear(network, node, x, _power_of_two(exponents)), exponents]
    if node.op_type == "TRT_FP4DynamicQuantize":  # each block's scale is itself quantised
        unit = settings[0].reshape(())
        scales = FP8.round(np.minimum(_block_peaks(node, x) / FP4.largest / unit, FP8.largest))
        return [_linear(network, node, x, np.where(scales > 0, scales * unit, np.inf)), scales]
    return [_linear(network, node, x, *settings)]


def _power_of_two(biased: Array) -> Array:
    if biased.dtype.kind == "f":  # ONNX's own type for such a scale has been widened to its value
        return biased
    return np.asarray(np.ldexp(np.float32(1), biased.astype(np.int32) - 127))


def _block_peaks(node: NodeProto, x: Array) -> Array:
    axis = attribute(node, "axis", -1)
    starts = np.arange(0, x.shape[axis], attribute(node, "block_size", 16))
    return np.asarray(np.maximum.reduceat(np.abs(x), starts, axis))


def _linear(
    network: Network, node: NodeProto, x: Array, scale: Array, zero: Array | None = None
) -> Array:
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
    if node.op_type in DEQUANTISING:
        return np.asarray((x.astype(np.float32) - offset) * spread(scale))
    dtype = code_type(network, node, zero)
    if "float" in dtype.name:
        largest = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
        largest = largest if attribute(node, "saturate", 1) else np.inf
        return widen(np.asarray(np.clip(x / spread(scale) + offset, -largest, largest), dtype))
    limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    codes = np.clip(np.rint(x / spread(scale)) + offset, limits.min, limits.max)
    return np.asarray(codes, widen(np.zeros(0, dtype)).dtype)


def code_type(network: Network, node: NodeProto, zero: Array | None) -> np.dtype[Any]:
    """The dtype of what a node quantises to."""
    if node.op_type in RESULT_TYPES:
        declared: int = RESULT_TYPES[node.op_type][0]
    elif zero is None:
        declared = attribute(node, "output_dtype", 0) or TensorProto.UINT8
    elif not (declared := network.types.get(node.input[2]) or network.types.get(node.output[0], 0)):
        return zero.dtype
    return helper.tensor_dtype_to_np_dtype(declared)
