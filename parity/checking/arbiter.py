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
    found = {}
    for entry in onnx.shape_inference.infer_shapes(
        _sized(path, shapes), data_prop=True
    ).graph.output:
        if shape := _shape(entry):
            found[entry.name] = shape
    return found


def violation(path: str, shapes: dict[str, list[int]]) -> str | None:
    """What the opset forbids in the graph, although the reference evaluator may run it."""
    try:
        model = onnx.shape_inference.infer_shapes(_sized(path, shapes), strict_mode=True)
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    except onnx.shape_inference.InferenceError as error:
        return str(error).strip()
    graph = model.graph
    known = {
        entry.name: _shape(entry) for entry in (*graph.input, *graph.value_info, *graph.output)
    }
    known |= {entry.name: list(entry.dims) for entry in graph.initializer}
    for node in graph.node:
        if node.op_type == "PRelu":
            data, slope = (known.get(name) or [] for name in node.input)
            if any(
                own not in (1, size) for own, size in zip(slope[::-1], data[::-1], strict=False)
            ):
                return f"a PRelu's slope of shape {slope} does not broadcast to {data}"
    return None


def _shape(entry: onnx.ValueInfoProto) -> list[int] | None:
    axes = entry.type.tensor_type.shape.dim
    known = all(axis.HasField("dim_value") for axis in axes)
    return [axis.dim_value for axis in axes] if known else None


def _sized(path: str, shapes: dict[str, list[int]]) -> onnx.ModelProto:
    model = Network.load(Path(path), weights=False).outline()
    del model.graph.value_info[:]  # the exporter's own beliefs
    for entry in model.graph.output:
        entry.type.tensor_type.ClearField("shape")
    for entry in model.graph.input:
        for axis, size in zip(
            entry.type.tensor_type.shape.dim, shapes.get(entry.name, ()), strict=False
        ):
            axis.dim_value = size
    return model
