"""Runs in a worker: the ops over height and width in MXNet. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

from mxnet import sym

from parity.errors import UnsupportedError
from parity.frameworks.lowering import Lowering, symmetric


def _padded(n: Any, x: Any, mode: str = "constant") -> tuple[Any, dict[str, Any]]:
    """The input and the window's arguments. MXNet's own ``pad`` is the same on both sides."""
    window = {"kernel": tuple(n.kernel), "stride": tuple(n.stride)}
    if symmetric(n.padding):
        return x, window | {"pad": tuple(n.padding[::2])}
    return sym.pad(x, mode=mode, pad_width=(0, 0, 0, 0, *n.padding)), window


def _convolution(n: Any, x: Any, filters: int, groups: int) -> Any:
    x, window = _padded(n, x)
    bias = {"no_bias": True} if n.bias is None else {"bias": n.bias}
    return sym.Convolution(
        data=x,
        weight=n.weight,
        **bias,
        **window,
        dilate=tuple(n.dilation),
        num_filter=filters,
        num_group=groups,
    )


def _conv2d_transpose(n: Any, x: Any) -> Any:
    top, bottom, left, right = n.padding
    y = sym.Deconvolution(
        data=x,
        weight=n.weight,
        **({} if n.bias is None else {"bias": n.bias}),
        no_bias=n.bias is None,
        kernel=tuple(n.kernel),
        stride=tuple(n.stride),
        pad=(top, left) if symmetric(n.padding) else (0, 0),
        num_filter=n.filters,
    )
    if symmetric(n.padding):
        return y
    y = sym.slice_axis(y, axis=2, begin=top, end=-bottom or None)
    return sym.slice_axis(y, axis=3, begin=left, end=-right or None)


def _max_pool(n: Any, x: Any) -> Any:
    x, window = _padded(n, x, "edge")  # a repeated edge cannot change a maximum
    return sym.Pooling(x, pool_type="max", **window)


def _avg_pool(n: Any, x: Any) -> Any:
    if not (symmetric(n.padding) or n.count_padding):
        raise UnsupportedError("MXNet cannot leave uneven padding out of an average")
    x, window = _padded(n, x)
    return sym.Pooling(x, pool_type="avg", count_include_pad=n.count_padding, **window)


def _pad(n: Any, x: Any) -> Any:
    return sym.pad(x, mode=n.mode, pad_width=(0, 0, 0, 0, *n.pads), constant_value=n.value)


SPATIAL: dict[str, Lowering] = {
    "avg_pool": _avg_pool,
    "conv2d": lambda n, x: _convolution(n, x, n.filters, n.groups),
    "conv2d_transpose": _conv2d_transpose,
    "depthwise_conv2d": lambda n, x: _convolution(n, x, n.channels * n.multiplier, n.channels),
    "global_avg_pool": lambda n, x: sym.Pooling(
        x, pool_type="avg", global_pool=True, kernel=(1, 1)
    ),
    "max_pool": _max_pool,
    "pad": _pad,
    "upsample": lambda n, x: sym.UpSampling(x, scale=n.factor, sample_type="nearest"),
}
