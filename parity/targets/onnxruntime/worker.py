"""Runs in a worker: ONNX Runtime on the CPU."""

from __future__ import annotations

import os
import re

import onnxruntime

from parity.arrays import Tensors
from parity.errors import UnsupportedError


def versions() -> dict[str, str]:
    """The version that was imported."""
    return {"onnxruntime": onnxruntime.__version__}


class Session:
    """A model loaded with the default optimisations, except that Q/DQ nodes are not fused."""

    def __init__(self, model: str | bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0"))
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Its fused int8 products round what the graph leaves in float32, and saturate without VNNI.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"]
        )
        for tensor in (*self._session.get_inputs(), *self._session.get_outputs()):
            if re.search("bfloat16|float8|float4|int4|int2", tensor.type):
                raise UnsupportedError(f"ONNX Runtime cannot pass {tensor.name!r}, a {tensor.type}")

    def run(self, feeds: Tensors) -> Tensors:
        """Compute every output."""
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, feeds), strict=True))
