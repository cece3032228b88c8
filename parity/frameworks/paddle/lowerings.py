"""Runs in a worker: each op in PaddlePaddle. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.nn import functional

from parity.errors import UnsupportedError
from parity.frameworks.lowering import OPERATORS, Lowering, changed, namesakes, subscript, symmetric


def _lacking(name: str, dtypes: tuple[str, ...], lowering: Lowering) -> Lowering:
    """The lowering, which refuses inputs of the dtypes for which Paddle has no kernel."""

    def checked(n: Any, *inputs: Any) -> Any:
        for dtype in dtypes:
            if dtype in n.dtypes:
                raise UnsupportedError(f"Paddle's {name} takes no {dtype}")
        return lowering(n, *inputs)

    return checked


def _concat(n: Any, *xs: object) -> Any:
    return paddle.concat(list(xs), **_axis(n))


def _axis(n: Any) -> dict[str, Any]:
    return changed(axis=(n.axis, 0))


def _shuffle(function: Any) -> Lowering:
    whole = ("int32", "int8", "bool")
    return _lacking(function.__name__, whole, lambda n, x: function(x, n.block_size))


def _axes(n: Any) -> dict[str, Any]:
    return changed(axis=(n.axes, None), keepdim=(n.keepdims, False))


def _over(function: Any) -> Lowering:
    return lambda n, x: function(x, **_axes(n))


def _sum(n: Any, x: Any) -> Any:
    # Left alone, Paddle sums int32 in int64.
    return paddle.sum(x, **_axes(n), **changed(dtype=(n.dtypes[0], "float32")))


def _logsumexp(n: Any, x: Any) -> Any:
    if n.rank > 4:
        raise UnsupportedError("Paddle's logsumexp takes at most 4 axes")
    return paddle.logsumexp(x, **_axes(n))


def _position(function: Any) -> Lowering:
    return lambda n, x: function(x, n.axis, **changed(keepdim=(n.keepdims, False)), dtype="int32")


def _batch_norm(n: Any, x: Any) -> Any:
    return functional.batch_norm(x, n.mean, n.variance, n.gamma, n.beta, epsilon=n.epsilon)


def _instance_norm(n: Any, x: Any) -> Any:
    return functional.instance_norm(x, weight=n.gamma, bias=n.beta, eps=n.epsilon)


def _layer_norm(n: Any, x: Any) -> Any:
    if n.epsilon > 1e-3:
        raise UnsupportedError("Paddle's layer_norm takes no epsilon above 0.001")
    return functional.layer_norm(x, list(n.gamma.shape), n.gamma, n.beta, n.epsilon)


def _lrn(n: Any, x: Any) -> Any:
    if -1 in x.shape[1:]:
        raise UnsupportedError("Paddle's local_response_norm can leave only the batch size open")
    return functional.local_response_norm(x, n.size, n.alpha, n.beta, n.offset)


def _dense(n: Any, x: Any) -> Any:
    y = paddle.matmul(x, n.weight, transpose_y=True)
    return y if n.bias is None else y + n.bias


def _matmul(n: Any, a: Any, b: Any) -> Any:
    turns = changed(transpose_x=(n.transpose_a, False), transpose_y=(n.transpose_b, False))
    return paddle.matmul(a, b, **turns)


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


LOWERINGS: dict[str, Lowering] = {
    **OPERATORS,
    **namesakes(paddle, "abs ceil cos equal erf exp floor log maximum minimum"),
    **namesakes(paddle, "reciprocal round sign sin sqrt square tanh"),
    **namesakes(functional, "mish relu relu6 selu sigmoid silu softplus softsign"),
    "adaptive_avg_pool": lambda n, x: functional.adaptive_avg_pool2d(x, n.size),
    "adaptive_max_pool": lambda n, x: functional.adaptive_max_pool2d(x, n.size),
    "argmax": _position(paddle.argmax),
    "argmin": _position(paddle.argmin),
    "avg_pool": _avg_pool,
    "batch_norm": _batch_norm,
    "bias_add": lambda n, x: x + n.bias.reshape([1, n.channels, 1, 1][: n.rank]),
    "cast": lambda n, x: paddle.cast(x, n.dtype),
    "clip": lambda n, x: paddle.clip(x, **changed(min=(n.min, None), max=(n.max, None))),
    "concat": _concat,
    "conv2d": lambda n, x: _convolution(n, x, n.groups),
    "conv2d_transpose": _conv2d_transpose,
    "cumsum": lambda n, x: paddle.cumsum(x, n.axis),
    "dense": _dense,
    "depth_to_space": _shuffle(functional.pixel_shuffle),
    "depthwise_conv2d": lambda n, x: _convolution(n, x, n.channels),
    "elu": lambda n, x: functional.elu(x, **changed(alpha=(n.alpha, 1))),
    "expand_dims": lambda n, x: paddle.unsqueeze(x, n.axis),
    "flatten": lambda n, x: paddle.flatten(x, 1),
    "gather": lambda n, x: paddle.gather(x, paddle.to_tensor(n.indices), **_axis(n)),
    "gelu": lambda n, x: functional.gelu(x, **changed(approximate=(n.approximate, False))),
    "global_avg_pool": lambda n, x: functional.adaptive_avg_pool2d(x, 1),
    "global_max_pool": lambda n, x: functional.adaptive_max_pool2d(x, 1),
    "group_norm": lambda n, x: functional.group_norm(x, n.groups, n.epsilon, n.gamma, n.beta),
    "hard_sigmoid": lambda n, x: functional.hardsigmoid(x),
    "hard_swish": lambda n, x: functional.hardswish(x),
    "identity": lambda n, x: paddle.assign(x),
    "instance_norm": _instance_norm,
    "l2_normalize": lambda n, x: functional.normalize(x, axis=n.axis, epsilon=n.epsilon),
    "layer_norm": _layer_norm,
    "leaky_relu": lambda n, x: functional.leaky_relu(x, **changed(negative_slope=(n.alpha, 0.01))),
    "log_softmax": lambda n, x: functional.log_softmax(x, **changed(axis=(n.axis, -1))),
    "logsumexp": _logsumexp,
    "lrn": _lrn,
    "matmul": _matmul,
    "max_pool": _max_pool,
    "pad": _pad,
    "power": lambda n, a, b: paddle.pow(a, b),
    "prelu": lambda n, x: functional.prelu(x, n.weight),
    "reduce_max": _over(paddle.max),
    "reduce_mean": _over(paddle.mean),
    "reduce_min": _over(paddle.min),
    "reduce_prod": _over(paddle.prod),
    "reduce_sum": _sum,
    "reshape": lambda n, x: paddle.reshape(x, n.shape),
    "resize": _resize,
    "reverse": _lacking("flip", ("int8",), lambda n, x: paddle.flip(x, n.axis)),
    "slice": lambda n, x: x[subscript(n)],
    "softmax": lambda n, x: functional.softmax(x, **changed(axis=(n.axis, -1))),
    "space_to_depth": _shuffle(functional.pixel_unshuffle),
    "split": lambda n, x: paddle.split(x, n.parts, **_axis(n))[n.index],
    "squeeze": lambda n, x: paddle.squeeze(x, **changed(axis=(n.axes, None))),
    "tile": lambda n, x: paddle.tile(x, n.repeats),
    "top_k": lambda n, x: paddle.topk(x, n.k)[1].astype("int32"),
    "transpose": lambda n, x: paddle.transpose(x, n.order),
    "upsample": lambda n, x: functional.interpolate(x, scale_factor=n.factor),
    "where": _lacking("where", ("int8",), lambda n, mask, a, b: paddle.where(mask, a, b)),
}
