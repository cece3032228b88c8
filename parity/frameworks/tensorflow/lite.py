"""Runs in a worker: a TFLite file as a native model, on TensorFlow's own interpreter."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf2onnx

from parity.arrays import Tensors
from parity.errors import UnsupportedError
from parity.frameworks.lowering import DEFAULT_OPSET, Names, Signature
from parity.frameworks.tensorflow.model import collecting


class LiteModel:
    """The file on the built-in kernels, without the delegate that LiteRT applies by default."""

    def __init__(self, path: Path) -> None:
        self._path = path
        kernels = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self._interpreter = tf.lite.Interpreter(str(path), experimental_op_resolver_type=kernels)
        self._inputs = {entry["name"]: entry for entry in self._interpreter.get_input_details()}
        self._outputs = {entry["name"]: entry for entry in self._interpreter.get_output_details()}
        self._names = {
            "inputs": {name: name for name in self._inputs},
            "outputs": {name: name for name in self._outputs},
        }

    def signature(self) -> Signature:
        """The inputs and outputs of the first subgraph."""
        inputs = {
            name: {
                "shape": [None if size < 0 else size for size in entry["shape_signature"].tolist()],
                "dtype": np.dtype(entry["dtype"]).name,
            }
            for name, entry in self._inputs.items()
        }
        return {"inputs": inputs, "outputs": list(self._outputs)}

    def settle(self, inputs: Mapping[str, Any]) -> None:
        """The file states every rank."""

    def run(self, feeds: Tensors) -> Tensors:
        """Resize the inputs, and invoke."""
        for name, entry in self._inputs.items():
            self._interpreter.resize_tensor_input(entry["index"], feeds[name].shape)
        self._interpreter.allocate_tensors()
        self._interpreter.reset_all_variables()  # a fused LSTM keeps its state between calls
        for name, entry in self._inputs.items():
            self._interpreter.set_tensor(entry["index"], feeds[name])
        self._interpreter.invoke()
        return {n: self._interpreter.get_tensor(e["index"]) for n, e in self._outputs.items()}

    def export(self, folder: str, opset: int | None) -> Names:
        """Convert the file to ONNX."""
        with collecting():
            tf2onnx.convert.from_tflite(
                str(self._path), opset=opset or DEFAULT_OPSET, output_path=f"{folder}/model.onnx"
            )
        return self._names

    def use_gpu(self) -> None:
        """The interpreter has no CUDA kernels."""
        raise UnsupportedError("a TFLite file runs natively on the CPU only")

    def device(self) -> str:
        """Always the CPU."""
        return "cpu"

    def save(self, folder: str) -> Names:
        """There is no way back to a SavedModel."""
        raise UnsupportedError("a TFLite file cannot become a SavedModel")

    def to_tflite(self, folder: str, calibration: list[Tensors]) -> Names:
        """The file itself."""
        if calibration:
            raise UnsupportedError("a TFLite file runs as it is, and cannot be quantised here")
        shutil.copyfile(self._path, f"{folder}/model.tflite")
        return self._names
