"""Runs in a worker: tf2onnx's steps on a large model, without twenty copies of its weights.

Its own large-model path skips TensorFlow's optimiser, and so gives quite another graph than users
get. Here the optimiser does run, while the large weights are taken out.

This applies above 12 MiB, to keep memory within 6 times the model plus 1 GB. For YOLOv4,
MobileNetV2 and ResNet-50 it gives the same number of each op as a plain export.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from tf2onnx import convert, tf_loader

LARGE_BYTES = 64 * 1024


def export_large(function: Any, folder: Path, opset: int) -> bool:
    """Write ``model.onnx`` with external data. False if the usual path has to be asked instead."""
    vars(np).setdefault("product", np.prod)  # tf2onnx calls this, which NumPy 2 has dropped
    try:
        inputs = [tensor.name for tensor in function.inputs if tensor.dtype != tf.resource]
        outputs = [tensor.name for tensor in function.outputs]
        frozen = tf_loader.from_function(function, inputs, outputs, large_model=True)
        model, storage = convert._convert_common(
            _optimised(frozen, inputs, outputs),
            large_model=True,
            continue_on_error=True,
            opset=opset,
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename=convert.tensor_names_from_structed(function, inputs, outputs),
        )
        for name, data in storage.name_to_tensor_data.items():
            (folder / name).write_bytes(data)
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        onnx.checker.check_model(str(folder / "model.onnx"))
    except Exception:  # only the usual path's failures are the exporter's
        return False
    return True


def _optimised(graph: Any, inputs: list[str], outputs: list[str]) -> Any:
    weights = {}
    for node in graph.node:
        if node.op == "Const" and len(node.attr["value"].tensor.tensor_content) > LARGE_BYTES:
            weights[node.name] = tensor = node.attr["value"].tensor
            node.op = "Placeholder"
            node.attr["shape"].shape.CopyFrom(tensor.tensor_shape)
            del node.attr["value"]
    with tf.Graph().as_default():
        graph = tf_loader.tf_optimize([*inputs, *(f"{name}:0" for name in weights)], outputs, graph)
    for node in graph.node:
        if node.name in weights:
            node.op = "Const"
            node.attr["value"].tensor.CopyFrom(weights.pop(node.name))
            del node.attr["shape"]
    return graph
