"""Runs in a worker: what the ONNX specification says that a graph computes."""

from __future__ import annotations

from pathlib import Path

import onnx
from onnx.reference import ReferenceEvaluator

from parity.arrays import Tensors
from parity.numerics.onnx.network import Network, inferred_shapes, known_shape, sized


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
        return inferred_shapes(network.outline(), shapes)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return {}


def file_output_shapes(path: str, shapes: dict[str, list[int]]) -> dict[str, list[int]]:
    """The same for the graph in a file."""
    return output_shapes(Network.load(Path(path), weights=False), shapes)


def broken_rule(path: str, shapes: dict[str, list[int]]) -> str | None:
    """What the opset forbids in the graph, although the reference evaluator may run it."""
    network = Network.load(Path(path), weights=False)
    try:
        model = onnx.shape_inference.infer_shapes(
            sized(network.outline(), shapes), strict_mode=True
        )
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    except onnx.shape_inference.InferenceError as error:
        return str(error).strip()
    graph = model.graph
    known = {
        entry.name: known_shape(entry) for entry in (*graph.input, *graph.value_info, *graph.output)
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
