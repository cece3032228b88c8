"""Runs in a worker: each op in PaddlePaddle. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.nn import functional

from parity.errors import UnsupportedError
from parity.frameworks.lowering import Lowering, symmetric


def _padding(n: Any) -> Any:
    if n.padding == "same":
        return "SAME"
    return n.padding[::2] if symmetric(n.padding) else n.padding


def _avg_pool(n: Any, x: Any) -> Any:
    padding = _padding(n)
    if n.count_padding and padding == "SAME":
        raise UnsupportedError("Paddle's average pool does not count uneven SAME padding")
    if n.count_padding and not symmetric(n.padding):
        x, padding = functional.pad(x, [0, 0, 0, 0, *n.padding]), 0
    return functional.avg_pool2d(x, n.kernel, n.stride, padding, exclusive=not n.count_padding)


def _convolution(n: Any, x: Any, groups: int) -> Any:
    if n.padding == "same" and max(n.dilation) > 1:
        raise UnsupportedError("Paddle's convolution drops the dilation under SAME padding")
    return functional.conv2d(x, n.weight, n.bias, n.stride, _padding(n), n.dilation, groups)


def _conv2d_transpose(n: Any, x: Any) -> Any:
    pads = n.padding
    if pads == "same":  # Paddle's SAME depends on the input's size, and means something else
        high, wide = (kernel - stride for kernel, stride in zip(n.kernel, n.stride, strict=True))
        pads = [high // 2, high - high // 2, wide // 2, wide - wide // 2]
    padding = pads[::2] if symmetric(pads) else pads
    return functional.conv2d_transpose(x, n.weight, n.bias, n.stride, padding)


def _batch_norm(n: Any, x: Any) -> Any:
    return functional.batch_norm(x, n.mean, n.variance, n.gamma, n.beta, epsilon=n.epsilon)


def _pad(n: Any, x: Any) -> Any:
    if n.mode == "constant":
        # Given four amounts, paddle2onnx 2.1 fills with a value that changes from run to run.
        return functional.pad(x, [0, 0, 0, 0, *n.pads], value=n.value)
    return functional.pad(x, [*n.pads[2:], *n.pads[:2]], n.mode)


def _dense(n: Any, x: Any) -> Any:
    y = paddle.matmul(x, n.weight, transpose_y=True)
    return y if n.bias is None else y + n.bias


LOWERINGS: dict[str, Lowering] = {
    "add": lambda n, a, b: a + b,
    "argmax": lambda n, x: paddle.argmax(x, n.axis, dtype="int32"),
    "avg_pool": _avg_pool,
    "batch_norm": _batch_norm,
    "bias_add": lambda n, x: x + n.bias.reshape([1, n.channels, 1, 1][: n.rank]),
    "concat": lambda n, *xs: paddle.concat(list(xs), n.axis),
    "conv2d": lambda n, x: _convolution(n, x, n.groups),
    "conv2d_transpose": _conv2d_transpose,
    "dense": _dense,
    "depthwise_conv2d": lambda n, x: _convolution(n, x, n.channels),
    "flatten": lambda n, x: paddle.flatten(x, 1),
    "gather": lambda n, x: paddle.gather(x, paddle.to_tensor(n.indices), n.axis % n.rank),
    "global_avg_pool": lambda n, x: functional.adaptive_avg_pool2d(x, 1),
    "identity": lambda n, x: paddle.assign(x),
    "leaky_relu": lambda n, x: functional.leaky_relu(x, n.alpha),
    "matmul": lambda n, a, b: paddle.matmul(a, b),
    "max_pool": lambda n, x: functional.max_pool2d(x, n.kernel, n.stride, _padding(n)),
    "mish": lambda n, x: functional.mish(x),
    "multiply": lambda n, a, b: a * b,
    "pad": _pad,
    "relu": lambda n, x: functional.relu(x),
    "reshape": lambda n, x: paddle.reshape(x, n.shape),
    "sigmoid": lambda n, x: functional.sigmoid(x),
    "softmax": lambda n, x: functional.softmax(x, n.axis),
    "squeeze": lambda n, x: paddle.squeeze(x, n.axes),
    "subtract": lambda n, a, b: a - b,
    "tanh": lambda n, x: paddle.tanh(x),
    "top_k": lambda n, x: paddle.topk(x, n.k)[1].astype("int32"),
    "transpose": lambda n, x: paddle.transpose(x, n.order),
    "upsample": lambda n, x: functional.interpolate(x, scale_factor=n.factor),
}
