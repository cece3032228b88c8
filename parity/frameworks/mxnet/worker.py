"""Runs in a worker: MXNet's symbols, exported by mx.onnx."""

from __future__ import annotations

import os

os.environ.setdefault("MXNET_ENGINE_TYPE", "NaiveEngine")  # errors surface in the failing call
os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
os.environ.setdefault("MXNET_CUDNN_AUTOTUNE_DEFAULT", "0")  # it times kernels for each shape

import mxnet as mx

from parity.frameworks.mxnet.lowerings import LOWERINGS
from parity.frameworks.mxnet.model import Model, load

__all__ = ["LOWERINGS", "Model", "load", "versions"]


def versions() -> dict[str, str]:
    """The version that was imported."""
    return {"mxnet": mx.__version__}
