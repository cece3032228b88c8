"""Runs in a worker: each op in TensorFlow. 4-D tensors are NHWC."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from parity.errors import UnsupportedError
from parity.frameworks.lowering import OPERATORS, Lowering, changed, namesakes, subscript


def _biased(n: Any, y: Any) -> Any:
    """Add the node's bias, if it has one."""
    return y if n.bias is None else tf.nn.bias_add(y, n.bias)


def _sizes(x: Any) -> list[Any]:
    """Each axis's size: a number where it is known, and a tensor where it is open."""
    return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]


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
    return tf.reshape(x, [size or _sizes(x)[axis] for axis, size in enumerate(n.shape)])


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
    shape, split = _sizes(x), (n.groups, n.channels // n.groups)
    grouped = tf.reshape(x, [*shape[:3], *split])
    return tf.reshape(_standardised(n, grouped, [1, 2, 4], split), shape)


def _lrn(n: Any, x: Any) -> Any:
    if n.size % 2 == 0:
        raise UnsupportedError("TensorFlow's local response normalisation needs an odd size")
    return tf.nn.local_response_normalization(x, n.size // 2, n.offset, n.alpha, n.beta)


def _dense(n: Any, x: Any) -> Any:
    return _biased(n, tf.matmul(x, n.weight.T))


def _matmul(n: Any, a: Any, b: Any) -> Any:
    turns = changed(transpose_a=(n.transpose_a, False), transpose_b=(n.transpose_b, False))
    return tf.matmul(a, b, **turns)


def _amounts(pads: list[int]) -> list[list[int]]:
    return [[0, 0], pads[:2], pads[2:], [0, 0]]


def _padding(n: Any) -> Any:
    if n.padding == "same":
        return "SAME"
    return _amounts(n.padding) if any(n.padding) else "VALID"


def _conv2d(n: Any, x: Any) -> Any:
    kernel = n.weight.transpose(2, 3, 1, 0)
    if isinstance(padding := _padding(n), list):  # as Keras pads, since TF-TRT takes no other way
        x, padding = tf.pad(x, padding), "VALID"
    return _biased(n, tf.nn.conv2d(x, kernel, n.stride, padding, dilations=n.dilation))


def _depthwise_conv2d(n: Any, x: Any) -> Any:
    if n.stride[0] != n.stride[1] or (max(n.stride) > 1 and max(n.dilation) > 1):
        raise UnsupportedError(
            "TensorFlow's depthwise convolution needs equal strides, and no dilation with them"
        )
    kernel = n.weight.transpose(2, 3, 0, 1).reshape(*n.kernel, n.channels, n.multiplier)
    y = tf.nn.depthwise_conv2d(x, kernel, [1, *n.stride, 1], _padding(n), dilations=n.dilation)
    return _biased(n, y)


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
    batch, *size, _ = _sizes(x)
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
    return _biased(n, y)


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
    size = n.size or list(map(_scaled, _sizes(x)[1:3], n.scale))
    method, legacy = _RESIZES[n.mode]
    if n.coordinates == "half_pixel":
        return tf.image.resize(x, size, method)
    return legacy(x, size, align_corners=n.coordinates == "align_corners")


def _upsample(n: Any, x: Any) -> Any:
    # Not tf.image.resize, whose export TensorRT's parser refuses.
    size = [size * n.factor for size in _sizes(x)[1:3]]
    return tf.compat.v1.image.resize_nearest_neighbor(x, size)


LOWERINGS: dict[str, Lowering] = {
    **OPERATORS,
    **namesakes(tf, "abs cos equal exp floor identity maximum minimum round"),
    **namesakes(tf, "sigmoid sign sin sqrt square tanh where"),
    **namesakes(tf.math, "ceil erf log reciprocal"),
    **namesakes(tf.nn, "relu relu6 selu silu softplus softsign"),
    "argmax": _position(tf.argmax),
    "argmin": _position(tf.argmin),
    "avg_pool": _avg_pool,
    "batch_norm": _batch_norm,
    "bias_add": _biased,
    "cast": lambda n, x: tf.cast(x, n.dtype),
    "clip": _clip,
    "concat": _concat,
    "conv2d": _conv2d,
    "conv2d_transpose": _conv2d_transpose,
    "cumsum": _along(tf.cumsum, 0),
    "dense": _dense,
    "depth_to_space": lambda n, x: tf.nn.depth_to_space(x, n.block_size),
    "depthwise_conv2d": _depthwise_conv2d,
    "elu": _elu,
    "expand_dims": lambda n, x: tf.expand_dims(x, n.axis),
    "flatten": lambda n, x: tf.reshape(x, [_sizes(x)[0], -1]),
    "gather": lambda n, x: tf.gather(x, n.indices, **changed(axis=(n.axis, 0))),
    "gelu": lambda n, x: tf.nn.gelu(x, **changed(approximate=(n.approximate, False))),
    "global_avg_pool": lambda n, x: tf.reduce_mean(x, [1, 2], keepdims=True),
    "global_max_pool": lambda n, x: tf.reduce_max(x, [1, 2], keepdims=True),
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
    "max_pool": lambda n, x: tf.nn.max_pool2d(x, n.kernel, n.stride, _pool_padding(n)),
    "mish": lambda n, x: x * tf.tanh(tf.nn.softplus(x)),
    "pad": _pad,
    "power": lambda n, a, b: tf.pow(a, b),
    "prelu": _prelu,
    "reduce_max": _over(tf.reduce_max),
    "reduce_mean": _over(tf.reduce_mean),
    "reduce_min": _over(tf.reduce_min),
    "reduce_prod": _over(tf.reduce_prod),
    "reduce_sum": _over(tf.reduce_sum),
    "reshape": _reshape,
    "resize": _resize,
    "reverse": lambda n, x: tf.reverse(x, [n.axis]),
    "slice": lambda n, x: x[subscript(n)],
    "softmax": _along(tf.nn.softmax, -1),
    "space_to_depth": lambda n, x: tf.nn.space_to_depth(x, n.block_size),
    "split": lambda n, x: tf.split(x, n.parts, **changed(axis=(n.axis, 0)))[n.index],
    "squeeze": lambda n, x: tf.squeeze(x, **changed(axis=(n.axes, None))),
    "tile": lambda n, x: tf.tile(x, n.repeats),
    "top_k": lambda n, x: tf.math.top_k(x, **changed(k=(n.k, 1))).indices,
    "transpose": _transpose,
    "upsample": _upsample,
}
