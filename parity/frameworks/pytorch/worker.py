"""Runs in a worker: PyTorch, exported by ``torch.onnx.export``."""

from __future__ import annotations

import torch

from parity.frameworks.pytorch.lowerings import LOWERINGS
from parity.frameworks.pytorch.model import Model
from parity.frameworks.pytorch.saved import load

__all__ = ["LOWERINGS", "Model", "load", "versions"]


def versions() -> dict[str, str]:
    """The version that was imported."""
    return {"torch": str(torch.__version__)}
