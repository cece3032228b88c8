"""Runs in a worker: the normalising ops in TensorFlow. 4-D tensors are NHWC."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from parity.errors import UnsupportedError
from parity.frameworks.lowering import Lowering
from parity.frameworks.tensorflow.common import biased, sizes


def _batch_norm(n: Any, x: Any) -> Any:
    if n.rank == 2:
        return tf.nn.batch_normalization(x, n.mean, n.variance, n.beta, n.gamma, n.epsilon)
    # The raw op, since tf.compat.v1.nn.fused_batch_norm raises small epsilons to 1.001e-5.
    statistics = {"scale": n.gamma, "offset": n.beta, "mean": n.mean, "variance": n.variance}
    return tf.raw_ops.FusedBatchNormV3(x=x, **statistics, epsilon=n.epsilon, is_training=False)[0]


def _standardised(n: Any, x: Any, axes: list[int], shape: tuple[int, ...] = (-1,)) -> Any:
    """What Keras's normalisation layers compute. Gamma and beta are given this ``shape``."""
    mean, variance = tf.nn.moments(x, axes, keepdims=True)
    beta, gamma = n.beta.reshape(shape), n.gamma.reshape(shape)
    return tf.nn.batch_normalization(x, mean, variance, beta, gamma, n.epsilon)


def _group_norm(n: Any, x: Any) -> Any:
    shape, split = sizes(x), (n.groups, n.channels // n.groups)
    grouped = tf.reshape(x, [*shape[:3], *split])
    return tf.reshape(_standardised(n, grouped, [1, 2, 4], split), shape)


def _lrn(n: Any, x: Any) -> Any:
    if n.size % 2 == 0:
        raise UnsupportedError("TensorFlow's local response normalisation needs an odd size")
    return tf.nn.local_response_normalization(x, n.size // 2, n.offset, n.alpha, n.beta)


NORMS: dict[str, Lowering] = {
    "batch_norm": _batch_norm,
    "bias_add": biased,
    "group_norm": _group_norm,
    "instance_norm": lambda n, x: _standardised(n, x, [1, 2]),
    "l2_normalize": lambda n, x: tf.math.l2_normalize(x, n.axis, n.epsilon),
    "layer_norm": lambda n, x: _standardised(n, x, [n.rank - 1]),
    "lrn": _lrn,
}
