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


def output_shapes(network: Network, shapes: dict[str, list[int]]) -> dict[str, list[int]]:
    """The shapes that the opset's formulas give to the outputs, for inputs of these shapes."""
    try:
        graph = onnx.shape_inference.infer_shapes(_sized(network, shapes), data_prop=True).graph
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return {}
    return {entry.name: shape for entry in graph.output if (shape := _shape(entry))}


def file_output_shapes(path: str, shapes: dict[str, list[int]]) -> dict[str, list[int]]:
    """The same for the graph in a file."""
    return output_shapes(Network.load(Path(path), weights=False), shapes)


def broken_rule(path: str, shapes: dict[str, list[int]]) -> str | None:
    """What the opset forbids in the graph, although the reference evaluator may run it."""
    network = Network.load(Path(path), weights=False)
    try:
        model = onnx.shape_inference.infer_shapes(_sized(network, shapes), strict_mode=True)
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


def _sized(network: Network, shapes: dict[str, list[int]]) -> onnx.ModelProto:
    model = network.outline()
    del model.graph.value_info[:]  # the exporter's own beliefs
    for entry in model.graph.output:
        entry.type.tensor_type.ClearField("shape")
    for entry in model.graph.input:
        for axis, size in zip(
            entry.type.tensor_type.shape.dim, shapes.get(entry.name, ()), strict=False
        ):
            axis.dim_value = size
    return model
