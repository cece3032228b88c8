"""Runs in a worker: asking TensorRT's inspector about the engines that a framework saved."""

from __future__ import annotations

import importlib.util
from collections import Counter
from collections.abc import Iterable
from typing import Any


def summary(
    engines: int, nodes: int, outside: Iterable[str], plans: Iterable[bytes]
) -> dict[str, Any]:
    """What a converted model's ``describe`` returns."""
    coverage = {"engines": engines, "nodes": nodes, "outside": dict(Counter(outside))}
    if importlib.util.find_spec("tensorrt") is None:  # the framework needs only the libraries
        return {"coverage": coverage, "reports": []}
    return {"coverage": coverage, "reports": [_report(plan) for plan in plans]}


def _report(plan: bytes) -> str:
    """Empty if the engine does not load here, which leaves its precision unobserved."""
    from parity.targets.tensorrt.installed import LOGGER, trt

    runtime = trt.Runtime(LOGGER)
    engine = runtime.deserialize_cuda_engine(plan)
    if engine is None:
        return ""
    inspector = engine.create_engine_inspector()
    report = inspector.get_engine_information(trt.LayerInformationFormat.JSON)
    if "N/A due to dynamic shapes" in report:  # formats are told only for concrete shapes
        context = engine.create_execution_context()
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            if engine.get_tensor_mode(name).name == "INPUT" and -1 in engine.get_tensor_shape(name):
                context.set_input_shape(name, engine.get_tensor_profile_shape(name, 0)[1])
        inspector.execution_context = context
        report = inspector.get_engine_information(trt.LayerInformationFormat.JSON) or report
    return str(report)
