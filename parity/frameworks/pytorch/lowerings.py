"""Runs in a worker: each op in PyTorch. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from parity.errors import UnsupportedError
from parity.frameworks.lowering import OPERATORS, Lowering, changed, namesakes, subscript, symmetric


def _dims(n: Any) -> list[int]:
    return list(range(n.rank) if n.axes is None else n.axes)


def _over(function: Any) -> Lowering:
    return lambda n, x: function(x, _dims(n), keepdim=n.keepdims)


def _sum(n: Any, x: Any) -> Any:
    # Left alone, PyTorch sums int32 in int64.
    return torch.sum(x, _dims(n), keepdim=n.keepdims, dtype=getattr(torch, n.dtypes[0]))


def _prod(n: Any, x: Any) -> Any:
    for axis in sorted((axis % n.rank for axis in _dims(n)), reverse=True):
        x = torch.prod(x, axis, keepdim=n.keepdims)
    return x


def _position(function: Any) -> Lowering:
    return lambda n, x: function(x, n.axis, keepdim=n.keepdims).to(torch.int32)


def _concat(n: Any, *xs: object) -> Any:
    return torch.cat(list(xs), n.axis)


def _reshape(n: Any, x: Any) -> Any:
    return torch.reshape(x, [size or x.size(axis) for axis, size in enumerate(n.shape)])


def _gather(n: Any, x: Any) -> Any:
    return x[(*[slice(None)] * (n.axis % n.rank), list(n.indices))]


def _slice(n: Any, x: Any) -> Any:
    if n.step < 0:
        raise UnsupportedError("PyTorch has no slice with a negative step")
    return x[subscript(n)]


def _matmul(n: Any, a: Any, b: Any) -> Any:
    return torch.matmul(a.mT if n.transpose_a else a, b.mT if n.transpose_b else b)


def _amounts(pads: list[int]) -> list[int]:
    """In the order of ``functional.pad``, which starts at the last axis."""
    return [*pads[2:], *pads[:2]]


def _convolution(n: Any, x: Any, groups: int) -> Any:
    padding = n.padding[::2]
    if not symmetric(n.padding):  # as timm's models do it
        x, padding = functional.pad(x, _amounts(n.padding)), 0
    return functional.conv2d(x, n.weight, n.bias, n.stride, padding, n.dilation, groups)


def _conv2d_transpose(n: Any, x: Any) -> Any:
    if not symmetric(n.padding):
        raise UnsupportedError("PyTorch's transposed convolution crops both sides alike")
    geometry = (n.stride, n.padding[::2], n.output_padding, n.groups, n.dilation)
    return functional.conv_transpose2d(x, n.weight, n.bias, *geometry)


def _window(n: Any) -> tuple[Any, ...]:
    halves = (size // 2 for size in n.kernel)
    if not symmetric(n.padding) or any(map(int.__gt__, n.padding[::2], halves)):
        raise UnsupportedError("PyTorch pads a pool alike on both sides, by at most half a window")
    return n.kernel, n.stride, n.padding[::2]


def _avg_pool(n: Any, x: Any) -> Any:
    counting = changed(count_include_pad=(n.count_padding is not False, True))
    return functional.avg_pool2d(x, *_window(n), ceil_mode=n.ceil_mode, **counting)


def _pad(n: Any, x: Any) -> Any:
    if n.mode == "symmetric":
        raise UnsupportedError("PyTorch has no symmetric padding")
    if n.mode == "constant":
        return functional.pad(x, _amounts(n.pads), **changed(value=(n.value, 0)))
    return functional.pad(x, _amounts(n.pads), "replicate" if n.mode == "edge" else n.mode)


_RESIZES: dict[tuple[str, str], dict[str, Any]] = {
    ("nearest", "asymmetric"): {},
    ("nearest", "half_pixel"): {"mode": "nearest-exact"},
    ("linear", "half_pixel"): {"mode": "bilinear"},
    ("linear", "align_corners"): {"mode": "bilinear", "align_corners": True},
    ("cubic", "half_pixel"): {"mode": "bicubic"},
    ("cubic", "align_corners"): {"mode": "bicubic", "align_corners": True},
    ("area", "half_pixel"): {"mode": "area"},
    ("area", "asymmetric"): {"mode": "area"},
}


def _resize(n: Any, x: Any) -> Any:
    kind = (n.mode, n.coordinates)
    if kind not in _RESIZES:
        raise UnsupportedError(f"PyTorch has no {n.mode} resize with {n.coordinates} coordinates")
    return functional.interpolate(x, n.size, n.scale, **_RESIZES[kind])


def _batch_norm(n: Any, x: Any) -> Any:
    return functional.batch_norm(x, n.mean, n.variance, n.gamma, n.beta, eps=n.epsilon)


def _instance_norm(n: Any, x: Any) -> Any:
    if x.shape[2] * x.shape[3] == 1:
        raise UnsupportedError("PyTorch's instance_norm takes no image of one pixel")
    return functional.instance_norm(x, weight=n.gamma, bias=n.beta, eps=n.epsilon)


def _layer_norm(n: Any, x: Any) -> Any:
    return functional.layer_norm(x, list(n.gamma.shape), n.gamma, n.beta, n.epsilon)


def _gelu(n: Any, x: Any) -> Any:
    return functional.gelu(x, approximate="tanh" if n.approximate else "none")


LOWERINGS: dict[str, Lowering] = {
    **OPERATORS,
    **namesakes(torch, "abs ceil cos erf exp floor log maximum minimum reciprocal round"),
    **namesakes(torch, "sigmoid sign sin sqrt square tanh where"),
    **namesakes(functional, "mish relu relu6 selu silu softplus softsign"),
    "adaptive_avg_pool": lambda n, x: functional.adaptive_avg_pool2d(x, n.size),
    "adaptive_max_pool": lambda n, x: functional.adaptive_max_pool2d(x, n.size),
    "argmax": _position(torch.argmax),
    "argmin": _position(torch.argmin),
    "avg_pool": _avg_pool,
    "batch_norm": _batch_norm,
    "bias_add": lambda n, x: x + n.bias.reshape([1, n.channels, 1, 1][: n.rank]),
    "cast": lambda n, x: x.to(getattr(torch, n.dtype)),
    "clip": lambda n, x: torch.clamp(x, **changed(min=(n.min, None), max=(n.max, None))),
    "concat": _concat,
    "conv2d": lambda n, x: _convolution(n, x, n.groups),
    "conv2d_transpose": _conv2d_transpose,
    "cumsum": lambda n, x: torch.cumsum(x, n.axis),
    "dense": lambda n, x: functional.linear(x, n.weight, n.bias),
    "depth_to_space": lambda n, x: functional.pixel_shuffle(x, n.block_size),
    "depthwise_conv2d": lambda n, x: _convolution(n, x, n.channels),
    "elu": lambda n, x: functional.elu(x, **changed(alpha=(n.alpha, 1))),
    "equal": lambda n, a, b: torch.eq(a, b),
    "expand_dims": lambda n, x: torch.unsqueeze(x, n.axis),
    "flatten": lambda n, x: torch.flatten(x, 1),
    "gather": _gather,
    "gelu": _gelu,
    "global_avg_pool": lambda n, x: functional.adaptive_avg_pool2d(x, 1),
    "global_max_pool": lambda n, x: torch.amax(x, [2, 3], keepdim=True),
    "group_norm": lambda n, x: functional.group_norm(x, n.groups, n.gamma, n.beta, n.epsilon),
    "hard_sigmoid": lambda n, x: functional.hardsigmoid(x),
    "hard_swish": lambda n, x: functional.hardswish(x),
    "identity": lambda n, x: torch.clone(x),
    "instance_norm": _instance_norm,
    "l2_normalize": lambda n, x: functional.normalize(x, dim=n.axis, eps=n.epsilon),
    "layer_norm": _layer_norm,
    "leaky_relu": lambda n, x: functional.leaky_relu(x, **changed(negative_slope=(n.alpha, 0.01))),
    "log_softmax": lambda n, x: functional.log_softmax(x, n.axis),
    "logsumexp": _over(torch.logsumexp),
    "lrn": lambda n, x: functional.local_response_norm(x, n.size, n.alpha, n.beta, n.offset),
    "matmul": _matmul,
    "max_pool": lambda n, x: functional.max_pool2d(x, *_window(n), ceil_mode=n.ceil_mode),
    "pad": _pad,
    "power": lambda n, a, b: torch.pow(a, b),
    "prelu": lambda n, x: functional.prelu(x, n.weight),
    "reduce_max": _over(torch.amax),
    "reduce_mean": _over(torch.mean),
    "reduce_min": _over(torch.amin),
    "reduce_prod": _prod,
    "reduce_sum": _sum,
    "reshape": _reshape,
    "resize": _resize,
    "reverse": lambda n, x: torch.flip(x, [n.axis]),
    "slice": _slice,
    "softmax": lambda n, x: functional.softmax(x, n.axis),
    "space_to_depth": lambda n, x: functional.pixel_unshuffle(x, n.block_size),
    "split": lambda n, x: torch.chunk(x, n.parts, n.axis)[n.index],
    "squeeze": lambda n, x: torch.squeeze(x) if n.axes is None else torch.squeeze(x, n.axes),
    "tile": lambda n, x: torch.tile(x, n.repeats),
    "top_k": lambda n, x: torch.topk(x, n.k)[1].to(torch.int32),
    "transpose": lambda n, x: torch.permute(x, n.order),
    "upsample": lambda n, x: functional.interpolate(x, scale_factor=n.factor),
}
