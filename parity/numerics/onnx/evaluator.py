"""Running one node on ONNX's reference evaluator, unless that is known to get it wrong."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import onnx
from onnx import NodeProto, helper

from parity.numerics.onnx.kinds import RECURRENT
from parity.numerics.onnx.network import attribute, subgraphs


def is_distrusted(node: NodeProto) -> bool:
    """It ignores ``sequence_lens``. In ceil mode it drops windows and divides averages wrongly.

    PyTorch agrees with ONNX Runtime on those, but has no dilated average pool to ask.
    """
    if node.op_type in RECURRENT:
        return any(node.input[4:5])
    dilations = next((entry.ints for entry in node.attribute if entry.name == "dilations"), ())
    undecided = node.op_type == "AveragePool" and max(dilations, default=1) > 1
    if attribute(node, "ceil_mode", 0) and not undecided:
        return True
    return any(is_distrusted(inner) for body in subgraphs(node) for inner in body.node)


def evaluate(node: NodeProto, model: onnx.ModelProto, named: Mapping[str, Any]) -> list[Any] | None:
    """The results of one of the model's nodes. None if the evaluator cannot tell."""
    from onnx.reference import ReferenceEvaluator

    if is_distrusted(node):
        return None
    inputs, outputs = (
        [helper.make_empty_tensor_value_info(name) for name in names if name]
        for names in (named, node.output)
    )
    alone = helper.make_model(
        helper.make_graph([node], "node", inputs, outputs),
        opset_imports=model.opset_import,
        functions=model.functions,
    )
    for entry, value in zip(alone.graph.input, named.values(), strict=True):
        if hasattr(value, "dtype"):  # the body of some ops depends on the types
            entry.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(value.dtype)
    try:
        return [*ReferenceEvaluator(alone).run(None, dict(named))]
    except MemoryError:
        raise
    except Exception:  # its ops raise whatever NumPy does
        return None
