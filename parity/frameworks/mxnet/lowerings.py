"""Runs in a worker: each op as an MXNet symbol. 4-D tensors are NCHW."""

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


def _batch_norm(n: Any, x: Any) -> Any:
    return sym.BatchNorm(x, n.gamma, n.beta, n.mean, n.variance, eps=n.epsilon, fix_gamma=False)


def _dense(n: Any, x: Any) -> Any:
    bias = {"no_bias": True} if n.bias is None else {"bias": n.bias}
    return sym.FullyConnected(
        data=x, weight=n.weight, **bias, num_hidden=n.units, flatten=n.rank == 2
    )


def _pad(n: Any, x: Any) -> Any:
    return sym.pad(x, mode=n.mode, pad_width=(0, 0, 0, 0, *n.pads), constant_value=n.value)


def _squeeze(n: Any, x: Any) -> Any:
    return sym.squeeze(x) if n.axes is None else sym.squeeze(x, axis=tuple(n.axes))


def _matmul(n: Any, a: Any, b: Any) -> Any:
    return sym.dot(a, b) if n.rank == 2 else sym.linalg.gemm2(a, b)


LOWERINGS: dict[str, Lowering] = {
    "add": lambda n, a, b: sym.broadcast_add(a, b),
    "argmax": lambda n, x: sym.cast(sym.argmax(x, axis=n.axis), dtype="int32"),
    "avg_pool": _avg_pool,
    "batch_norm": _batch_norm,
    "bias_add": lambda n, x: sym.broadcast_add(
        x, sym.reshape(n.bias, shape=(1, n.channels, 1, 1)[: n.rank])
    ),
    "concat": lambda n, *xs: sym.concat(*xs, dim=n.axis),
    "conv2d": lambda n, x: _convolution(n, x, n.filters, n.groups),
    "conv2d_transpose": _conv2d_transpose,
    "dense": _dense,
    "depthwise_conv2d": lambda n, x: _convolution(n, x, n.channels * n.multiplier, n.channels),
    "flatten": lambda n, x: sym.flatten(x),
    "gather": lambda n, x: sym.take(x, n.indices, axis=n.axis % n.rank),
    "global_avg_pool": lambda n, x: sym.Pooling(
        x, pool_type="avg", global_pool=True, kernel=(1, 1)
    ),
    "identity": lambda n, x: sym.identity(x),
    "leaky_relu": lambda n, x: sym.LeakyReLU(x, act_type="leaky", slope=n.alpha),
    "matmul": _matmul,
    "max_pool": _max_pool,
    "mish": lambda n, x: x * sym.tanh(sym.Activation(x, act_type="softrelu")),
    "multiply": lambda n, a, b: sym.broadcast_mul(a, b),
    "pad": _pad,
    "relu": lambda n, x: sym.Activation(x, act_type="relu"),
    "reshape": lambda n, x: sym.reshape(x, shape=tuple(n.shape)),
    "sigmoid": lambda n, x: sym.Activation(x, act_type="sigmoid"),
    "softmax": lambda n, x: sym.softmax(x, axis=n.axis),
    "squeeze": _squeeze,
    "subtract": lambda n, a, b: sym.broadcast_sub(a, b),
    "tanh": lambda n, x: sym.Activation(x, act_type="tanh"),
    "top_k": lambda n, x: sym.topk(x, axis=-1, k=n.k, ret_typ="indices", dtype="int32"),
    "transpose": lambda n, x: sym.transpose(x, axes=tuple(n.order)),
    "upsample": lambda n, x: sym.UpSampling(x, scale=n.factor, sample_type="nearest"),
}
