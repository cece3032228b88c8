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
    counting = {"exclusive": False} if n.count_padding else {}
    return functional.avg_pool2d(x, n.kernel, n.stride, _padding(n), n.ceil_mode, **counting)


def _max_pool(n: Any, x: Any) -> Any:
    return functional.max_pool2d(x, n.kernel, n.stride, _padding(n), ceil_mode=n.ceil_mode)


def _convolution(n: Any, x: Any, groups: int) -> Any:
    arguments = (n.weight, n.bias, n.stride, _padding(n), n.dilation, groups)
    if n.data_format == "NCHW":
        return functional.conv2d(x, *arguments)
    y = functional.conv2d(x.transpose([0, 2, 3, 1]), *arguments, data_format="NHWC")
    return y.transpose([0, 3, 1, 2])


def _conv2d_transpose(n: Any, x: Any) -> Any:
    if n.output_size and n.padding == "same":
        raise UnsupportedError("Paddle's SAME padding does not follow an output_size")
    size = {"output_padding": n.output_padding} if any(n.output_padding) else {}
    return functional.conv2d_transpose(
        x,
        n.weight,
        n.bias,
        n.stride,
        _padding(n),
        dilation=n.dilation,
        groups=n.groups,
        output_size=n.output_size,
        **size,
    )


def _pad(n: Any, x: Any) -> Any:
    if n.mode == "symmetric":
        raise UnsupportedError("Paddle has no symmetric padding")
    if n.mode == "constant" and n.value == 0:
        # Given four amounts, paddle2onnx 2.1 fills with stray memory, which is often near 0.
        return functional.pad(x, [0, 0, 0, 0, *n.pads])
    amounts = [*n.pads[2:], *n.pads[:2]]
    if n.mode == "constant":
        return functional.pad(x, amounts, value=n.value)
    return functional.pad(x, amounts, "replicate" if n.mode == "edge" else n.mode)


_RESIZES: dict[tuple[str, str], dict[str, Any]] = {
    ("nearest", "asymmetric"): {},
    ("linear", "half_pixel"): {"mode": "bilinear"},
    ("linear", "align_corners"): {"mode": "bilinear", "align_corners": True},
    ("linear", "asymmetric"): {"mode": "bilinear", "align_mode": 1},
    ("cubic", "half_pixel"): {"mode": "bicubic"},
    ("cubic", "align_corners"): {"mode": "bicubic", "align_corners": True},
    ("area", "half_pixel"): {"mode": "area"},
    ("area", "asymmetric"): {"mode": "area"},
}


def _resize(n: Any, x: Any) -> Any:
    kind = (n.mode, n.coordinates)
    if kind == ("nearest", "half_pixel") and n.scale and all(s == int(s) for s in n.scale):
        kind = ("nearest", "asymmetric")  # both repeat each cell
    if kind not in _RESIZES:
        raise UnsupportedError(f"Paddle has no {n.mode} resize with {n.coordinates} coordinates")
    if n.mode == "area" and n.scale:
        raise UnsupportedError("Paddle's area resize takes no scale")
    return functional.interpolate(x, n.size, n.scale, **_RESIZES[kind])


SPATIAL: dict[str, Lowering] = {
    "adaptive_avg_pool": lambda n, x: functional.adaptive_avg_pool2d(x, n.size),
    "adaptive_max_pool": lambda n, x: functional.adaptive_max_pool2d(x, n.size),
    "avg_pool": _avg_pool,
    "conv2d": lambda n, x: _convolution(n, x, n.groups),
    "conv2d_transpose": _conv2d_transpose,
    "depthwise_conv2d": lambda n, x: _convolution(n, x, n.channels),
    "global_avg_pool": lambda n, x: functional.adaptive_avg_pool2d(x, 1),
    "global_max_pool": lambda n, x: functional.adaptive_max_pool2d(x, 1),
    "max_pool": _max_pool,
    "pad": _pad,
    "resize": _resize,
    "upsample": lambda n, x: functional.interpolate(x, scale_factor=n.factor),
}
