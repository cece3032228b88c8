"""Runs in a worker: LiteRT's interpreter."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from parity.arrays import Array, Tensors


def versions() -> dict[str, str]:
    """The package states its version in its metadata alone."""
    return {}


class Session:
    """A loaded file. In full-integer form, floats are quantised and restored by its scales."""

    def __init__(self, path: str, names: dict[str, dict[str, str]]) -> None:
        threads = int(os.environ.get("OMP_NUM_THREADS", "1"))
        self._interpreter = interpreter = Interpreter(path, num_threads=threads)
        inputs = {entry["name"]: entry for entry in interpreter.get_input_details()}
        outputs = {entry["name"]: entry for entry in interpreter.get_output_details()}
        self._converted = not {*names["inputs"].values()} <= {*inputs}
        if self._converted:  # tensors are then found through the signature
            runner = interpreter.get_signature_runner()
            inputs, outputs = runner.get_input_details(), runner.get_output_details()
        self._inputs = {ours: inputs[theirs] for ours, theirs in names["inputs"].items()}
        self._outputs = {ours: outputs[theirs] for ours, theirs in names["outputs"].items()}

    def run(self, feeds: Tensors) -> Tensors:
        """Resize the inputs, and invoke."""
        interpreter = self._interpreter
        for name, entry in self._inputs.items():
            interpreter.resize_tensor_input(entry["index"], feeds[name].shape)
        interpreter.allocate_tensors()
        for name, entry in self._inputs.items():
            interpreter.set_tensor(entry["index"], _coded(feeds[name], entry))
        interpreter.invoke()
        results = {}
        for name, entry in self._outputs.items():
            value, (scale, zero) = interpreter.get_tensor(entry["index"]), entry["quantization"]
            restore = scale and self._converted
            results[name] = (
                (value.astype(np.float32) - zero) * np.float32(scale) if restore else value
            )
        return results

    def precisions(self) -> list[str]:
        """Which of fp32 and int8 the tensors are held in."""
        dtypes = {entry["dtype"] for entry in self._interpreter.get_tensor_details()}
        return [
            name for name, dtype in (("fp32", np.float32), ("int8", np.int8)) if dtype in dtypes
        ]


def _coded(value: Array, entry: dict[str, Any]) -> Array:
    scale, zero = entry["quantization"]
    if value.dtype.kind != "f" or not scale:
        return value
    limits = np.iinfo(entry["dtype"])
    return np.asarray(
        np.clip(np.rint(value / scale) + zero, limits.min, limits.max), entry["dtype"]
    )
