"""Runs in a worker: the ops over height and width in TensorFlow. 4-D tensors are NHWC."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from parity.errors import UnsupportedError
from parity.frameworks.lowering import Lowering


def biased(n: Any, y: Any) -> Any:
    """Add the node's bias, if it has one."""
    return y if n.bias is None else tf.nn.bias_add(y, n.bias)


def sizes(x: Any) -> list[Any]:
    """Each axis's size: a number where it is known, and a tensor where it is open."""
    return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]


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


def _uncropped(n: Any, size: Any, axis: int) -> Any:
    """The height or width of a transposed convolution, before any explicit padding is cropped."""
    if n.output_size:
        cropped = 0 if n.padding == "same" else sum(n.padding[2 * axis : 2 * axis + 2])
        return n.output_size[axis] + cropped
    if n.padding == "same":
        return size * n.stride[axis]
    extent = (n.kernel[axis] - 1) * n.dilation[axis] + 1
    return size * n.stride[axis] + (extent - n.stride[axis] + n.output_padding[axis])


def _conv2d_transpose(n: Any, x: Any) -> Any:
    if n.groups > 1:
        raise UnsupportedError("TensorFlow's transposed convolution has no groups")
    batch, *size, _ = sizes(x)
    shape = [batch, *(_uncropped(n, size[axis], axis) for axis in (0, 1)), n.filters]
    kernel = n.weight.transpose(2, 3, 1, 0)
    mode = "SAME" if n.padding == "same" else "VALID"
    if max(n.dilation) == 1:
        y = tf.nn.conv2d_transpose(x, kernel, shape, n.stride, mode)
    elif max(n.stride) == 1 and n.dilation[0] == n.dilation[1]:
        y = tf.nn.atrous_conv2d_transpose(x, kernel, shape, n.dilation[0], mode)
    else:
        raise UnsupportedError(
            "TensorFlow's transposed convolution needs equal dilations, and no stride with them"
        )
    if mode == "VALID" and any(n.padding):  # as Keras users follow the layer with Cropping2D
        top, bottom, left, right = n.padding
        y = y[:, top : -bottom or None, left : -right or None]
    return biased(n, y)


def _pool_padding(n: Any) -> Any:
    if n.ceil_mode:
        raise UnsupportedError("TensorFlow's pooling has no ceil mode")
    return _padding(n)


def _avg_pool(n: Any, x: Any) -> Any:
    padding = _pool_padding(n)
    if padding != "VALID" and bool(n.count_padding) == (padding == "SAME"):
        raise UnsupportedError(
            "TensorFlow's average pool never counts SAME padding, and always counts a tf.pad"
        )
    if isinstance(padding, list):
        x, padding = tf.pad(x, padding), "VALID"
    return tf.nn.avg_pool2d(x, n.kernel, n.stride, padding)


def _pad(n: Any, x: Any) -> Any:
    if n.mode == "edge":
        raise UnsupportedError("TensorFlow has no edge padding")
    return tf.pad(x, _amounts(n.pads), n.mode.upper(), n.value)


def _scaled(size: Any, scale: float) -> Any:
    if scale == int(scale):
        return size * int(scale)
    if isinstance(size, int):
        return int(np.float32(size) * np.float32(scale))
    return tf.cast(tf.cast(size, tf.float32) * scale, tf.int32)


_RESIZES = {
    "nearest": ("nearest", tf.compat.v1.image.resize_nearest_neighbor),
    "linear": ("bilinear", tf.compat.v1.image.resize_bilinear),
    "cubic": ("bicubic", tf.compat.v1.image.resize_bicubic),
    "area": ("area", tf.compat.v1.image.resize_area),
}


def _resize(n: Any, x: Any) -> Any:
    size = n.size or list(map(_scaled, sizes(x)[1:3], n.scale))
    method, legacy = _RESIZES[n.mode]
    if n.coordinates == "half_pixel":
        return tf.image.resize(x, size, method)
    return legacy(x, size, align_corners=n.coordinates == "align_corners")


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
    "global_max_pool": lambda n, x: tf.reduce_max(x, [1, 2], keepdims=True),
    "max_pool": lambda n, x: tf.nn.max_pool2d(x, n.kernel, n.stride, _pool_padding(n)),
    "pad": _pad,
    "resize": _resize,
    "upsample": _upsample,
}
