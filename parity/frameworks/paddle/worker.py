"""Runs in a worker: PaddlePaddle, exported by paddle2onnx."""

from __future__ import annotations

import os

os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # reaches cuDNN, cuBLAS and TensorRT alike
os.environ["FLAGS_allocator_strategy"] = "auto_growth"  # noqa: SIM112

import paddle

from parity.frameworks.paddle.lowerings import LOWERINGS
from parity.frameworks.paddle.model import Model
from parity.frameworks.paddle.saved import load

__all__ = ["LOWERINGS", "Model", "load", "versions"]

paddle.set_device("cpu")


def versions() -> dict[str, str]:
    """The version that was imported."""
    return {"paddlepaddle": paddle.__version__}
