"""Runs in a worker: the ops over height and width in PaddlePaddle. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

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


def _pad(n: Any, x: Any) -> Any:
    if n.mode == "constant":
        # Given four amounts, paddle2onnx 2.1 fills with a value that changes from run to run.
        return functional.pad(x, [0, 0, 0, 0, *n.pads], value=n.value)
    return functional.pad(x, [*n.pads[2:], *n.pads[:2]], n.mode)


SPATIAL: dict[str, Lowering] = {
    "avg_pool": _avg_pool,
    "conv2d": lambda n, x: _convolution(n, x, n.groups),
    "conv2d_transpose": _conv2d_transpose,
    "depthwise_conv2d": lambda n, x: _convolution(n, x, n.channels),
    "global_avg_pool": lambda n, x: functional.adaptive_avg_pool2d(x, 1),
    "max_pool": lambda n, x: functional.max_pool2d(x, n.kernel, n.stride, _padding(n)),
    "pad": _pad,
    "upsample": lambda n, x: functional.interpolate(x, scale_factor=n.factor),
}
