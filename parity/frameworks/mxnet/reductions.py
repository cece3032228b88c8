"""Runs in a worker: MXNet's reductions and rankings."""

from __future__ import annotations

from typing import Any

from mxnet import sym

from parity.frameworks.arguments import changed
from parity.frameworks.lowering import Lowering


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


REDUCTIONS: dict[str, Lowering] = {
    "argmax": _position(sym.argmax),
    "argmin": _position(sym.argmin),
    "cumsum": _cumsum,
    "log_softmax": lambda n, x: sym.log_softmax(x, **changed(axis=(n.axis, -1))),
    "reduce_max": _over(sym.max),
    "reduce_mean": _over(sym.mean),
    "reduce_min": _over(sym.min),
    "reduce_prod": _over(sym.prod),
    "reduce_sum": _over(sym.sum),
    "softmax": lambda n, x: sym.softmax(x, **changed(axis=(n.axis, -1))),
    "top_k": lambda n, x: sym.topk(x, **changed(k=(n.k, 1)), dtype="int32"),
}
