"""Runs in a worker: each op in TensorFlow. 4-D tensors are NHWC."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from parity.errors import UnsupportedError
from parity.frameworks.lowering import Lowering


def _amounts(pads: list[int]) -> list[list[int]]:
    return [[0, 0], pads[:2], pads[2:], [0, 0]]


def _padding(n: Any) -> Any:
    if n.padding == "same":
        return "SAME"
    return _amounts(n.padding) if any(n.padding) else "VALID"


def _biased(n: Any, y: Any) -> Any:
    return y if n.bias is None else tf.nn.bias_add(y, n.bias)


def _conv2d(n: Any, x: Any) -> Any:
    kernel = n.weight.transpose(2, 3, 1, 0)
    return _biased(n, tf.nn.conv2d(x, kernel, n.stride, _padding(n), dilations=n.dilation))


def _depthwise_conv2d(n: Any, x: Any) -> Any:
    if n.stride[0] != n.stride[1] or (max(n.stride) > 1 and max(n.dilation) > 1):
        raise UnsupportedError(
            "TensorFlow's depthwise convolution needs equal strides, and no dilation with them"
        )
    kernel = n.weight.transpose(2, 3, 0, 1).reshape(*n.kernel, n.channels, n.multiplier)
    y = tf.nn.depthwise_conv2d(x, kernel, [1, *n.stride, 1], _padding(n), dilations=n.dilation)
    return _biased(n, y)


def _sizes(x: Any) -> list[Any]:
    return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]


def _conv2d_transpose(n: Any, x: Any) -> Any:
    batch, *size, _ = _sizes(x)
    extra = (0, 0) if n.padding == "same" else np.subtract(n.kernel, n.stride).tolist()
    high, wide = (size[axis] * n.stride[axis] + extra[axis] for axis in (0, 1))
    kernel = n.weight.transpose(2, 3, 1, 0)
    mode = "SAME" if n.padding == "same" else "VALID"
    y = tf.nn.conv2d_transpose(x, kernel, [batch, high, wide, n.filters], n.stride, mode)
    if mode == "VALID" and any(n.padding):  # as Keras users follow the layer with Cropping2D
        top, bottom, left, right = n.padding
        y = y[:, top : -bottom or None, left : -right or None]
    return _biased(n, y)


def _avg_pool(n: Any, x: Any) -> Any:
    padding = _padding(n)
    if padding != "VALID" and n.count_padding == (padding == "SAME"):
        raise UnsupportedError(
            "TensorFlow's average pool never counts SAME padding, and always counts a tf.pad"
        )
    if isinstance(padding, list):
        x, padding = tf.pad(x, padding), "VALID"
    return tf.nn.avg_pool2d(x, n.kernel, n.stride, padding)


def _batch_norm(n: Any, x: Any) -> Any:
    if n.rank == 2:
        return tf.nn.batch_normalization(x, n.mean, n.variance, n.beta, n.gamma, n.epsilon)
    # The raw op, since tf.compat.v1.nn.fused_batch_norm raises small epsilons to 1.001e-5.
    statistics = {"scale": n.gamma, "offset": n.beta, "mean": n.mean, "variance": n.variance}
    return tf.raw_ops.FusedBatchNormV3(x=x, **statistics, epsilon=n.epsilon, is_training=False)[0]


def _reshape(n: Any, x: Any) -> Any:
    return tf.reshape(x, [size or _sizes(x)[axis] for axis, size in enumerate(n.shape)])


def _upsample(n: Any, x: Any) -> Any:
    # Not tf.image.resize, whose export TensorRT's parser refuses.
    size = [size * n.factor for size in _sizes(x)[1:3]]
    return tf.compat.v1.image.resize_nearest_neighbor(x, size)


LOWERINGS: dict[str, Lowering] = {
    "add": lambda n, a, b: a + b,
    "argmax": lambda n, x: tf.argmax(x, n.axis, output_type=tf.int32),
    "avg_pool": _avg_pool,
    "batch_norm": _batch_norm,
    "bias_add": _biased,
    "concat": lambda n, *xs: tf.concat(xs, n.axis),
    "conv2d": _conv2d,
    "conv2d_transpose": _conv2d_transpose,
    "dense": lambda n, x: _biased(n, tf.matmul(x, n.weight.T)),
    "depthwise_conv2d": _depthwise_conv2d,
    "flatten": lambda n, x: tf.reshape(x, [_sizes(x)[0], -1]),
    "gather": lambda n, x: tf.gather(x, n.indices, axis=n.axis),
    "global_avg_pool": lambda n, x: tf.reduce_mean(x, [1, 2], keepdims=True),
    "identity": lambda n, x: tf.identity(x),
    "leaky_relu": lambda n, x: tf.nn.leaky_relu(x, n.alpha),
    "matmul": lambda n, a, b: tf.matmul(a, b),
    "max_pool": lambda n, x: tf.nn.max_pool2d(x, n.kernel, n.stride, _padding(n)),
    "mish": lambda n, x: x * tf.tanh(tf.nn.softplus(x)),
    "multiply": lambda n, a, b: a * b,
    "pad": lambda n, x: tf.pad(x, _amounts(n.pads), n.mode.upper(), n.value),
    "relu": lambda n, x: tf.nn.relu(x),
    "reshape": _reshape,
    "sigmoid": lambda n, x: tf.sigmoid(x),
    "softmax": lambda n, x: tf.nn.softmax(x, n.axis),
    "squeeze": lambda n, x: tf.squeeze(x, n.axes),
    "subtract": lambda n, a, b: a - b,
    "tanh": lambda n, x: tf.tanh(x),
    "top_k": lambda n, x: tf.math.top_k(x, n.k).indices,
    "transpose": lambda n, x: tf.transpose(x, n.order),
    "upsample": _upsample,
}
