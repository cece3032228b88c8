"""Running a graph on ONNX's reference implementations, as a second opinion to ONNX Runtime's."""

from __future__ import annotations

import numpy as np
from onnx import NodeProto
from onnx.reference import ReferenceEvaluator

from parity.arrays import Tensors
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands
from parity.numerics.onnx.kinds import QUANTISERS
from parity.numerics.onnx.network import reads, subgraphs

# These loop over elements in Python, so they are asked only about small tensors.
_SLOW = frozenset(
    {"AveragePool", "ConvTranspose", "GridSample", "LRN", "LpPool", "MaxPool", "Resize", "RoiAlign"}
)
_SMALL = 20_000


def by_reference(graph: Interpreter, feeds: Tensors) -> Tensors:
    """The outputs. A node that has no reference, or too slow a one, keeps ONNX Runtime's result."""
    opsets = {entry.domain: entry.version for entry in graph.network.model.opset_import}

    def ask(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        own = compute(operands)
        slow = node.op_type in _SLOW and own[0].size > _SMALL
        if slow or node.op_type in (*QUANTISERS, "Cast") or any(True for _ in subgraphs(node)):
            return own
        try:
            named = dict(zip(reads(node), operands, strict=True))
            results = ReferenceEvaluator(node, opsets=opsets).run(None, named)
            return [np.asarray(r, mine.dtype) for r, mine in zip(results, own, strict=True)]
        except Exception:  # its ops raise whatever NumPy does
            return own

    return graph.run(feeds, ask)
