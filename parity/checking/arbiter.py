"""Runs in a worker: what the ONNX specification says that a graph computes."""

from __future__ import annotations

from pathlib import Path

import onnx
from onnx.reference import ReferenceEvaluator

from parity.arrays import Tensors
from parity.numerics.onnx.network import Network


def versions() -> dict[str, str]:
    """The version that was imported."""
    return {"onnx": onnx.__version__}


def evaluate(path: str, feeds: Tensors) -> Tensors:
    """Run ONNX's reference evaluator."""
    evaluator = ReferenceEvaluator(path)
    results = evaluator.run(None, feeds)
    return dict(zip(evaluator.output_names, results, strict=True))


def specified_shapes(path: str, shapes: dict[str, list[int]]) -> dict[str, list[int]]:
    """The shapes that the exported opset's formulas give to the outputs, where they give one."""
    model = Network.load(Path(path), weights=False).outline()
    del model.graph.value_info[:]  # the exporter's own beliefs
    for entry in model.graph.output:
        entry.type.tensor_type.ClearField("shape")
    for entry in model.graph.input:
        for axis, size in zip(
            entry.type.tensor_type.shape.dim, shapes.get(entry.name, ()), strict=False
        ):
            axis.dim_value = size
    found = {}
    for entry in onnx.shape_inference.infer_shapes(model, data_prop=True).graph.output:
        axes = entry.type.tensor_type.shape.dim
        if axes and all(axis.HasField("dim_value") for axis in axes):
            found[entry.name] = [axis.dim_value for axis in axes]
    return found
