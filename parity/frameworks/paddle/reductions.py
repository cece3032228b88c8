"""Runs in a worker: Paddle's reductions and rankings."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.nn import functional

from parity.errors import UnsupportedError
from parity.frameworks.arguments import changed
from parity.frameworks.lowering import Lowering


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


REDUCTIONS: dict[str, Lowering] = {
    "argmax": _position(paddle.argmax),
    "argmin": _position(paddle.argmin),
    "cumsum": lambda n, x: paddle.cumsum(x, n.axis),
    "log_softmax": lambda n, x: functional.log_softmax(x, **changed(axis=(n.axis, -1))),
    "logsumexp": _logsumexp,
    "reduce_max": _over(paddle.max),
    "reduce_mean": _over(paddle.mean),
    "reduce_min": _over(paddle.min),
    "reduce_prod": _over(paddle.prod),
    "reduce_sum": _sum,
    "softmax": lambda n, x: functional.softmax(x, **changed(axis=(n.axis, -1))),
    "top_k": lambda n, x: paddle.topk(x, n.k)[1].astype("int32"),
}
