"""Runs in a worker: the ops over height and width in TensorFlow. 4-D tensors are NHWC."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from parity.errors import UnsupportedError
from parity.frameworks.lowering import Lowering
from parity.frameworks.tensorflow.common import biased, sizes


def _amounts(pads: list[int]) -> list[list[int]]:
    return [[0, 0], pads[:2], pads[2:], [0, 0]]


def _padding(n: Any) -> Any:
    if n.padding == "same":
        return "SAME"
    return _amounts(n.padding) if any(n.padding) else "VALID"


def _conv2d(n: Any, x: Any) -> Any:
    kernel = n.weight.transpose(2, 3, 1, 0)
    return biased(n, tf.nn.conv2d(x, kernel, n.stride, _padding(n), dilations=n.dilation))


def _depthwise_conv2d(n: Any, x: Any) -> Any:
    if n.stride[0] != n.stride[1] or (max(n.stride) > 1 and max(n.dilation) > 1):
        raise UnsupportedError(
            "TensorFlow's depthwise convolution needs equal strides, and no dilation with them"
        )
    kernel = n.weight.transpose(2, 3, 0, 1).reshape(*n.kernel, n.channels, n.multiplier)
    y = tf.nn.depthwise_conv2d(x, kernel, [1, *n.stride, 1], _padding(n), dilations=n.dilation)
    return biased(n, y)


def _conv2d_transpose(n: Any, x: Any) -> Any:
    batch, *size, _ = sizes(x)
    extra = (0, 0) if n.padding == "same" else np.subtract(n.kernel, n.stride).tolist()
    high, wide = (size[axis] * n.stride[axis] + extra[axis] for axis in (0, 1))
    kernel = n.weight.transpose(2, 3, 1, 0)
    mode = "SAME" if n.padding == "same" else "VALID"
    y = tf.nn.conv2d_transpose(x, kernel, [batch, high, wide, n.filters], n.stride, mode)
    if mode == "VALID" and any(n.padding):  # as Keras users follow the layer with Cropping2D
        top, bottom, left, right = n.padding
        y = y[:, top : -bottom or None, left : -right or None]
    return biased(n, y)


def _avg_pool(n: Any, x: Any) -> Any:
    padding = _padding(n)
    if padding != "VALID" and n.count_padding == (padding == "SAME"):
        raise UnsupportedError(
            "TensorFlow's average pool never counts SAME padding, and always counts a tf.pad"
        )
    if isinstance(padding, list):
        x, padding = tf.pad(x, padding), "VALID"
    return tf.nn.avg_pool2d(x, n.kernel, n.stride, padding)


def _upsample(n: Any, x: Any) -> Any:
    # Not tf.image.resize, whose export TensorRT's parser refuses.
    size = [size * n.factor for size in sizes(x)[1:3]]
    return tf.compat.v1.image.resize_nearest_neighbor(x, size)


SPATIAL: dict[str, Lowering] = {
    "avg_pool": _avg_pool,
    "conv2d": _conv2d,
    "conv2d_transpose": _conv2d_transpose,
    "depthwise_conv2d": _depthwise_conv2d,
    "global_avg_pool": lambda n, x: tf.reduce_mean(x, [1, 2], keepdims=True),
    "max_pool": lambda n, x: tf.nn.max_pool2d(x, n.kernel, n.stride, _padding(n)),
    "pad": lambda n, x: tf.pad(x, _amounts(n.pads), n.mode.upper(), n.value),
    "upsample": _upsample,
}
