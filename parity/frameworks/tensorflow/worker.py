"""Runs in a worker: TensorFlow, exported by tf2onnx."""

from __future__ import annotations

import gc
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # other workers share the GPU
# oneDNN is on for some CPUs only, and then fails on a batch norm that is followed by mish.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ.get("OMP_NUM_THREADS", "0")

import tensorflow as tf

from parity.frameworks.tensorflow.lowerings import LOWERINGS
from parity.frameworks.tensorflow.model import Model
from parity.frameworks.tensorflow.saved import load

__all__ = ["LOWERINGS", "Model", "load", "versions"]

tf.config.experimental.enable_tensor_float_32_execution(False)

gc.freeze()  # what the imports made is no garbage, and would make every collection slow


def versions() -> dict[str, str]:
    """The version that was imported."""
    return {"tensorflow": tf.__version__}
