"""Running a graph on ONNX's reference implementations, as a second opinion to ONNX Runtime's."""

from __future__ import annotations

import numpy as np
from onnx import NodeProto, helper
from onnx.reference import ReferenceEvaluator

from parity.arrays import Array, Tensors
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands
from parity.numerics.onnx.kinds import QUANTISERS
from parity.numerics.onnx.network import attribute, reads, subgraphs

# These loop over elements in Python, so they are asked only about small tensors.
_SLOW = frozenset(
    {"AveragePool", "ConvTranspose", "GridSample", "LRN", "LpPool", "MaxPool", "Resize", "RoiAlign"}
)
_SMALL = 20_000
_RECURRENT = frozenset({"GRU", "LSTM", "RNN"})
_DROPS_EMPTY_WINDOWS = 22


def by_reference(graph: Interpreter, feeds: Tensors) -> Tensors:
    """The outputs. A node that has no reference, or a slow or wrong one, keeps ONNX Runtime's."""
    opsets = {entry.domain: entry.version for entry in graph.network.model.opset_import}

    def ask(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        own = compute(operands)
        if attribute(node, "ceil_mode", 0):  # it drops windows, and divides averages wrongly
            old = node.op_type == "MaxPool" and graph.network.opset < _DROPS_EMPTY_WINDOWS
            return [_with_empty_windows(node, operands[0], own[0]), *own[1:]] if old else own
        if node.op_type in _RECURRENT and any(node.input[4:5]):  # it ignores sequence_lens
            return own
        slow = node.op_type in _SLOW and own[0].size > _SMALL
        if slow or node.op_type in (*QUANTISERS, "Cast") or subgraphs(node):
            return own
        try:
            named = dict(zip(reads(node), operands, strict=True))
            results = ReferenceEvaluator(node, opsets=opsets).run(None, named)
            return [np.asarray(r, mine.dtype) for r, mine in zip(results, own, strict=True)]
        except Exception:  # its ops raise whatever NumPy does
            return own

    return graph.run(feeds, ask)


def _with_empty_windows(node: NodeProto, source: Array, pooled: Array) -> Array:
    """Before opset 22, ceil mode keeps a last window that lies wholly in the padding."""
    stated = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    if stated.get("auto_pad", b"NOTSET") != b"NOTSET" or pooled.dtype.kind != "f":
        return pooled
    rank = source.ndim - 2
    strides, dilations = (np.array(stated.get(key, 1)) for key in ("strides", "dilations"))
    padded = source.shape[2:] + np.reshape(stated.get("pads", [0] * 2 * rank), (2, rank)).sum(0)
    extent = (np.array(stated["kernel_shape"]) - 1) * dilations + 1
    missing = -((extent - padded) // strides) + 1 - pooled.shape[2:]
    widths = [(0, 0), (0, 0), *((0, max(count, 0)) for count in missing)]
    return np.pad(pooled, widths, constant_values=np.finfo(pooled.dtype).min)
