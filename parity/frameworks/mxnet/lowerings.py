"""Runs in a worker: each op as an MXNet symbol. 4-D tensors are NCHW. A bool is a float32 mask."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from mxnet import sym

from parity.errors import UnsupportedError
from parity.frameworks.lowering import Lowering, changed, namesakes, symmetric

_LOWEST = float(np.finfo(np.float32).min)


def _activation(kind: str) -> Lowering:
    return lambda n, x: sym.Activation(x, act_type=kind)


def _comparison(function: Any) -> Lowering:
    def lowering(n: Any, a: Any, b: Any) -> Any:
        mask = function(a, b)
        return mask if n.dtypes[0] == "float32" else sym.cast(mask, dtype="float32")

    return lowering


def _cast(n: Any, x: Any) -> Any:
    y = sym.cast(x, dtype=n.dtype)
    return sym.cast(y, dtype="float32") if n.dtype == "bool" else y


def _clip(n: Any, x: Any) -> Any:
    if n.max is None:
        return sym.maximum(x, n.min)
    return sym.minimum(x, n.max) if n.min is None else sym.clip(x, n.min, n.max)


def _floor_divide(n: Any, a: Any, b: Any) -> Any:
    if n.dtypes[0] != "float32":
        raise UnsupportedError("MXNet's division of integers rounds towards zero")
    return sym.floor(sym.broadcast_div(a, b))


def _gelu(n: Any, x: Any) -> Any:
    if n.approximate:  # as in GluonNLP
        return 0.5 * x * (1 + sym.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return sym.LeakyReLU(x, act_type="gelu")


def _slope(n: Any) -> dict[str, Any]:
    return changed(slope=(n.alpha, 0.25))


def _where(n: Any, condition: Any, a: Any, b: Any) -> Any:
    if n.broadcasts:
        raise UnsupportedError("MXNet's where does not broadcast")
    return sym.where(condition, a, b)


def _concat(n: Any, *xs: object) -> Any:
    return sym.concat(*xs, **changed(dim=(n.axis, 1)))


def _reverse(n: Any, x: Any) -> Any:
    return sym.reverse(x, axis=n.axis % n.rank)  # it refuses a negative axis


def _slice(n: Any, x: Any) -> Any:
    if n.step == 1:
        return sym.slice_axis(x, axis=n.axis, begin=n.start or 0, end=n.stop)
    whole = (None,) * (n.axis % n.rank)
    return sym.slice(x, begin=(*whole, n.start), end=(*whole, n.stop), step=(*whole, n.step))


def _split(n: Any, x: Any) -> Any:
    return sym.split(x, num_outputs=n.parts, **changed(axis=(n.axis, 1)))[n.index]


def _squeeze(n: Any, x: Any) -> Any:
    return sym.squeeze(x) if n.axes is None else sym.squeeze(x, axis=tuple(n.axes))


def _tile(n: Any, x: Any) -> Any:
    if sum(times > 1 for times in n.repeats) > 2:
        raise UnsupportedError("MXNet's tile can be relied on to repeat only two axes at once")
    return sym.tile(x, reps=tuple(n.repeats))


def _transpose(n: Any, x: Any) -> Any:
    backwards = tuple(reversed(range(n.rank)))
    return sym.transpose(x, **changed(axes=(tuple(n.order), backwards)))


def _over(function: Any) -> Lowering:
    def lowering(n: Any, x: Any) -> Any:
        axes = n.axes and (n.axes[0] if len(n.axes) == 1 else tuple(n.axes))
        return function(x, **changed(axis=(axes, None), keepdims=(n.keepdims, False)))

    return lowering


def _position(function: Any) -> Lowering:
    def lowering(n: Any, x: Any) -> Any:
        y = function(x, axis=n.axis, **changed(keepdims=(n.keepdims, False)))
        return sym.cast(y, dtype="int32")

    return lowering


def _cumsum(n: Any, x: Any) -> Any:
    return sym.cumsum(x, axis=n.axis % n.rank)  # it refuses a negative axis


def _batch_norm(n: Any, x: Any) -> Any:
    optional = changed(eps=(n.epsilon, 1e-3), fix_gamma=(n.fix_gamma, True))
    return sym.BatchNorm(x, n.gamma, n.beta, n.mean, n.variance, **optional)


def _group_norm(n: Any, x: Any) -> Any:
    optional = changed(num_groups=(n.groups, 1), eps=(n.epsilon, 1e-5))
    return sym.GroupNorm(x, n.gamma, n.beta, **optional)


def _instance_norm(n: Any, x: Any) -> Any:
    return sym.InstanceNorm(x, n.gamma, n.beta, **changed(eps=(n.epsilon, 1e-3)))


def _layer_norm(n: Any, x: Any) -> Any:
    return sym.LayerNorm(x, n.gamma, n.beta, **changed(eps=(n.epsilon, 1e-5)))


def _l2_normalize(n: Any, x: Any) -> Any:
    axis = n.axis % n.rank
    if axis == 1:
        mode = "instance" if n.rank == 2 else "channel"
    elif (axis, n.rank) == (2, 3):
        mode = "spatial"
    else:
        raise UnsupportedError(f"MXNet cannot normalise along axis {axis} of {n.rank}")
    return sym.L2Normalization(x, **changed(eps=(n.epsilon, 1e-10), mode=(mode, "instance")))


def _lrn(n: Any, x: Any) -> Any:
    if n.size % 2 == 0:
        raise UnsupportedError("MXNet's LRN needs an odd size")
    optional = changed(alpha=(n.alpha, 1e-4), beta=(n.beta, 0.75), knorm=(n.offset, 2))
    return sym.LRN(x, nsize=n.size, **optional)


def _dense(n: Any, x: Any) -> Any:
    bias = {"no_bias": True} if n.bias is None else {"bias": n.bias}
    flatten = changed(flatten=(n.rank == 2, True))
    return sym.FullyConnected(data=x, weight=n.weight, **bias, num_hidden=n.units, **flatten)


def _matmul(n: Any, a: Any, b: Any) -> Any:
    turns = changed(transpose_a=(n.transpose_a, False), transpose_b=(n.transpose_b, False))
    if n.right_rank == 2 and (n.rank == 2 or not n.transpose_a):
        return sym.dot(a, b, **turns)
    if n.broadcasts:
        raise UnsupportedError("MXNet's batched matrix products do not broadcast")
    return sym.batch_dot(a, b, **turns) if n.rank == 3 else sym.linalg.gemm2(a, b, **turns)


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


LOWERINGS: dict[str, Lowering] = {
    **namesakes(sym, "abs ceil cos erf exp floor hard_sigmoid identity log"),
    **namesakes(sym, "negative reciprocal round sign sin sqrt square"),
    "adaptive_avg_pool": lambda n, x: sym.contrib.AdaptiveAvgPooling2D(
        x, output_size=tuple(n.size)
    ),
    "add": lambda n, a, b: sym.broadcast_add(a, b),
    "affine": lambda n, x: x * n.factor + n.offset,
    "argmax": _position(sym.argmax),
    "argmin": _position(sym.argmin),
    "avg_pool": _avg_pool,
    "batch_norm": _batch_norm,
    "bias_add": lambda n, x: sym.broadcast_add(
        x, sym.reshape(n.bias, shape=(1, n.channels, 1, 1)[: n.rank])
    ),
    "cast": _cast,
    "clip": _clip,
    "concat": _concat,
    "conv2d": lambda n, x: _convolution(n, x, n.filters, n.groups),
    "conv2d_transpose": _conv2d_transpose,
    "cumsum": _cumsum,
    "dense": _dense,
    "depth_to_space": lambda n, x: sym.depth_to_space(x, block_size=n.block_size),
    "depthwise_conv2d": lambda n, x: _convolution(n, x, n.channels * n.multiplier, n.channels),
    "divide": lambda n, a, b: sym.broadcast_div(a, b),
    "elu": lambda n, x: sym.LeakyReLU(x, act_type="elu", **_slope(n)),
    "equal": _comparison(sym.broadcast_equal),
    "expand_dims": lambda n, x: sym.expand_dims(x, axis=n.axis),
    "flatten": lambda n, x: sym.flatten(x),
    "floor_divide": _floor_divide,
    "gather": lambda n, x: sym.take(x, n.indices, **changed(axis=(n.axis, 0))),
    "gelu": _gelu,
    "global_avg_pool": lambda n, x: sym.Pooling(x, pool_type="avg", global_pool=True),
    "global_max_pool": lambda n, x: sym.Pooling(x, global_pool=True),
    "greater": _comparison(sym.broadcast_greater),
    "group_norm": _group_norm,
    "hard_swish": lambda n, x: x * (sym.clip(x + 3, 0, 6) / 6),
    "instance_norm": _instance_norm,
    "l2_normalize": _l2_normalize,
    "layer_norm": _layer_norm,
    "leaky_relu": lambda n, x: sym.LeakyReLU(x, **_slope(n)),
    "less": _comparison(sym.broadcast_lesser),
    "log_softmax": lambda n, x: sym.log_softmax(x, **changed(axis=(n.axis, -1))),
    "lrn": _lrn,
    "matmul": _matmul,
    "max_pool": _max_pool,
    "maximum": lambda n, a, b: sym.broadcast_maximum(a, b),
    "minimum": lambda n, a, b: sym.broadcast_minimum(a, b),
    "mish": lambda n, x: x * sym.tanh(sym.Activation(x, act_type="softrelu")),
    "mod": lambda n, a, b: sym.broadcast_mod(a, b),
    "multiply": lambda n, a, b: sym.broadcast_mul(a, b),
    "pad": _pad,
    "power": lambda n, a, b: sym.broadcast_power(a, b),
    "prelu": lambda n, x: sym.LeakyReLU(x, n.weight, act_type="prelu"),
    "reduce_max": _over(sym.max),
    "reduce_mean": _over(sym.mean),
    "reduce_min": _over(sym.min),
    "reduce_prod": _over(sym.prod),
    "reduce_sum": _over(sym.sum),
    "relu": _activation("relu"),
    "relu6": lambda n, x: sym.clip(x, 0, 6),
    "reshape": lambda n, x: sym.reshape(x, shape=tuple(n.shape)),
    "resize": _resize,
    "reverse": _reverse,
    "selu": lambda n, x: sym.LeakyReLU(x, act_type="selu"),
    "sigmoid": _activation("sigmoid"),
    "silu": lambda n, x: x * sym.sigmoid(x),
    "slice": _slice,
    "softmax": lambda n, x: sym.softmax(x, **changed(axis=(n.axis, -1))),
    "softplus": _activation("softrelu"),
    "softsign": _activation("softsign"),
    "space_to_depth": lambda n, x: sym.space_to_depth(x, block_size=n.block_size),
    "split": _split,
    "squeeze": _squeeze,
    "subtract": lambda n, a, b: sym.broadcast_sub(a, b),
    "tanh": _activation("tanh"),
    "tile": _tile,
    "top_k": lambda n, x: sym.topk(x, **changed(k=(n.k, 1)), dtype="int32"),
    "transpose": _transpose,
    "upsample": lambda n, x: sym.UpSampling(x, scale=n.factor, sample_type="nearest"),
    "where": _where,
}
