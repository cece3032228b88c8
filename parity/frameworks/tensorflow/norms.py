"""Runs in a worker: the normalising ops in TensorFlow. 4-D tensors are NHWC."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from parity.frameworks.lowering import Lowering
from parity.frameworks.tensorflow.common import biased


def _batch_norm(n: Any, x: Any) -> Any:
    if n.rank == 2:
        return tf.nn.batch_normalization(x, n.mean, n.variance, n.beta, n.gamma, n.epsilon)
    # The raw op, since tf.compat.v1.nn.fused_batch_norm raises small epsilons to 1.001e-5.
    statistics = {"scale": n.gamma, "offset": n.beta, "mean": n.mean, "variance": n.variance}
    return tf.raw_ops.FusedBatchNormV3(x=x, **statistics, epsilon=n.epsilon, is_training=False)[0]


NORMS: dict[str, Lowering] = {
    "batch_norm": _batch_norm,
    "bias_add": biased,
}
