"""Runs in a worker: a TensorFlow function, and the forms that it can be saved in."""

from __future__ import annotations

import gc
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf2onnx
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from parity.arrays import Tensors
from parity.errors import ParityError, UnsupportedError
from parity.frameworks.dataflow import Dataflow, Noted
from parity.frameworks.lowering import DEFAULT_OPSET, Names, Plan, Signature, Walk, evaluate
from parity.frameworks.tensorflow.large import LARGE_BYTES, export_large
from parity.frameworks.tensorflow.lowerings import LOWERINGS

ALIAS = "tf"

_OF_SHAPES = {"Shape", "ShapeN", "Size", "Rank"}

Forward = Callable[[dict[str, Any]], Mapping[str, Any]]


@contextmanager
def collecting() -> Iterator[None]:
    """Collect garbage often. tf2onnx leaves a copy of all weights behind at each optimiser pass."""
    done = threading.Event()

    def collect() -> None:
        pause = 0.2
        while not done.wait(pause):
            started = time.monotonic()
            gc.collect()
            pause = max(0.2, 5 * (time.monotonic() - started))  # it must not starve the exporter

    threading.Thread(target=collect, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def imported(graph: Any, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> Forward:
    """A GraphDef as a function. Both mappings lead from the caller's names to its tensors."""

    def forward(named: dict[str, Any]) -> dict[str, Any]:
        wiring = {inputs[name]: tensor for name, tensor in named.items()}
        results = tf.graph_util.import_graph_def(graph, wiring, [*outputs.values()], name="")
        return dict(zip(outputs, results, strict=True))

    return forward


def thawed(
    graph: Any, inputs: Mapping[str, str], outputs: Mapping[str, str]
) -> tuple[Forward, Any]:
    """Like ``imported``, with the large constants moved out of the graph into a module's variables.

    TensorFlow copies a graph many times, with its constants.
    """
    module = tf.Module()
    module.weights, names = [], []
    for node in graph.node:
        if node.op == "Const" and len(node.attr["value"].tensor.tensor_content) > LARGE_BYTES:
            tensor = node.attr["value"].tensor
            module.weights.append(tf.Variable(tf.make_ndarray(tensor), trainable=False))
            names.append(f"{node.name}:0")
            tensor.ClearField("tensor_content")
            tensor.tensor_shape.Clear()
    whole = imported(graph, {**inputs, **{name: name for name in names}}, outputs)

    def forward(named: dict[str, Any]) -> Mapping[str, Any]:
        return whole(named | {n: w.value() for n, w in zip(names, module.weights, strict=True)})

    return forward, module


class Function:
    """A ``tf.function`` whose tensors have plain names, which survive every converter."""

    def __init__(self, forward: Forward, inputs: Mapping[str, Any], owner: object = None) -> None:
        self._forward = forward
        self._owner = owner  # holds the variables
        self._asked, self._seen = "/CPU:0", ""
        self._trace(inputs)

    def _trace(self, inputs: Mapping[str, Any]) -> None:
        self.described = {n: {"shape": e["shape"], "dtype": e["dtype"]} for n, e in inputs.items()}
        self.inputs = {name: f"input_{index}" for index, name in enumerate(inputs)}
        self.specs = [
            tf.TensorSpec(e["shape"], e["dtype"], self.inputs[n]) for n, e in inputs.items()
        ]
        outputs: dict[str, str] = {}
        forward, names = self._forward, list(inputs)

        def plain(*tensors: Any) -> dict[str, Any]:
            results = forward(dict(zip(names, tensors, strict=True)))
            outputs.update({name: f"output_{index}" for index, name in enumerate(results)})
            return {outputs[name]: tensor for name, tensor in results.items()}

        self.function = tf.function(plain, input_signature=self.specs, autograph=False)
        self.function.get_concrete_function()
        self.outputs = outputs

    def signature(self) -> Signature:
        """The inputs and outputs."""
        return {"inputs": self.described, "outputs": list(self.outputs)}

    def settle(self, inputs: Mapping[str, Any]) -> None:
        """Take these shapes where the model does not even state a rank."""
        if any(entry["shape"] is None for entry in self.described.values()):
            self._trace(
                {n: inputs[n] if e["shape"] is None else e for n, e in self.described.items()}
            )

    def run(self, feeds: Tensors) -> Tensors:
        """Call the function."""
        with tf.device(self._asked):
            results = self.function(*(feeds[name] for name in self.inputs))
        self._seen = " ".join(tensor.backing_device for tensor in results.values())
        return {name: np.asarray(results[key]) for name, key in self.outputs.items()}

    def inner(self, feeds: Tensors) -> list[Noted]:
        """The results of the frozen graph's nodes."""
        frozen, inputs, outputs = self._frozen()
        flow, live = Dataflow(inputs.values()), {*inputs.values()}
        with tf.Graph().as_default() as graph:
            tf.graph_util.import_graph_def(frozen, name="")
        tensors = []
        for node in graph.get_operations():
            if node.type not in _OF_SHAPES and any(read.name in live for read in node.inputs):
                tensors += node.outputs
                live.update(tensor.name for tensor in node.outputs)
        numbers = {t.name: t for t in tensors if t.dtype.is_numeric or t.dtype.is_bool}
        with tf.compat.v1.Session(graph=graph) as session:
            values = session.run(numbers, {inputs[name]: value for name, value in feeds.items()})
        for tensor in tensors:
            name = re.sub(r"\w*PartitionedCall\w*/", "", tensor.op.name)
            value = np.asarray(values[tensor.name]) if tensor.name in values else None
            reads = (read.name for read in tensor.op.inputs)
            flow.note(tensor.name, reads, value, f"at the node {name!r} ({tensor.op.type})")
        return flow.ending_in(outputs)

    def use_gpu(self) -> None:
        """Place the function on the GPU."""
        if not tf.config.list_physical_devices("GPU"):
            raise ParityError("TensorFlow finds no GPU; a CUDA library may be missing")
        self._asked = "/GPU:0"

    def device(self) -> str:
        """Where the latest results lay."""
        return "gpu" if "GPU" in self._seen else "cpu"

    def export(self, folder: str, opset: int | None) -> Names:
        """Convert the function to ONNX."""
        opset, large = opset or DEFAULT_OPSET, os.environ.get("PARITY_LARGE_MODEL")
        if opset > max(tf2onnx.constants.OPSET_TO_IR_VERSION):
            raise UnsupportedError(f"tf2onnx {tf2onnx.__version__} has no opset {opset}")
        with collecting():
            if not (
                large and export_large(self.function.get_concrete_function(), Path(folder), opset)
            ):
                self.to_onnx(folder, opset)
        return {"inputs": self.inputs, "outputs": self.outputs}

    def to_onnx(self, folder: str, opset: int) -> None:
        """Write ``model.onnx`` with tf2onnx."""
        path = f"{folder}/model.onnx"
        tf2onnx.convert.from_function(self.function, self.specs, opset=opset, output_path=path)

    def _frozen(self) -> tuple[Any, dict[str, str], dict[str, str]]:
        """A GraphDef with constants for variables, and its names for the inputs and outputs."""
        frozen = self.function.get_concrete_function()
        if frozen.captured_inputs or self._owner is not None:
            frozen = convert_variables_to_constants_v2(frozen)
        inputs = {name: t.name for name, t in zip(self.inputs, frozen.inputs, strict=True)}
        tensors = dict(zip(sorted(self.outputs.values()), frozen.outputs, strict=True))
        outputs = {name: tensors[key].name for name, key in self.outputs.items()}
        return frozen.graph.as_graph_def(), inputs, outputs

    def save(self, folder: str) -> Names:
        """Write a SavedModel, whose large constants are variables as in a trained model."""
        forward, module = thawed(*self._frozen())
        saved = Function(forward, self.described)
        tf.saved_model.save(module, f"{folder}/saved_model", saved.function.get_concrete_function())
        return {"inputs": saved.inputs, "outputs": saved.outputs}

    def to_tflite(self, folder: str, calibration: list[Tensors]) -> Names:
        """Write ``frozen.pb`` and from it ``model.tflite``, in full-integer form if calibrated."""
        graph, inputs, outputs = self._frozen()
        path = Path(folder, "frozen.pb")
        path.write_bytes(graph.SerializeToString())
        graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
        frozen = Function(imported(graph, inputs, outputs), self.described)
        module = tf.Module()
        module.function = frozen.function
        converter = tf.lite.TFLiteConverter.from_concrete_functions(
            [frozen.function.get_concrete_function()], module
        )
        if calibration:
            batches = [{self.inputs[name]: v for name, v in batch.items()} for batch in calibration]
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: iter(batches)
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = tf.int8
        Path(folder, "model.tflite").write_bytes(converter.convert())
        return {"inputs": self.inputs, "outputs": self.outputs}


class Model(Function):
    """A function traced from a plan."""

    def __init__(self, plan: Plan, weights: dict[str, Tensors], walk: Walk = evaluate) -> None:
        super().__init__(lambda named: walk(plan, LOWERINGS, named, weights), plan["inputs"])
        self._grouped = any(
            node["op"] == "conv2d" and node["attributes"]["groups"] > 1 for node in plan["nodes"]
        )

    def run(self, feeds: Tensors) -> Tensors:
        """Call the function."""
        with unfused() if self._grouped else nullcontext():
            return super().run(feeds)


@contextmanager
def unfused() -> Iterator[None]:
    """TensorFlow's fused convolutions refuse groups."""
    tf.config.optimizer.set_experimental_options({"remapping": False})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"remapping": None})
