"""Runs in a worker: each op in TensorFlow. 4-D tensors are NHWC."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from parity.frameworks.arguments import changed
from parity.frameworks.lowering import Lowering
from parity.frameworks.tensorflow.common import biased
from parity.frameworks.tensorflow.movement import MOVEMENT
from parity.frameworks.tensorflow.norms import NORMS
from parity.frameworks.tensorflow.pointwise import POINTWISE
from parity.frameworks.tensorflow.reductions import REDUCTIONS
from parity.frameworks.tensorflow.spatial import SPATIAL


def _dense(n: Any, x: Any) -> Any:
    return biased(n, tf.matmul(x, n.weight.T))


def _matmul(n: Any, a: Any, b: Any) -> Any:
    turns = changed(transpose_a=(n.transpose_a, False), transpose_b=(n.transpose_b, False))
    return tf.matmul(a, b, **turns)


LOWERINGS: dict[str, Lowering] = {
    **MOVEMENT,
    **NORMS,
    **POINTWISE,
    **REDUCTIONS,
    **SPATIAL,
    "dense": _dense,
    "matmul": _matmul,
}
