"""Runs in a worker: each op in TensorFlow. 4-D tensors are NHWC.

The ops over height and width come from ``spatial``.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from parity.errors import UnsupportedError
from parity.frameworks.lowering import OPERATORS, Lowering, changed, namesakes, subscript
from parity.frameworks.tensorflow.spatial import SPATIAL, biased, sizes


def _clip(n: Any, x: Any) -> Any:
    if n.max is None:
        return tf.maximum(x, n.min)
    return tf.minimum(x, n.max) if n.min is None else tf.clip_by_value(x, n.min, n.max)


def _elu(n: Any, x: Any) -> Any:
    y = tf.nn.elu(x)
    return y if n.alpha == 1 else tf.where(x > 0, y, n.alpha * y)  # as in Keras


def _hard_sigmoid(n: Any, x: Any) -> Any:
    return tf.nn.relu6(x + 3.0) / 6.0  # as in Keras


def _prelu(n: Any, x: Any) -> Any:
    return tf.nn.relu(x) + -n.weight * tf.nn.relu(-x)  # as in Keras


def _concat(n: Any, *xs: object) -> Any:
    return tf.concat(xs, n.axis)


def _reshape(n: Any, x: Any) -> Any:
    return tf.reshape(x, [size or sizes(x)[axis] for axis, size in enumerate(n.shape)])


def _transpose(n: Any, x: Any) -> Any:
    return tf.transpose(x, **changed(perm=(n.order, sorted(n.order, reverse=True))))


def _over(function: Any) -> Lowering:
    return lambda n, x: function(x, **changed(axis=(n.axes, None), keepdims=(n.keepdims, False)))


def _along(function: Any, default: int) -> Lowering:
    return lambda n, x: function(x, **changed(axis=(n.axis, default)))


def _position(function: Any) -> Lowering:
    def lowering(n: Any, x: Any) -> Any:
        y = function(x, **changed(axis=(n.axis, 0)), output_type=tf.int32)
        return tf.expand_dims(y, n.axis) if n.keepdims else y

    return lowering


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


def _dense(n: Any, x: Any) -> Any:
    return biased(n, tf.matmul(x, n.weight.T))


def _matmul(n: Any, a: Any, b: Any) -> Any:
    turns = changed(transpose_a=(n.transpose_a, False), transpose_b=(n.transpose_b, False))
    return tf.matmul(a, b, **turns)


LOWERINGS: dict[str, Lowering] = {
    **SPATIAL,
    **OPERATORS,
    **namesakes(tf, "abs cos equal exp floor identity maximum minimum round"),
    **namesakes(tf, "sigmoid sign sin sqrt square tanh where"),
    **namesakes(tf.math, "ceil erf log reciprocal"),
    **namesakes(tf.nn, "relu relu6 selu silu softplus softsign"),
    "argmax": _position(tf.argmax),
    "argmin": _position(tf.argmin),
    "batch_norm": _batch_norm,
    "bias_add": biased,
    "cast": lambda n, x: tf.cast(x, n.dtype),
    "clip": _clip,
    "concat": _concat,
    "cumsum": _along(tf.cumsum, 0),
    "dense": _dense,
    "depth_to_space": lambda n, x: tf.nn.depth_to_space(x, n.block_size),
    "elu": _elu,
    "expand_dims": lambda n, x: tf.expand_dims(x, n.axis),
    "flatten": lambda n, x: tf.reshape(x, [sizes(x)[0], -1]),
    "gather": lambda n, x: tf.gather(x, n.indices, **changed(axis=(n.axis, 0))),
    "gelu": lambda n, x: tf.nn.gelu(x, **changed(approximate=(n.approximate, False))),
    "group_norm": _group_norm,
    "hard_sigmoid": _hard_sigmoid,
    "hard_swish": lambda n, x: x * _hard_sigmoid(n, x),
    "instance_norm": lambda n, x: _standardised(n, x, [1, 2]),
    "l2_normalize": lambda n, x: tf.math.l2_normalize(x, n.axis, n.epsilon),
    "layer_norm": lambda n, x: _standardised(n, x, [n.rank - 1]),
    "leaky_relu": lambda n, x: tf.nn.leaky_relu(x, **changed(alpha=(n.alpha, 0.2))),
    "log_softmax": _along(tf.nn.log_softmax, -1),
    "logsumexp": _over(tf.reduce_logsumexp),
    "lrn": _lrn,
    "matmul": _matmul,
    "mish": lambda n, x: x * tf.tanh(tf.nn.softplus(x)),
    "power": lambda n, a, b: tf.pow(a, b),
    "prelu": _prelu,
    "reduce_max": _over(tf.reduce_max),
    "reduce_mean": _over(tf.reduce_mean),
    "reduce_min": _over(tf.reduce_min),
    "reduce_prod": _over(tf.reduce_prod),
    "reduce_sum": _over(tf.reduce_sum),
    "reshape": _reshape,
    "reverse": lambda n, x: tf.reverse(x, [n.axis]),
    "slice": lambda n, x: x[subscript(n)],
    "softmax": _along(tf.nn.softmax, -1),
    "space_to_depth": lambda n, x: tf.nn.space_to_depth(x, n.block_size),
    "split": lambda n, x: tf.split(x, n.parts, **changed(axis=(n.axis, 0)))[n.index],
    "squeeze": lambda n, x: tf.squeeze(x, **changed(axis=(n.axes, None))),
    "tile": lambda n, x: tf.tile(x, n.repeats),
    "top_k": lambda n, x: tf.math.top_k(x, **changed(k=(n.k, 1))).indices,
    "transpose": _transpose,
}
