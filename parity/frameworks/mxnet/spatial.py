"""Runs in a worker: the ops over height and width in MXNet. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

import numpy as np
from mxnet import sym

from parity.errors import UnsupportedError
from parity.frameworks.lowering import Lowering, changed, symmetric

_LOWEST = float(np.finfo(np.float32).min)


def _extended(x: Any, pads: list[int], mode: str = "constant", value: float = 0.0) -> Any:
    fill = changed(constant_value=(value, 0)) if mode == "constant" else {}
    return sym.pad(x, mode=mode, pad_width=(0, 0, 0, 0, *pads), **fill)


def _window(n: Any) -> dict[str, Any]:
    """The window's arguments. MXNet's own ``pad`` is the same on both sides."""
    pad = tuple(n.padding[::2]) if symmetric(n.padding) else (0, 0)
    optional = changed(stride=(tuple(n.stride), (1, 1)), pad=(pad, (0, 0)))
    return {"kernel": tuple(n.kernel), **optional}


def _padded(n: Any, x: Any, mode: str = "constant", value: float = 0.0) -> Any:
    """The input, with the padding that the window's arguments cannot state."""
    return x if symmetric(n.padding) else _extended(x, n.padding, mode, value)


def _filters(n: Any, filters: int, groups: int) -> dict[str, Any]:
    optional = changed(dilate=(tuple(n.dilation), (1, 1)), num_group=(groups, 1))
    return {"weight": n.weight, "num_filter": filters, **optional}


def _convolution(n: Any, x: Any, filters: int, groups: int) -> Any:
    bias = {"no_bias": True} if n.bias is None else {"bias": n.bias}
    return sym.Convolution(data=_padded(n, x), **bias, **_window(n), **_filters(n, filters, groups))


def _conv2d_transpose(n: Any, x: Any) -> Any:
    bias = {} if n.bias is None else {"bias": n.bias, "no_bias": False}
    window = _window(n) | changed(adj=(tuple(n.output_padding), (0, 0)))
    # On the CPU, a target_shape that implies any padding fails, so pad and adj state those.
    if n.output_size and not any([*n.padding, *n.output_padding]):
        window["target_shape"] = tuple(n.output_size)
    y = sym.Deconvolution(data=x, **bias, **window, **_filters(n, n.filters, n.groups))
    if symmetric(n.padding):
        return y
    top, bottom, left, right = n.padding
    y = sym.slice_axis(y, axis=2, begin=top, end=-bottom or None)
    return sym.slice_axis(y, axis=3, begin=left, end=-right or None)


def _pool(n: Any, x: Any, **arguments: Any) -> Any:
    rounding = {"pooling_convention": "full"} if n.ceil_mode else {}
    return sym.Pooling(x, **_window(n), **rounding, **arguments)


def _max_pool(n: Any, x: Any) -> Any:
    # A repeated edge cannot change a maximum, unless a window misses the input.
    return _pool(n, _padded(n, x, value=_LOWEST) if n.ceil_mode else _padded(n, x, "edge"))


def _avg_pool(n: Any, x: Any) -> Any:
    if n.count_padding is False and not symmetric(n.padding):
        raise UnsupportedError("MXNet cannot leave uneven padding out of an average")
    return _pool(n, _padded(n, x), pool_type="avg", count_include_pad=n.count_padding)


def _pad(n: Any, x: Any) -> Any:
    if n.mode == "symmetric":
        raise UnsupportedError("MXNet has no symmetric padding")
    return _extended(x, n.pads, n.mode, n.value)


def _resize(n: Any, x: Any) -> Any:
    if n.mode == "nearest":
        factor = n.scale and int(n.scale[0])
        if n.coordinates == "align_corners" or not n.scale or list(n.scale) != [factor, factor]:
            raise UnsupportedError("MXNet's nearest resize only repeats cells, by one whole scale")
        return sym.UpSampling(x, scale=factor, sample_type="nearest")
    if n.mode != "linear" or n.coordinates == "asymmetric":
        raise UnsupportedError(f"MXNet has no {n.mode} resize with {n.coordinates} coordinates")
    if n.scale:
        size = {"scale_height": n.scale[0], "scale_width": n.scale[1]}
    else:
        size = {"height": n.size[0], "width": n.size[1]}
    corners = changed(align_corners=(n.coordinates == "align_corners", True))
    return sym.contrib.BilinearResize2D(x, **size, **corners)


SPATIAL: dict[str, Lowering] = {
    "adaptive_avg_pool": lambda n, x: sym.contrib.AdaptiveAvgPooling2D(
        x, output_size=tuple(n.size)
    ),
    "avg_pool": _avg_pool,
    "conv2d": lambda n, x: _convolution(n, x, n.filters, n.groups),
    "conv2d_transpose": _conv2d_transpose,
    "depthwise_conv2d": lambda n, x: _convolution(n, x, n.channels * n.multiplier, n.channels),
    "global_avg_pool": lambda n, x: sym.Pooling(x, pool_type="avg", global_pool=True),
    "global_max_pool": lambda n, x: sym.Pooling(x, global_pool=True),
    "max_pool": _max_pool,
    "pad": _pad,
    "resize": _resize,
    "upsample": lambda n, x: sym.UpSampling(x, scale=n.factor, sample_type="nearest"),
}
