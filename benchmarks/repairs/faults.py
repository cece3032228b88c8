"""Small graphs on which TensorRT-RTX 1.6 gives wrong numbers.

Each is the graph of a reproducer in ``docs/faults``, with its inputs and three shuffles of them.
"""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Any

import numpy as np

from parity.precisions import Precision

FAULTS: dict[str, Precision] = {
    "rtx-logsumexp-overflows": "fp32",
    "rtx-log-softmax-underflows": "fp32",
    "tensorrt-average-pool-counts-overhang": "fp32",
    "rtx-selu-default-constants": "fp32",
    "rtx-resize-scale-loses-digits": "fp32",
    "rtx-squeeze-with-empty-axes": "fp32",
    "rtx-softmax-of-softmax": "fp32",
    "rtx-padded-convolution-into-pool": "tf32",
    "rtx-twin-output-unwritten": "tf32",
    "rtx-fp16-elu-bias": "fp16",
    "rtx-fp16-l2-norm-overflows": "fp16",
}
"""Those with a product are at tf32, since TensorRT-RTX has no fp32 for it."""

_SCRIPTS = Path(__file__).parents[2] / "docs" / "faults"


def write(fault: str, folder: Path) -> None:
    """Write ``model.onnx`` and ``inputs``, by running the reproducer as far as its inputs."""
    names: dict[str, Any] = {}
    for statement in ast.parse((_SCRIPTS / f"{fault}.py").read_text()).body:
        if "INPUTS" not in names and "import tensorrt" not in ast.unparse(statement):
            exec(ast.unparse(statement), names)
    (folder / "inputs").mkdir(parents=True)
    (folder / "model.onnx").write_bytes(names["MODEL"])
    inputs, random = names["INPUTS"], np.random.default_rng(0)
    for index in range(4):
        np.savez(folder / "inputs" / f"{index}.npz", **inputs)
        inputs = {
            n: random.permutation(x.ravel()).reshape(x.shape) * 0.9 for n, x in inputs.items()
        }
