"""Runs in a worker: each op in TensorFlow. 4-D tensors are NHWC."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from parity.frameworks.lowering import Lowering
from parity.frameworks.tensorflow.common import biased, sizes
from parity.frameworks.tensorflow.norms import NORMS
from parity.frameworks.tensorflow.spatial import SPATIAL


def _reshape(n: Any, x: Any) -> Any:
    return tf.reshape(x, [size or sizes(x)[axis] for axis, size in enumerate(n.shape)])


LOWERINGS: dict[str, Lowering] = {
    **NORMS,
    **SPATIAL,
    "add": lambda n, a, b: a + b,
    "argmax": lambda n, x: tf.argmax(x, n.axis, output_type=tf.int32),
    "concat": lambda n, *xs: tf.concat(xs, n.axis),
    "dense": lambda n, x: biased(n, tf.matmul(x, n.weight.T)),
    "flatten": lambda n, x: tf.reshape(x, [sizes(x)[0], -1]),
    "gather": lambda n, x: tf.gather(x, n.indices, axis=n.axis),
    "identity": lambda n, x: tf.identity(x),
    "leaky_relu": lambda n, x: tf.nn.leaky_relu(x, n.alpha),
    "matmul": lambda n, a, b: tf.matmul(a, b),
    "mish": lambda n, x: x * tf.tanh(tf.nn.softplus(x)),
    "multiply": lambda n, a, b: a * b,
    "relu": lambda n, x: tf.nn.relu(x),
    "reshape": _reshape,
    "sigmoid": lambda n, x: tf.sigmoid(x),
    "softmax": lambda n, x: tf.nn.softmax(x, n.axis),
    "squeeze": lambda n, x: tf.squeeze(x, n.axes),
    "subtract": lambda n, a, b: a - b,
    "tanh": lambda n, x: tf.tanh(x),
    "top_k": lambda n, x: tf.math.top_k(x, n.k).indices,
    "transpose": lambda n, x: tf.transpose(x, n.order),
}
