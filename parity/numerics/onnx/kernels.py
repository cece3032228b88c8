"""Computing single nodes on ONNX Runtime. Nodes that differ only in names share a session."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import onnx
import onnxruntime
from onnx import NodeProto, TensorProto, helper

from parity.numerics.onnx.kinds import RANDOM
from parity.numerics.onnx.network import subgraphs, writes
from parity.numerics.onnx.opsets import oldest_opsets

_NEWEST_IR = 10

onnxruntime.set_default_logger_severity(3)  # some kernels warn past their session's own setting


class Kernel:
    """One of the model's nodes, for operands of these types. Raises what ONNX Runtime does."""

    def __init__(
        self, node: NodeProto, source: onnx.ModelProto, named: Mapping[str, Any], threads: int
    ) -> None:
        names = {name: name for name in (*named, *node.output)}
        if not subgraphs(node):  # a body reads tensors by their names
            names = {name: name and f"t{index}" for index, name in enumerate(names)}
        self._inputs = [names[name] for name in named]
        own = NodeProto(op_type=node.op_type, domain=node.domain, attribute=node.attribute)
        own.input.extend(name and names[name] for name in node.input)
        own.output.extend(names[name] for name in node.output)
        own.overload = node.overload
        inputs = [_described(names[name], value) for name, value in named.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in writes(own)]
        model = helper.make_model(
            helper.make_graph([own], "node", inputs, outputs),
            opset_imports=oldest_opsets(source, [node]),
            ir_version=min(source.ir_version, _NEWEST_IR),
            functions=source.functions,
        )
        content = model.SerializeToString()
        shareable = len(content) < 4096 and node.op_type not in RANDOM
        self._session = (_session if shareable else _session.__wrapped__)(content, threads)

    def __call__(self, named: Mapping[str, Any]) -> list[Any]:
        return list(self._session.run(None, dict(zip(self._inputs, named.values(), strict=True))))


@lru_cache(maxsize=128)
def _session(model: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _described(name: str, value: Any) -> Any:
    if isinstance(value, list):
        kind = helper.np_dtype_to_tensor_dtype(value[0].dtype) if value else TensorProto.FLOAT
        return helper.make_tensor_sequence_value_info(name, kind, None)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), None)
