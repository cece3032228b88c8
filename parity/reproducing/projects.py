"""Who maintains what."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Project:
    """A framework, and its exporter's project."""

    name: str
    package: str
    exporter: str


PROJECTS: Mapping[str, Project] = {
    "tensorflow": Project("TensorFlow", "tensorflow", "tensorflow-onnx"),
    "mxnet": Project("MXNet", "mxnet", "MXNet"),
    "paddle": Project("PaddlePaddle", "paddlepaddle", "Paddle2ONNX"),
}

RUNTIMES = {"onnxruntime": "ONNX Runtime", "tensorrt": "TensorRT", "tensorrt-rtx": "TensorRT-RTX"}
"""By package."""
